"""Drives tests/support/relay, and reads its log."""
import subprocess
from dataclasses import dataclass

from .replies import Failure

ALWAYS = 10**9
UNSTABLE, DATA_SYNC, FILE_SYNC = range(3)


@dataclass
class Call:
    procedure: str
    connection: int
    port: int
    xid: int
    offset: int
    count: int
    stable: int
    in_flight: int  # Calls to this procedure, this one included.
    faulted: int
    uid: int
    gid: int
    slot: int
    service: int  # Of RPCSEC_GSS, like the next two: 0 without, and 1 to 3 for krb5 to krb5p.
    context: int
    sequence: int
    groups: list
    status: int = None  # The server's own, even where a fault replaced it.


def extents(calls):
    return sorted((call.offset, call.count) for call in calls)


class Relay:
    def __init__(self, build, scratch, server, port=3049):
        self.port = port
        self.server = server
        self.mountport = server.mountport
        self.options = f"port={port},mountport={server.mountport}"
        self.log = scratch / f"relay-{port}.log"
        self.program = build / "tests/support/relay/relay"
        self.start()

    def start(self, *commands):
        self.process = subprocess.Popen(
            [self.program, str(self.port), str(self.server.port), f"log={self.log}", *commands],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self.process.stdout.readline() == "ready\n"

    def restart(self, *commands):
        self.close()
        self.start(*commands)

    def command(self, line):
        """cut, silence, freeze, thaw, heal or new_xids, for example."""
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "ok\n", line

    def set(self, **settings):
        for name, value in settings.items():
            self.command(f"{name}={value}")

    def fault(self, procedure, action, number=0, data=b"", skip=0, times=1):
        if isinstance(data, Failure) and self.server.version == 4:
            action, number, data = "fail", data.status, b""
        self.command(f"fault={procedure},{skip},{times},{action},{number},{data.hex()}")

    def forget(self):
        """Empties the log."""
        self.set(log=self.log)

    def transmissions(self, procedure=None):
        self.command("flush")
        calls, latest = [], {}
        # The last line may be incomplete, if more has been logged since the flush.
        for line in self.log.read_text().split("\n")[:-1]:
            kind, *words = line.split()
            fields = dict(word.split("=") for word in words)
            name = fields.pop("procedure")
            if procedure not in (None, name):
                continue
            if kind == "call":
                groups = [int(group) for group in fields.pop("groups").split(",") if group]
                call = Call(name, groups=groups, **{k: int(v) for k, v in fields.items()})
                calls.append(call)
                latest[call.xid] = call
            elif call := latest.get(int(fields["xid"])):
                call.status = int(fields["status"])
        return calls

    def calls(self, procedure=None):
        """The first transmission of each call."""
        first = {}
        for call in self.transmissions(procedure):
            first.setdefault(call.xid, call)
        return list(first.values())

    def faulted(self, procedure=None):
        return [call for call in self.transmissions(procedure) if call.faulted]

    def close(self):
        running = self.process.poll() is None
        self.process.kill()
        self.process.communicate()
        assert running, "the relay ended early"
