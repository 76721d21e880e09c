"""
A process that makes system calls for a test.

A test that holds a written file open can't start programs: each child closes its copy of the
descriptor, which flushes the file, and waits if the server is down.
"""
import multiprocessing
import os
import traceback

from .tools import wait_until

FORK = multiprocessing.get_context("fork")


def serve(pipe):
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send((function(*arguments), None))
        except Exception as error:
            traceback.print_exc()
            pipe.send((None, error))


class Application:
    """app.write(fd, data) is os.write there. Other functions must be defined at top level."""

    def __init__(self):
        self.pipe, theirs = FORK.Pipe()
        self.process = FORK.Process(target=serve, args=[theirs], daemon=True)
        self.process.start()
        theirs.close()

    def begin(self, function, *arguments):
        self.pipe.send((function, arguments))

    def done(self, seconds=0):
        return self.pipe.poll(seconds)

    def result(self):
        value, error = self.pipe.recv()
        if error:
            raise error
        return value

    def call(self, function, *arguments):
        self.begin(function, *arguments)
        return self.result()

    def __getattr__(self, name):
        return lambda *arguments: self.call(getattr(os, name), *arguments)

    def create(self, path, data=b""):
        """Opens a file for writing, writes all of `data`, and leaves the file open."""
        fd = self.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
        assert self.write(fd, data) == len(data)
        return fd

    def kill(self):
        self.process.kill()
        wait_until(lambda: self.process.exitcode is not None, 10)
