"""vers=2: its limits, and the calls that it lacks."""
import errno
import os

import pytest

from harness.tools import GIB, KIB, background, fails_with, noise, opened, same, wait_until

pytestmark = pytest.mark.v2


def test_transfers_are_8k_and_need_no_commit(mount, relay, server):
    m = mount("rsize=32k,wsize=32k", via=relay)
    data = noise(100 * KIB)
    with opened(m / "file", os.O_CREAT | os.O_WRONLY) as fd:
        os.write(fd, data)
        os.fsync(fd)
    assert [call.count for call in relay.calls("write")] == [8 * KIB] * 12 + [4 * KIB]
    same((server.dir / "file").read_bytes(), data)
    assert os.listdir(m) == ["file"]
    stats = m.stats()
    assert [stats[f"rpc.{name}.calls"] for name in ("commit", "access", "readdirplus")] == [0] * 3


def test_offsets_never_wrap(mnt, server):
    largest = 4 * GIB - 2
    with opened(mnt / "file", os.O_CREAT | os.O_RDWR) as fd:
        os.pwrite(fd, b"head", 0)
        for offset in largest, 4 * GIB, 8 * GIB + 1:
            with fails_with(errno.EFBIG):
                os.pwrite(fd, b"x", offset)
        for size in largest + 1, 4 * GIB:
            with fails_with(errno.EFBIG):
                os.ftruncate(fd, size)
        os.pwrite(fd, b"tail", 3 * GIB)
    assert (server.dir / "file").stat().st_size == 3 * GIB + 4
    mnt.drop_caches()
    with opened(mnt / "file", os.O_RDONLY) as fd:
        assert [os.pread(fd, 4, at) for at in (0, 3 * GIB, 4 * GIB)] == [b"head", b"tail", b""]


def test_times_are_cut_to_microseconds(mnt, server):
    (mnt / "file").touch()
    os.utime(mnt / "file", ns=(1_999_999_999, 1_700_000_000_123_456_789))
    for stat in (mnt / "file").stat(), (server.dir / "file").stat():
        assert (stat.st_atime_ns, stat.st_mtime_ns) == (1_999_999_000, 1_700_000_000_123_456_000)


def test_a_link_text_too_long_for_it_is_refused(mnt):
    os.symlink("x" * 1024, mnt / "fits")
    assert os.readlink(mnt / "fits") == "x" * 1024
    with fails_with(errno.ENAMETOOLONG):
        os.symlink("x" * 1025, mnt / "too long")


def test_an_exclusive_create_that_loses_a_race_leaves_the_winner_alone(mount, relay, server):
    loser, winner = mount("timeo=50", via=relay), mount()
    relay.fault("create", "hold_call", 500)
    losing = background(os.open, loser / "file", os.O_CREAT | os.O_EXCL, 0o600)
    wait_until(lambda: relay.faulted("create"))
    relay.command("freeze")
    (winner / "file").write_text("mine")
    relay.command("thaw")
    with fails_with(errno.EEXIST):
        losing.result(30)
    assert os.listdir(server.dir) == ["file"]
    assert (server.dir / "file").read_text() == "mine"
    assert (server.dir / "file").stat().st_mode & 0o777 == 0o644
