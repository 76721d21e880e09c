"""Streams under TLS and krb5p, against the plain rate and against what one core can encrypt."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from .clients import Client, cpu_seconds_of, nfschunkfs
from .results import Sample, Table, Target, Trial, interleave
from .rig import GIB, SOURCE, BenchError, Rig, run
from .streams import RATE, Stream

SCRIPTS = SOURCE / "tests/support/rig"
STUNNEL_PORT = 13049
PATIENCE = 30

PLAIN = "plain"
ONE_CORE = "one core's cipher"
BESIDE = "the same beside a second"  # As beside the server's, on the same machine.
OF_LOWER = "x the lower"
PEER_LIMIT = "other end's MB/CPU s"  # With one core to itself, no client gets more from it.


@contextmanager
def running(ready: Callable[[], bool], *command: str | int | Path) -> Iterator[int]:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"{command[0]} did not start")
                time.sleep(0.01)
            yield process.pid
        finally:
            process.kill()


def cipher(rig: Rig, copies: int, *words: str | Path) -> Sample:
    """The rate of the slowest, when so many run at once."""
    with ThreadPoolExecutor(copies) as pool:
        program = rig.build / "contrib/benchmark/cipher"
        outputs = [pool.submit(run, program, *words) for _ in range(copies)]
    return {RATE: min(float(output.result()) for output in outputs) / 1e6}


def watched(stream: Stream, client: Client, peer: int) -> Sample:
    before = cpu_seconds_of(peer)
    sample = stream.through(client)
    return sample | {PEER_LIMIT: stream.length / (cpu_seconds_of(peer) - before) / 1e6}


def compare(rig: Rig, name: str, client: Client, peer: int, reading: bool, *keytab: Path) -> Table:
    """`peer` is the process that ciphers at the other end."""
    length = GIB // (4 if rig.link.megabytes_per_second or keytab else 1)
    words = name, "open" if reading else "seal", *keytab
    with ExitStack() as stack:
        stream = Stream(rig, length, stack.enter_context(rig.file(length)) if reading else None)
        trials: dict[str, Trial] = {
            PLAIN: partial(stream.through, partial(nfschunkfs, rig, rig.build, "sec=sys")),
            ONE_CORE: partial(cipher, rig, 1, *words),
            BESIDE: partial(cipher, rig, 2, *words),
            name: partial(watched, stream, client, peer),
        }
        table = interleave(trials, rig.rounds)
    for ours, plain, core in zip(table.rows[name], table.rows[PLAIN], table.rows[ONE_CORE]):
        ours[OF_LOWER] = ours[RATE] / min(plain[RATE], core[RATE])
    table.targets = [Target(name, OF_LOWER, at_least=0.8)]
    return table


def tls(rig: Rig, reading: bool) -> Table:
    """stunnel stands on the client's side of the link, and needs processor time of its own."""
    folder = rig.scratch / "certificates"
    folder.mkdir(exist_ok=True)
    run(SCRIPTS / "certificates", folder)
    pid_file = rig.scratch / f"stunnel-{STUNNEL_PORT}.pid"
    pid_file.unlink(missing_ok=True)
    options = f"xprtsec=tls,tls_start=connect,tls_ca={folder}/ca.pem"
    client = partial(nfschunkfs, replace(rig, port=STUNNEL_PORT), rig.build, options)
    command = SCRIPTS / "stunnel", STUNNEL_PORT, rig.port, folder / "server"
    with running(pid_file.exists, *command) as stunnel:
        return compare(rig, "tls", client, stunnel, reading)


def kerberos(rig: Rig, reading: bool) -> Table:
    keytab = Path(os.environ["REALM"], "machine.keytab")
    client = partial(nfschunkfs, rig, rig.build, "sec=krb5p")
    return compare(rig, "krb5p", client, int(os.environ["SERVER_PID"]), reading, keytab)
