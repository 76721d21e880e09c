"""TLS in front of a server that has none: stunnel, and a relay to answer RFC 9289's probe."""
import os
import subprocess
from pathlib import Path

from .relay import Relay
from .server import SUPPORT
from .tools import wait_until


class Stunnel:
    def __init__(self, certificates, target, port):
        self.certificates, self.target, self.port = certificates, target, port
        self.process = None
        self.start()

    def start(self, certificate="server", *lines):
        """Also replaces one that runs."""
        self.stop()
        pid_file = Path(os.environ["SCRATCH"], f"stunnel-{self.port}.pid")
        pid_file.unlink(missing_ok=True)
        words = [str(self.port), str(self.target.port), self.certificates / certificate, *lines]
        self.process = subprocess.Popen([SUPPORT / "rig/stunnel", *words], stdin=subprocess.DEVNULL)
        wait_until(lambda: pid_file.exists() or self.process.poll() is not None)
        assert self.process.poll() is None

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class TlsFront:
    """client -> `wire`, a relay that sees only ciphertext -> `stunnel` -> a server or its relay"""

    def __init__(self, build, scratch, certificates, target, start="probe"):
        self.stunnel = Stunnel(certificates, target, target.port + 10000)
        self.stunnel.mountport = target.mountport
        self.wire = Relay(build, scratch, self.stunnel, target.port + 20000)
        self.wire.command("starttls" if start == "probe" else "opaque")
        self.options = f"{self.wire.options},xprtsec=tls,tls_ca={certificates}/ca.pem"
        if start != "probe":
            self.options += f",tls_start={start}"

    def close(self):
        self.stunnel.stop()
        self.wire.close()
