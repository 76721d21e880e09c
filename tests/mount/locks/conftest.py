"""Fixtures of the lock tests."""
import pytest
from harness.lock_server import LockServer
from harness.locker import Locker


@pytest.fixture
def locking(pytestconfig, server):
    if not pytestconfig.option.outside_server:
        server.reconfigure(locks=True)


@pytest.fixture
def lockd(server):
    """The mock lock service, beside a server that has none. Name it before `mount`."""
    lockd = LockServer()
    yield lockd
    lockd.close()


@pytest.fixture
def locker(mount):
    made = []

    def make(path):
        made.append(Locker(path))
        return made[-1]

    yield make
    for each in made:
        each.kill()
