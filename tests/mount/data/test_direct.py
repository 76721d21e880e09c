"""O_DIRECT, as nfs(5) has it."""
import errno
import fcntl
import mmap
import os

import pytest
from harness import replies
from harness.relay import extents
from harness.tools import KIB, fails_with, noise, opened, same

DIRECT = os.O_RDWR | os.O_CREAT | os.O_DIRECT
each_mode = pytest.mark.parametrize("pagecache", ["auto", "on", "off"])


@each_mode
def test_a_write_is_on_the_server_when_it_returns(server, mount, pagecache):
    mnt = mount(f"pagecache={pagecache},dirty_age=1h")
    with opened(mnt / "f", DIRECT) as fd:
        os.write(fd, noise(5000))
        same((server.dir / "f").read_bytes(), noise(5000))
        assert mnt.stats()["cache.unstable_bytes"] == 0


@each_mode
def test_a_read_sees_another_clients_write(mount, pagecache):
    one, two = mount(), mount(f"pagecache={pagecache},actimeo=3600")
    with opened(one / "f", DIRECT) as writer, opened(two / "f", DIRECT) as reader:
        for version, size in enumerate([4096, 4096, 20000, 100]):
            os.pwrite(writer, noise(size, version), 0)
            os.ftruncate(writer, size)
            same(os.pread(reader, 64 * KIB, 0), noise(size, version))


def test_calls_are_cut_at_the_sizes_and_sent_together(relay, mount):
    mnt = mount("rsize=4k,wsize=8k", via=relay)
    relay.set(delay="20ms")
    with opened(mnt / "f", DIRECT) as fd:
        os.write(fd, noise(64 * KIB))
        same(os.pread(fd, 16 * KIB, 1000), noise(64 * KIB)[1000 : 1000 + 16 * KIB])
    assert extents(relay.calls("write")) == [(at, 8192) for at in range(0, 64 * KIB, 8192)]
    assert extents(relay.calls("read")) == [(1000 + 4096 * n, 4096) for n in range(4)]
    for procedure in "read", "write":
        assert max(call.in_flight for call in relay.calls(procedure)) >= 4


def test_an_error_comes_from_the_call_and_from_no_other(relay, mount):
    mnt = mount(via=relay)
    with opened(mnt / "f", DIRECT) as fd:
        relay.fault("write", "answer", data=replies.failure(replies.NOSPC))
        with fails_with(errno.ENOSPC):
            os.write(fd, bytes(4096))
        assert os.fstat(fd).st_size == 0
        os.write(fd, bytes(4096))
        os.fsync(fd)


@each_mode
def test_a_failed_write_leaves_another_clients_data(server, relay, mount, pagecache):
    with opened(mount(f"pagecache={pagecache}", via=relay) / "f", DIRECT) as fd:
        (mount() / "f").write_bytes(noise(100_000))
        relay.fault("write", "answer", data=replies.failure(replies.NOSPC))
        with fails_with(errno.ENOSPC):
            os.write(fd, bytes(4096))
        same((server.dir / "f").read_bytes(), noise(100_000))
        os.ftruncate(fd, 5)
    same((server.dir / "f").read_bytes(), noise(100_000)[:5])


@pytest.mark.once
@each_mode
def test_a_long_append_lands_whole(server, mount, pagecache):
    with opened(mount(f"pagecache={pagecache}") / "f", DIRECT | os.O_APPEND) as fd:
        for turn in range(2):
            assert os.write(fd, noise(4000 * KIB, turn)) == 4000 * KIB
    same((server.dir / "f").read_bytes(), noise(4000 * KIB, 0) + noise(4000 * KIB, 1))


@pytest.mark.once
def test_a_killed_callers_unsent_write_does_not_land_over_later_ones(server, relay, mount, app):
    mnt = mount("dirty_age=1h", via=relay)
    (mnt / "f").write_bytes(bytes(8192))
    direct = app.open(mnt / "f", DIRECT)
    with opened(mnt / "f", os.O_WRONLY) as fd:
        os.pwrite(fd, b"first", 5000)
        relay.fault("write", "hold_reply", 3000)
        app.begin(os.pwrite, direct, b"killed", 0)
        assert not app.done(0.3)
        app.kill()
        os.pwrite(fd, b"latest", 0)
        os.fsync(fd)
    assert (server.dir / "f").read_bytes()[:6] == b"latest"


@each_mode
def test_direct_and_cached_descriptors_see_each_other(mount, pagecache):
    mnt = mount(f"pagecache={pagecache},dirty_age=1h")
    with opened(mnt / "f", DIRECT) as direct, opened(mnt / "f", os.O_RDWR) as cached:
        for turn in range(10):
            writer, reader = (direct, cached) if turn % 2 else (cached, direct)
            os.pwrite(writer, noise(6000, turn), 0)
            for fd in reader, writer:
                same(os.pread(fd, 9000, 0), noise(6000, turn))


def test_it_can_be_switched_and_keeps_its_other_abilities(server, mount):
    mnt = mount("dirty_age=1h")
    with opened(mnt / "f", os.O_RDWR | os.O_CREAT | os.O_APPEND) as fd:
        os.write(fd, b"cached")
        fcntl.fcntl(fd, fcntl.F_SETFL, os.O_APPEND | os.O_DIRECT)
        os.write(fd, b"direct")
        assert (server.dir / "f").read_bytes()[6:] == b"direct"
    with opened(mnt / "f", DIRECT) as fd, mmap.mmap(fd, 12) as mapping:
        assert mapping[:] == b"cacheddirect"
        mapping[:6] = b"mapped"
        assert os.pread(fd, 99, 0) == b"mappeddirect"
