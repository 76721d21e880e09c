"""Acting as other users."""
import contextlib
import os
import pickle
import stat
from dataclasses import dataclass
from pathlib import Path

from .tools import run


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    groups: tuple = ()

    @property
    def prefix(self):
        """Put before a command, it runs that as this user."""
        groups = f"--groups={','.join(map(str, self.groups))}" if self.groups else "--clear-groups"
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.gid}", groups]

    def do(self, function, *arguments, **options):
        """Calls the function in a child process, and passes on its result or its exception."""
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                os.setgroups(self.groups)
                os.setgid(self.gid)
                os.setuid(self.uid)
                outcome = function(*arguments, **options), None
            except Exception as error:
                outcome = None, error
            try:
                with open(writer, "wb") as pipe:
                    pickle.dump(outcome, pipe)
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            result, error = pickle.load(pipe)
        os.waitpid(child, 0)
        if error:
            raise error
        return result

    def own(self, path, mode):
        os.chown(path, self.uid, self.gid)
        os.chmod(path, mode)


ALICE = User(2001, 3001, (4001, 4002))
BOB = User(2002, 3002)


@contextlib.contextmanager
def covered(path, replacement):
    """Shows `replacement` at `path`, in the private mount namespace of the tests."""
    assert "SCRATCH" in os.environ
    run("mount", "--bind", replacement, path)
    try:
        yield
    finally:
        run("umount", "--lazy", path)


def fuse_device(scratch, mode):
    """Whatever the machine's /dev/fuse permits, the tests see one of this mode."""
    node = scratch / f"fuse-{mode:o}"
    os.mknod(node, stat.S_IFCHR, Path("/dev/fuse").stat().st_rdev)
    node.chmod(mode)
    return covered("/dev/fuse", node)
