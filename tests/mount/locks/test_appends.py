"""Under a lock, the kernel's size and pages are the server's."""
import fcntl
import mmap
import os

import pytest
from harness.tools import background, opened, wait_until

pytestmark = [pytest.mark.once]
RECORD = 10_000


@pytest.fixture(autouse=True)
def locking(pytestconfig, server):
    if not pytestconfig.option.outside_server:
        server.reconfigure(locks=True)


def record(number):
    return b"%09d\n" % number * (RECORD // 10)


def by_pread(fd, offset):
    return os.pread(fd, RECORD, offset)


def by_mmap(fd, offset):
    with mmap.mmap(fd, 0, mmap.MAP_PRIVATE, mmap.PROT_READ) as mapping:
        return mapping[offset : offset + RECORD]


def by_sendfile(fd, offset):
    with opened(f"/proc/self/fd/{(out := os.memfd_create('out'))}", os.O_RDONLY) as copy:
        os.sendfile(out, fd, offset, RECORD)
        os.close(out)
        return os.read(copy, RECORD)


@pytest.mark.parametrize("options", ["", "pagecache=off"])
@pytest.mark.parametrize("read", [by_pread, by_mmap, by_sendfile])
@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf])
def test_appends_by_turns_see_each_other(server, mount, lock, read, options):
    (server.dir / "log").write_bytes(record(0))
    flags = os.O_RDWR | os.O_APPEND
    with opened(mount(options) / "log", flags) as one, opened(mount(options) / "log", flags) as two:
        for turn in range(1, 40):
            fd = one if turn % 2 else two
            lock(fd, fcntl.LOCK_EX)
            os.write(fd, record(turn))
            assert os.lseek(fd, 0, os.SEEK_CUR) == (turn + 1) * RECORD
            assert read(fd, (turn - 1) * RECORD) == record(turn - 1)
            assert read(fd, turn * RECORD) == record(turn)
            lock(fd, fcntl.LOCK_UN)
    assert (server.dir / "log").read_bytes() == b"".join(map(record, range(40)))


@pytest.mark.parametrize("mode", [os.O_RDWR, os.O_WRONLY, os.O_RDWR | os.O_DIRECT])
def test_an_append_follows_a_truncation(server, mount, mode):
    (server.dir / "log").write_bytes(record(0) * 3)
    one, two = mount() / "log", mount() / "log"
    with opened(one, os.O_RDWR) as rotating, opened(two, mode | os.O_APPEND) as appending:
        for turn in range(1, 10):
            fcntl.flock(rotating, fcntl.LOCK_EX)
            os.ftruncate(rotating, 100 - turn)
            fcntl.flock(rotating, fcntl.LOCK_UN)
            fcntl.flock(appending, fcntl.LOCK_EX)
            os.write(appending, record(turn))
            assert os.lseek(appending, 0, os.SEEK_CUR) == 100 - turn + RECORD
            assert two.read_bytes() == record(0)[: 100 - turn] + record(turn)
            fcntl.flock(appending, fcntl.LOCK_UN)


def test_a_lock_sees_the_size_although_a_write_of_ours_overtakes_it(server, relay, mount, app):
    (server.dir / "log").write_bytes(record(0))
    one, two = mount("actimeo=60", via=relay) / "log", mount() / "log"
    writer = app.open(one, os.O_WRONLY | os.O_DIRECT)
    with opened(one, os.O_RDWR | os.O_APPEND) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        fcntl.flock(fd, fcntl.LOCK_UN)
        with open(two, "ab") as other:
            other.write(record(1))
        relay.fault("getattr", "hold_reply", 500)
        relay.fault("write", "hold_reply", 2000)
        locked = background(fcntl.flock, fd, fcntl.LOCK_EX)
        wait_until(lambda: relay.faulted("getattr"))
        app.begin(os.pwrite, writer, record(0), 0)
        locked.result()
        assert os.pread(fd, RECORD, RECORD) == record(1)
    assert app.result() == RECORD
