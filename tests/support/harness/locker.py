"""Another process to take locks in, as POSIX locks belong to processes."""
import fcntl
import multiprocessing
import os
import struct

FLOCK = "hhqqi"


def flock_struct(kind, start=0, length=0):
    return struct.pack(FLOCK, kind, os.SEEK_SET, start, length, 0)


def lock(fd, style, kind, blocking=False):
    """Locks the whole file by "flock", "posix" or "ofd". `kind` is F_WRLCK or its like."""
    if style == "flock":
        how = {fcntl.F_WRLCK: fcntl.LOCK_EX, fcntl.F_RDLCK: fcntl.LOCK_SH}.get(kind, fcntl.LOCK_UN)
        fcntl.flock(fd, how if blocking else how | fcntl.LOCK_NB)
    else:
        commands = {
            "posix": (fcntl.F_SETLK, fcntl.F_SETLKW),
            "ofd": (fcntl.F_OFD_SETLK, fcntl.F_OFD_SETLKW),
        }
        fcntl.fcntl(fd, commands[style][blocking], flock_struct(kind))


def is_free(fd, style="posix", kind=fcntl.F_WRLCK):
    try:
        lock(fd, style, kind)
    except BlockingIOError:
        return False
    lock(fd, style, fcntl.F_UNLCK)
    return True


def serve(path, pipe):
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    pipe.send(None)
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send(function(fd, *arguments))
        except OSError as error:
            pipe.send(error)


class Locker:
    """Holds a file open, and runs functions that take its descriptor first."""

    def __init__(self, path):
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=serve, args=(path, theirs)
        )
        self.process.start()
        theirs.close()
        self.result()

    def begin(self, function, *arguments):
        self.pipe.send((function, arguments))

    def result(self):
        result = self.pipe.recv()
        if isinstance(result, OSError):
            raise result
        return result

    def __call__(self, function, *arguments):
        self.begin(function, *arguments)
        return self.result()

    def kill(self):
        self.process.kill()
        self.process.join()
