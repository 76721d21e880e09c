"""One file's trouble, or the daemon's death, holds up nobody else."""
import contextlib
import fcntl
import mmap
import os
import signal
import subprocess
import threading
import time

import pytest
from harness.application import Application
from harness.tools import KIB, MIB, background, noise, opened, same, wait_until

pytestmark = pytest.mark.once


@pytest.fixture
def apps(mount):
    made = []

    def make():
        made.append(Application())
        return made[-1]

    yield make
    for each in made:
        each.kill()


@pytest.fixture
def locking(pytestconfig, server):
    if not pytestconfig.option.outside_server:
        server.reconfigure(locks=True)


def stall_a_notice(relay, mnt, apps):
    """Leaves a reader waiting for a page, and a locker for that page to be dropped."""
    reader, locker = apps(), apps()
    reading, locked = reader.open(mnt / "stalled", os.O_RDONLY), locker.open(mnt / "stalled", 0)
    locker.call(fcntl.flock, locked, fcntl.LOCK_SH)
    locker.call(fcntl.flock, locked, fcntl.LOCK_UN)
    relay.fault("read", "drop_reply")
    reader.begin(os.read, reading, 100)
    wait_until(lambda: relay.faulted("read"))
    locker.begin(fcntl.flock, locked, fcntl.LOCK_SH)
    assert not locker.done(0.5)
    return reader, locker


def children_of(pid):
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True)
    return [int(child) for child in listing.stdout.split()]


@contextlib.contextmanager
def aborted_afterwards(mnt):
    try:
        yield
    finally:
        subprocess.run(["umount", "--force", "--no-canonicalize", mnt], capture_output=True)
        mnt.wait(None)


@pytest.mark.parametrize("with_children", [False, True])
def test_callers_get_an_error_when_the_daemon_is_killed(
    server, locking, relay, mount, apps, with_children
):
    (server.dir / "stalled").write_bytes(noise(MIB))
    mnt = mount(via=relay)
    with aborted_afterwards(mnt):
        waiting = stall_a_notice(relay, mnt, apps)
        victims = [mnt.pid] + (children_of(mnt.pid) if with_children else [])
        for number in signal.SIGSTOP, signal.SIGKILL:  # So that neither outlives the other.
            for pid in victims:
                os.kill(pid, number)
        for each in waiting:
            assert each.done(10)
            with pytest.raises(OSError):
                each.result()


def read_at_random(path):
    with opened(path, os.O_RDONLY) as fd:
        for number in range(10**7):
            os.pread(fd, 4096, number * 7919 % 4096 * 4096)


def lock_for_ever(path):
    with opened(path, os.O_RDONLY) as fd:
        for _ in range(10**7):
            fcntl.flock(fd, fcntl.LOCK_SH)
            fcntl.flock(fd, fcntl.LOCK_UN)


def test_killing_the_daemon_at_any_moment_frees_its_callers(server, locking, mount, apps):
    (server.dir / "f").write_bytes(noise(16 * MIB))
    for round in range(8):
        mnt = mount()
        with aborted_afterwards(mnt):
            busy = apps(), apps(), apps()
            for each, work in zip(busy, [read_at_random, read_at_random, lock_for_ever]):
                each.begin(work, mnt / "f")
            wait_until(lambda: mnt.stats()["rpc.unlock.calls"] > 3 + round)
            mnt.kill()
            assert all(each.done(10) for each in busy)


def test_a_killed_notifier_is_replaced(server, locking, mount):
    (server.dir / "f").write_bytes(b"old")
    one, two = mount(), mount()
    with opened(two / "f", os.O_RDONLY) as fd:
        assert os.pread(fd, 9, 0) == b"old"
        (notifier,) = children_of(two.pid)
        os.kill(notifier, signal.SIGKILL)
        (one / "f").write_bytes(b"new")
        fcntl.flock(fd, fcntl.LOCK_SH)
        assert os.pread(fd, 9, 0) == b"new"


def lock_append_and_chmod(directory):
    with opened(directory / "locked", os.O_RDWR) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
    with opened(directory / "appended", os.O_RDONLY):
        with opened(directory / "appended", os.O_WRONLY | os.O_APPEND) as fd:
            os.write(fd, b"more")
    with opened(directory / "changed", os.O_RDWR) as fd:
        os.fchmod(fd, 0o600)


def test_a_stalled_read_delays_no_other_file(server, locking, relay, mount, apps):
    for name in "stalled", "locked", "appended", "changed":
        (server.dir / name).write_bytes(noise(10 * KIB))
    mnt = mount(via=relay)
    reader, locker = stall_a_notice(relay, mnt, apps)
    other = apps()
    other.begin(lock_append_and_chmod, mnt.path)
    try:
        assert other.done(20) and not reader.done()
        other.result()
    finally:
        relay.command("cut")
    assert reader.result() == noise(10 * KIB)[:100]
    locker.result()


def test_removals_elsewhere_starve_no_listing(server, relay, mount):
    def churn(directory):
        while not done.is_set():
            with opened(directory / "f", os.O_RDWR | os.O_CREAT):
                os.unlink(directory / "f")

    for name in [*map(str, range(16)), "quiet"]:
        (server.dir / name).mkdir()
    mnt = mount(via=relay)
    relay.set(delay="20ms")
    done = threading.Event()
    workers = [background(churn, mnt / str(number)) for number in range(16)]
    try:
        wait_until(lambda: mnt.stats()["rpc.remove.calls"] > 32)
        relay.fault("remove", "drop_reply")
        wait_until(lambda: relay.faulted("remove"))
        assert background(os.listdir, mnt / "quiet").result(20) == []
    finally:
        done.set()
        relay.command("cut")
    for worker in workers:
        worker.result()


def write_blocks(fd, count):
    for _ in range(count):
        os.write(fd, bytes(MIB))


@pytest.mark.own_server
def test_lowering_the_budget_freezes_nothing(server, relay, mount, apps):
    def bystand():
        assert (mnt / "old").read_bytes() == b"old"
        (mnt / "small").write_bytes(b"small")
        return mnt.stats()["cache.dirty_bytes"]

    (server.dir / "old").write_bytes(b"old")
    mnt = mount("cache_size=256M", via=relay)
    relay.set(rate="4M")
    writer = apps()
    fd = writer.create(mnt / "big")
    writer.call(write_blocks, fd, 110)
    writer.begin(write_blocks, fd, 100)
    mnt.set(cache_size="16M")
    try:
        assert bystand() > 64 * MIB
        writer.kill()
        assert mnt.stats()["cache.dirty_bytes"] > 48 * MIB
    finally:
        relay.set(rate=0)
    mnt.unmount()
    assert (server.dir / "big").stat().st_size >= 110 * MIB


def test_a_killed_process_waits_for_none_of_its_files(server, relay, mount, app):
    mnt = mount("dirty_age=1h", via=relay)
    for number in range(50):
        app.create(mnt / str(number), b"unsent")
    relay.command("freeze")
    try:
        app.process.kill()
        wait_until(lambda: app.process.exitcode is not None, 5)
    finally:
        relay.command("thaw")
    mnt.unmount()
    assert [path.read_bytes() for path in server.dir.iterdir()] == [b"unsent"] * 50


mappings = []


def map_whole(path, size):
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    os.ftruncate(fd, size)
    mappings.append(mmap.mmap(fd, size))
    return len(mappings[-1][:])


def store(data):
    for at in range(0, len(data), 4096):
        mappings[-1][at : at + 4096] = data[at : at + 4096]


@pytest.mark.parametrize("size", [4 * MIB, 24 * MIB])
def test_a_process_that_stores_into_a_mapping_can_be_killed(server, relay, mount, app, size):
    data = noise(size)
    mnt = mount("cache_size=1M,actimeo=3600", via=relay)
    app.call(map_whole, mnt / "f", size)
    with opened(mnt / "f", os.O_RDONLY) as fd:
        relay.command("freeze")
        try:
            app.begin(store, data)
            stored = app.done(5)
            # As the kernel's flusher would, another starts the write-back.
            background(os.posix_fadvise, fd, 0, 0, os.POSIX_FADV_DONTNEED)
            wait_until(lambda: mnt.stats()["cache.writers_held"])
            app.process.kill()
            wait_until(lambda: app.process.exitcode is not None, 10)
        finally:
            relay.command("thaw")
        seen = os.pread(fd, size, 0)
    mnt.unmount()
    same((server.dir / "f").read_bytes(), seen)
    same(seen if stored else seen[:4096], data if stored else data[:4096])


def open_all(paths):
    return [os.open(path, os.O_RDWR) for path in paths]


def test_the_daemon_stops_with_more_notices_than_its_socket_holds(server, mount, apps):
    names = [str(number) for number in range(1800)]
    for name in names:
        (server.dir / name).touch()
    mnt = mount()
    for half in names[::2], names[1::2]:
        apps().call(open_all, [mnt / name for name in half])
    os.kill(mnt.pid, signal.SIGTERM)
    mnt.wait()


def test_an_unmount_behind_a_stalled_notice_ends(server, relay, mount):
    (server.dir / "f").write_bytes(noise(MIB))
    (server.dir / "other").touch()
    mnt, second = mount("actimeo=1,timeo=40", via=relay), mount()
    (mnt / "other").stat()
    with opened(mnt / "f", os.O_RDONLY) as fd:
        relay.fault("read", "drop_reply")
        os.posix_fadvise(fd, 0, 4096, os.POSIX_FADV_WILLNEED)
        wait_until(lambda: relay.faulted("read"))
        os.truncate(second / "f", MIB - 1)
        time.sleep(1.5)
    with aborted_afterwards(mnt):
        unmounting = subprocess.Popen(["umount", "--no-canonicalize", mnt])
        os.truncate(second / "f", MIB - 2)
        assert unmounting.wait(15) == 0
