"""Daemons in the background, which are no children of the test."""
import contextlib
import os
import subprocess
from pathlib import Path

from .tools import wait_until


def invoke(*command, **options):
    """Runs a command that may fail. It also waits for whoever inherited the output."""
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=60, **options)


def one_line(done, status):
    assert done.returncode == status, done.stderr
    assert done.stdout == "" and done.stderr.count("\n") == 1, done.stdout + done.stderr
    assert done.stderr.startswith("nfschunkfs: ")
    return done.stderr


def daemons_of(mountpoint):
    """The live processes of nfschunkfs that have this mount point among their arguments."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            program, *arguments = path.read_bytes().split(b"\0")
            if program.endswith(b"nfschunkfs") and os.fsencode(mountpoint) in arguments:
                found.append(int(path.parent.name))
    return found


@contextlib.contextmanager
def end_of(mountpoint):
    """The block must make the daemon of this mount point exit."""
    assert daemons_of(mountpoint)
    yield
    wait_until(lambda: not daemons_of(mountpoint))
