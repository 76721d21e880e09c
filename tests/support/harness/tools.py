"""Small helpers for tests."""
import contextlib
import errno
import os
import random
import subprocess
import time
from concurrent.futures import Future
from threading import Thread

import pytest

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def same(actual, expected):
    """Asserts equality of two byte strings, and says where they part without printing them."""
    if actual != expected:
        pairs = enumerate(zip(actual, expected))
        at = next((i for i, (a, b) in pairs if a != b), min(len(actual), len(expected)))
        raise AssertionError(
            f"{len(actual)} bytes where {len(expected)} were expected, differing at {at}: "
            f"{actual[at : at + 12].hex()} for {expected[at : at + 12].hex()}"
        )


def wait_until(condition, seconds=30):
    """The limit only ends a test that has already failed, so it is generous."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.005)
    return result


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, errors="replace", **options
    )
    assert done.returncode == 0, f"{command}: status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


@contextlib.contextmanager
def opened(path, flags, mode=0o644):
    fd = os.open(path, flags, mode)
    try:
        yield fd
    finally:
        os.close(fd)


@contextlib.contextmanager
def fails_with(*codes):
    with pytest.raises(OSError) as caught:
        yield
    assert errno.errorcode[caught.value.errno] in [errno.errorcode[code] for code in codes]


def background(function, *arguments):
    """A future for a call in a thread, which cannot keep the test run from ending."""
    future = Future()

    def call():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=call, daemon=True).start()
    return future
