"""A private Kerberos realm. Programs find it by KRB5_CONFIG."""
import os
import pwd
import subprocess

from .server import SUPPORT
from .tools import run, wait_until
from .users import User


def account(name):
    entry = pwd.getpwnam(name)
    return User(entry.pw_uid, entry.pw_gid)


# The server maps a principal to the local account of its name, and every system has these.
NAMES = "daemon", "bin", "nobody"
FIRST, SECOND, THIRD = map(account, NAMES)


class Realm:
    def __init__(self, directory):
        self.dir = directory
        self.config = directory / "krb5.conf"
        self.keytab = directory / "machine.keytab"
        self.administration = {
            **os.environ,
            "KRB5_CONFIG": self.config,
            "KRB5_KDC_PROFILE": self.config,
        }
        self.start()

    def start(self):
        pid_file = self.dir / "kdc.pid"
        pid_file.unlink(missing_ok=True)
        command = [SUPPORT / "rig/kdc", self.dir, *NAMES]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_until(lambda: pid_file.exists() or self.process.poll() is not None)
        assert self.process.poll() is None, (self.dir / "setup.log").read_text()

    def stop(self):
        self.process.kill()
        self.process.wait()

    def cache(self, user):
        return self.dir / "caches" / str(user.uid)

    def kinit(self, user, *flags):
        name = pwd.getpwuid(user.uid).pw_name
        run(*user.prefix, "kinit", "-k", "-t", self.dir / f"{name}.keytab", *flags, name)
