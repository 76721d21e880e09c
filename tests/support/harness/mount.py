"""A daemon in the foreground and its mount."""
import os
import re
import subprocess
from pathlib import Path

from .tools import run, wait_until

CONTROL = "user.nfschunkfs."


def is_mounted(path):
    """Unlike os.path.ismount, this asks nothing of the filesystem."""
    return f" {path} " in Path("/proc/self/mounts").read_text()


class Mount:
    def __init__(self, path):
        self.path = path
        self.log_path = path.with_suffix(".log")
        self.process = None
        self.ended = False

    def start(self, program, source, options):
        self.path.mkdir()
        command = [*program, "-f", source, self.path]
        if any(options):
            command += ["-o", ",".join(filter(None, options))]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)
        wait_until(lambda: is_mounted(self.path) or self.process.poll() is not None, 100)
        assert self.process.poll() is None, self.log()
        self.settings()

    def __truediv__(self, name):
        return self.path / name

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    @property
    def pid(self):
        return self.process.pid

    def log(self):
        return self.log_path.read_text(errors="surrogateescape")

    def get(self, name):
        return os.getxattr(self.path, CONTROL + name).decode()

    def set(self, **values):
        for name, value in values.items():
            os.setxattr(self.path, CONTROL + name, str(value).encode())

    def settings(self):
        return dict(line.split("=", 1) for line in self.get("settings").splitlines())

    def stats(self):
        return {key: int(value) for key, value in map(str.split, self.get("stats").splitlines())}

    def drop_caches(self):
        """Of data. Dropping names too would wait up to a second for the kernel's."""
        self.set(action="drop_data")

    def reset_stats(self):
        self.set(action="reset_stats")

    def memory(self, field):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    @staticmethod
    def detach(path):
        run("umount", "--no-canonicalize", "--lazy", path)

    def wait(self, status=0):
        """Waits for the daemon to end, which it must do with this status (None for any)."""
        self.ended = True
        try:
            actual = self.process.wait(60)
        finally:
            self.kill()
        assert status in (actual, None), self.log()
        return actual

    def unmount(self, status=0):
        """Lazily, as the kernel may not yet have let go of a file that was just closed."""
        self.detach(self.path)
        return self.wait(status)

    def kill(self):
        self.process.kill()

    def finish(self):
        print(f"--- log of {self.path.name}\n{self.log()}")
        if self.ended:
            return
        if is_mounted(self.path):
            self.detach(self.path)
        # A file that a failed test left open keeps the mount alive.
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.terminate()
            self.wait()
            raise AssertionError(f"the daemon outlived its mount\n{self.log()}") from None
        self.wait()
