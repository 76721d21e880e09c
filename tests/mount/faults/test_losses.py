"""Who hears of written data that the server refused."""
import errno
import os
import subprocess
import sys

import pytest
from harness import replies
from harness.relay import ALWAYS
from harness.tools import fails_with, opened, wait_until

pytestmark = pytest.mark.once


@pytest.fixture
def mnt(relay, mount):
    """Its server is full."""
    relay.fault("write", "answer", data=replies.failure(replies.NOSPC), times=ALWAYS)
    return mount("dirty_age=50ms", via=relay)


def await_loss(mnt, relay):
    wait_until(lambda: mnt.stats()["cache.lost_bytes"])
    relay.command("heal")


@pytest.mark.parametrize("flags", [os.O_RDONLY, os.O_WRONLY])
def test_a_file_opened_after_a_loss_hears_of_it_once(relay, mnt, app, flags):
    first = app.create(mnt / "f", b"doomed")
    await_loss(mnt, relay)
    with opened(mnt / "f", flags) as fd:
        with fails_with(errno.ENOSPC):
            os.fsync(fd)
        os.fsync(fd)
    with fails_with(errno.ENOSPC):
        app.fsync(first)


def test_a_childs_close_does_not_use_the_error_up(relay, mnt, app):
    first = app.create(mnt / "f", b"doomed")
    await_loss(mnt, relay)
    with fails_with(errno.ENOSPC):
        app.close(app.dup(first))
    with opened(mnt / "f", os.O_RDONLY) as fd, fails_with(errno.ENOSPC):
        os.fsync(fd)


@pytest.mark.parametrize("end", ["os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_a_loss_outlives_a_writer_that_never_heard(relay, mnt, end):
    script = f"import os; os.write(os.open('{mnt}/f', os.O_WRONLY | os.O_CREAT), b'doomed'); {end}"
    subprocess.run([sys.executable, "-c", script])
    await_loss(mnt, relay)
    mnt.drop_caches()
    with opened(mnt / "f", os.O_RDONLY) as fd, fails_with(errno.ENOSPC):
        os.fsync(fd)


def test_an_error_from_write_leaves_the_loss_for_an_fsync(relay, mnt, app):
    """The kernel turns the error into a short count if it comes for a later part of the write."""
    first = app.create(mnt / "f", b"doomed")
    await_loss(mnt, relay)
    with fails_with(errno.ENOSPC):
        app.write(first, b"more")
    app.kill()
    with opened(mnt / "f", os.O_RDONLY) as fd, fails_with(errno.ENOSPC):
        os.fsync(fd)


def test_a_loss_that_close_reported_is_over(server, relay, mnt):
    with fails_with(errno.ENOSPC):
        (mnt / "f").write_bytes(b"doomed")
    relay.command("heal")
    with opened(mnt / "f", os.O_WRONLY) as fd:
        os.write(fd, b"second")
        os.fsync(fd)
    assert (server.dir / "f").read_bytes() == b"second"
