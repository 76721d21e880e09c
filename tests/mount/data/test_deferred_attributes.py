"""Changes of attributes that wait for the close of a new file, and those that may not."""
import errno
import os
import stat

import pytest

from harness.replies import NO_ATTRIBUTES, failure, hyper, success, words
from harness.tools import fails_with, opened, wait_until
from harness.users import ALICE

pytestmark = pytest.mark.since_v3

NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL
THEN = 10**18
NFSERR_PERM = 1


def practise(mnt):
    """Nothing waits until the server has allowed an owner the same before."""
    with opened(mnt / "first", NEW, 0o600) as fd:
        os.utime(fd, ns=(THEN, THEN))
        os.fchmod(fd, 0o644)


@pytest.fixture
def mnt(relay, mount):
    mnt = mount("dirty_age=1h,actimeo=600", via=relay)
    practise(mnt)
    relay.forget()
    return mnt


def mode_and_mtime(path):
    status = os.stat(path)
    return stat.S_IMODE(status.st_mode), status.st_mtime_ns


@pytest.mark.parametrize("finish", [os.close, os.fsync])
def test_times_mode_and_owner_go_as_one_after_the_data(server, relay, mnt, finish):
    fd = os.open(mnt / "f", os.O_WRONLY | os.O_CREAT, 0o600)
    os.write(fd, b"data")
    os.utime(fd, ns=(THEN, THEN))
    os.fchown(fd, 0, 0)
    os.fchmod(fd, 0o644)
    assert mode_and_mtime(fd) == (0o644, THEN)
    assert not relay.calls("setattr")
    finish(fd)
    assert mode_and_mtime(server.dir / "f") == mode_and_mtime(mnt / "f") == (0o644, THEN)
    changes = [call.procedure for call in relay.calls() if call.procedure in ("write", "setattr")]
    assert changes == ["write", "setattr"]
    if finish is not os.close:
        os.close(fd)


def test_they_wait_no_longer_than_dirty_age(server, mnt):
    mnt.set(dirty_age="100ms")
    with opened(mnt / "f", NEW, 0o600) as fd:
        os.fchmod(fd, 0o644)
        wait_until(lambda: mode_and_mtime(server.dir / "f")[0] == 0o644)


def test_a_later_write_moves_the_mtime_again(server, mnt):
    with opened(mnt / "f", NEW) as fd:
        os.utime(fd, ns=(THEN, THEN))
        os.write(fd, b"data")
    status = (server.dir / "f").stat()
    assert status.st_atime_ns == THEN < status.st_mtime_ns


@pytest.mark.v3
def test_a_write_that_fails_leaves_the_mtime(server, relay, mount):
    sizes, largest_file = words(*[65536] * 7), hyper(2**20)
    relay.fault(
        "fsinfo", "answer", data=success(NO_ATTRIBUTES, sizes, largest_file, words(0, 1, 27))
    )
    mnt = mount(via=relay)
    with opened(mnt / "f", NEW) as fd:
        os.utime(fd, ns=(THEN, THEN))
        with fails_with(errno.EFBIG):
            os.pwrite(fd, b"data", 2**20)
    assert (server.dir / "f").stat().st_mtime_ns == THEN


def test_an_exclusive_create_does_not_wait_for_its_attributes(server, relay, mnt):
    relay.fault("setattr", "hold_call", 300)
    with opened(mnt / "f", NEW, 0o640) as fd:
        shown = mode_and_mtime(fd)
        assert [call.status for call in relay.calls("setattr")] in ([], [None])
    assert shown == mode_and_mtime(server.dir / "f") == (0o640, shown[1])
    assert abs(shown[1] - (server.dir / "first").stat().st_ctime_ns) < 60 * 10**9


def test_a_write_that_overtakes_them_keeps_its_mtime(server, relay, mnt):
    relay.set(delay="40ms")
    relay.fault("setattr", "hold_call", 300)
    with opened(mnt / "f", NEW, 0o640) as fd:
        created = os.fstat(fd).st_mtime_ns
        os.write(fd, b"data")
    mode, mtime = mode_and_mtime(server.dir / "f")
    assert mode == 0o640 and mtime > created
    assert mode_and_mtime(mnt / "f") == (mode, mtime)


@pytest.mark.parametrize(
    "change",
    [
        lambda fd: os.fchmod(fd, 0o600),
        lambda fd: os.fchmod(fd, 0o4755),
        lambda fd: os.fchown(fd, ALICE.uid, -1),
        lambda fd: os.fchown(fd, -1, ALICE.gid),
    ],
    ids=["narrower", "setuid", "owner", "group"],
)
def test_a_change_that_may_not_wait_returns_its_own_error(relay, mnt, change):
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT, 0o644) as fd:
        relay.fault("setattr", "answer", data=failure(NFSERR_PERM))
        with fails_with(errno.EPERM):
            change(fd)


def test_a_file_that_was_there_before_is_changed_at_once(server, mnt):
    with opened(mnt / "first", os.O_WRONLY) as fd:
        os.fchmod(fd, 0o666)
        assert mode_and_mtime(server.dir / "first")[0] == 0o666


def test_a_refusal_is_reported_by_close_and_ends_the_waiting(relay, mnt):
    fd = os.open(mnt / "f", os.O_WRONLY | os.O_CREAT, 0o600)
    relay.fault("setattr", "answer", data=failure(NFSERR_PERM), times=2)
    os.fchmod(fd, 0o644)
    with fails_with(errno.EPERM):
        os.close(fd)
    assert "could not be set" in mnt.log()
    assert mode_and_mtime(mnt / "f")[0] == 0o600
    with opened(mnt / "g", os.O_WRONLY | os.O_CREAT, 0o600) as fd, fails_with(errno.EPERM):
        os.fchmod(fd, 0o644)


def test_another_user_is_judged_by_the_new_mode(mount):
    mnt = mount("allow_other,dirty_age=1h")
    practise(mnt)
    with opened(mnt / "f", NEW, 0o600) as fd:
        os.fchmod(fd, 0o644)
        assert ALICE.do((mnt / "f").read_bytes) == b""


def test_a_mount_that_is_stopped_delivers_them(server, mnt):
    fd = os.open(mnt / "f", NEW, 0o600)
    os.fchmod(fd, 0o644)
    mnt.process.terminate()
    mnt.wait()
    assert mode_and_mtime(server.dir / "f")[0] == 0o644
    with fails_with(errno.ENOTCONN):
        os.close(fd)
