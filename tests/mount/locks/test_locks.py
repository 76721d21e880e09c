"""Locks between two mounts, and between ours and the kernel's client."""
import errno
import fcntl
import mmap
import os
import signal
import sqlite3
import struct
from fcntl import F_RDLCK, F_UNLCK, F_WRLCK

import pytest
from harness.locker import FLOCK, flock_struct, is_free, lock
from harness.tools import fails_with, run, wait_until

pytestmark = pytest.mark.since_v3
each_style = pytest.mark.parametrize("style", ["flock", "posix", "ofd"])
once = pytest.mark.once
own_server = pytest.mark.own_server

GRACE = 3


@pytest.fixture
def pair(locking, mount, locker):
    """Two processes with the same file open, each through a mount of its own."""
    return locker(mount() / "file"), locker(mount() / "file")


def restart_with_grace(server):
    server.flags = ["-4" if server.version == 4 else "-l", "-g", str(GRACE)]
    server.restart()


@each_style
def test_a_lock_excludes_another_mount(pair, style):
    first, second = pair
    first(lock, style, F_WRLCK)
    assert not second(is_free, style, F_RDLCK)
    first(lock, style, F_RDLCK)
    assert second(is_free, style, F_RDLCK)
    assert not second(is_free, style, F_WRLCK)
    first(lock, style, F_UNLCK)
    assert second(is_free, style)


def lock_range(fd, kind, start, length):
    fcntl.fcntl(fd, fcntl.F_SETLK, flock_struct(kind, start, length))


def holder_of(fd, start, length):
    answer = fcntl.fcntl(fd, fcntl.F_GETLK, flock_struct(F_WRLCK, start, length))
    kind, _, start, length, pid = struct.unpack(FLOCK, answer)
    return None if kind == F_UNLCK else (kind, start, length, pid)


@once
@own_server  # Linux 6.1's server names no holder of a shared lock, to its own client either.
def test_ranges_split_and_their_holders_are_named(locking, mount, locker):
    near, far = mount(), mount()
    holder, neighbour, stranger = locker(near / "f"), locker(near / "f"), locker(far / "f")
    holder(lock_range, F_WRLCK, 100, 100)
    holder(lock_range, F_UNLCK, 140, 20)
    holder(lock_range, F_RDLCK, 1 << 40, 0)
    assert neighbour(holder_of, 160, 1) == (F_WRLCK, 160, 40, holder.process.pid)
    assert stranger(holder_of, 0, 101) == (F_WRLCK, 100, 40, 0)
    assert stranger(holder_of, 1 << 50, 1) == (F_RDLCK, 1 << 40, 0, 0)
    assert stranger(holder_of, 140, 20) is None
    stranger(lock_range, F_WRLCK, 140, 20)


@once
@each_style
@pytest.mark.parametrize("end", ["close", "kill"])
def test_a_lock_goes_with_its_owner(pair, style, end):
    first, second = pair
    first(lock, style, F_WRLCK)
    second.begin(lock, style, F_WRLCK, True)
    assert not second.pipe.poll(0.2)
    first(os.close) if end == "close" else first.kill()
    second.result()


@once
def test_locks_go_when_the_daemon_is_stopped(locking, mount, locker):
    leaving = mount()
    first, second = locker(leaving / "file"), locker(mount() / "file")
    first(lock, "posix", F_WRLCK)
    leaving.process.terminate()
    leaving.wait()
    assert second(is_free)


def wait_under_an_alarm(fd):
    def ring(*_):
        raise InterruptedError(errno.EINTR, "alarm")

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    lock(fd, "posix", F_WRLCK, True)


@once
def test_a_wait_can_be_interrupted_or_killed_and_takes_nothing(pair):
    first, second = pair
    first(lock, "posix", F_WRLCK)
    with fails_with(errno.EINTR):
        second(wait_under_an_alarm)
    second.begin(lock, "posix", F_WRLCK, True)
    assert not second.pipe.poll(0.2)
    second.kill()
    first(lock, "posix", F_UNLCK)
    assert first(is_free)


mappings = {}


def mapped(fd):
    return mappings.get(fd) or mappings.setdefault(fd, mmap.mmap(fd, 4))


def store(fd, how, data):
    lock(fd, "posix", F_WRLCK, True)
    if how == "mmap":
        mapped(fd)[:] = data
    else:
        os.pwrite(fd, data, 0)
    lock(fd, "posix", F_UNLCK)


def load(fd, how):
    lock(fd, "posix", F_RDLCK, True)
    data = mapped(fd)[:] if how == "mmap" else os.pread(fd, 100, 0)
    lock(fd, "posix", F_UNLCK)
    return data


@pytest.mark.parametrize("how", ["write", "mmap"])
def test_a_lock_shows_a_same_size_overwrite(pair, how):
    first, second = pair
    first(store, "write", b"....")
    assert second(load, "write") == b"...."
    for turn in range(40):
        writer, reader = pair if turn % 2 else reversed(pair)
        writer(store, how, b"%04d" % turn)
        assert reader(load, how) == b"%04d" % turn


def count_in_file(fd, style, times):
    for _ in range(times):
        lock(fd, style, F_WRLCK, True)
        os.pwrite(fd, b"%08d" % (int(os.pread(fd, 8, 0) or 0) + 1), 0)
        lock(fd, style, F_UNLCK)


def count_in_database(fd, times):
    path = os.readlink(f"/proc/self/fd/{fd}")
    database = sqlite3.connect(path, timeout=600, isolation_level=None)
    for _ in range(times):
        database.execute("begin immediate")
        database.execute("create table if not exists counter as select 0 as value")
        (value,) = database.execute("select value from counter").fetchone()
        database.execute("update counter set value = ?", (value + 1,))
        database.execute("commit")
    database.close()


@once
@pytest.mark.time_limit(300)
@pytest.mark.parametrize("style", ["flock", "posix", "sqlite"])
def test_two_mounts_count_to_2000_across_a_restart(
    pytestconfig, server, locking, mount, locker, style
):
    mounts = mount(), mount()
    counters = [locker(each / "counter") for each in mounts]
    work = (count_in_database, 1000) if style == "sqlite" else (count_in_file, style, 1000)
    for counter in counters:
        counter.begin(*work)
    wait_until(lambda: sum(each.stats()["rpc.write.calls"] for each in mounts) > 300, 200)
    assert not all(counter.pipe.poll() for counter in counters)
    if pytestconfig.option.outside_server:
        run("knfsd", "restart")
    else:
        restart_with_grace(server)
    for counter in counters:
        counter.result()
    if style == "sqlite":
        assert run("sqlite3", server.dir / "counter", "select * from counter") == "2000\n"
    else:
        assert (server.dir / "counter").read_bytes() == b"00002000"


@own_server
def test_an_idle_holder_reclaims_its_lock(server, pair):
    first, second = pair
    first(lock, "flock", F_WRLCK)
    restart_with_grace(server)
    assert not second(is_free)  # This waits out the grace period.
    assert first(os.pwrite, b"mine", 0) == 4
    first(os.fsync)


@once
@pytest.mark.parametrize("kind", [F_WRLCK, F_RDLCK])
def test_a_lock_survives_a_lost_connection(locking, relay, mount, locker, kind):
    cut = mount(via=relay)
    first, second = locker(cut / "file"), locker(mount() / "file")
    first(lock, "posix", kind)
    if kind == F_RDLCK:
        locker(cut / "file")(lock, "posix", kind)
    connects = cut.stats()["server.connects"]
    relay.command("cut")
    os.statvfs(cut)
    assert cut.stats()["server.connects"] > connects
    assert first(os.pwrite, b"mine", 0) == 4
    first(os.fsync)
    assert not second(is_free)


@own_server
def test_a_lost_lock_gives_eio_until_it_is_released(server, locking, mount, locker):
    mnt = mount()
    holder, bystander = locker(mnt / "file"), locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    holder(os.pwrite, b"data", 0)
    holder(os.fsync)
    assert holder(os.pread, 4, 0) == b"data"
    mnt.process.send_signal(signal.SIGSTOP)
    server.restart()
    rival = locker(mount() / "file")
    rival(lock, "posix", F_WRLCK)
    mnt.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "/file: the server may have lost the lock" in mnt.log())
    for attempt in (os.pwrite, b"more", 0), (os.fsync,), (os.pread, 4, 0), (os.ftruncate, 0):
        with fails_with(errno.EIO):
            holder(*attempt)
    assert bystander(os.pread, 4, 0) == b"data"
    holder(lock, "posix", F_UNLCK)
    assert holder(os.pread, 4, 0) == b"data"
    assert not holder(is_free)


@once
@own_server
@pytest.mark.parametrize("kind", [F_WRLCK, F_RDLCK])
def test_a_restart_without_grace_is_never_silent(server, locking, mount, locker, kind):
    mnt = mount()
    holder = locker(mnt / "file")
    holder(lock, "flock", kind)
    server.restart()
    wait_until(lambda: "lost the lock" in mnt.log())
    with fails_with(errno.EIO):
        holder(os.pwrite, b"data", 0)
    assert locker(mount() / "file")(is_free)


@own_server
@pytest.mark.v3
def test_without_a_lock_service_locks_are_local_with_one_warning(mount, locker):
    mnt = mount()
    first, second = locker(mnt / "file"), locker(mnt / "file")
    assert mnt.settings()["lock"] == "auto"
    first(lock, "posix", F_WRLCK)
    assert not second(is_free)
    assert second(is_free, "flock")
    first(lock, "posix", F_UNLCK)
    assert second(is_free)
    assert mnt.settings()["lock"] == "local"
    assert mnt.log().count("no lock service") == 1


@once
@own_server
@pytest.mark.v3
def test_an_explicit_lock_option_never_falls_back(mount, locker):
    mnt = mount("lock")
    with fails_with(errno.ENOLCK):
        locker(mnt / "file")(lock, "posix", F_WRLCK)
    assert mnt.settings()["lock"] == "server"


@once
@pytest.mark.parametrize(
    "option, local",
    [
        ("nolock", {"flock", "posix"}),
        ("local_lock=all", {"flock", "posix"}),
        ("local_lock=flock", {"flock"}),
        ("local_lock=posix", {"posix"}),
        ("local_lock=none", set()),
    ],
)
def test_options_choose_which_locks_stay_local(locking, mount, locker, option, local):
    near = mount(option)
    holder, neighbour, stranger = locker(near / "f"), locker(near / "f"), locker(mount() / "f")
    for style in "flock", "posix":
        holder(lock, style, F_WRLCK)
        assert not neighbour(is_free, style)
        assert stranger(is_free, style) == (style in local)
        holder(lock, style, F_UNLCK)


@once
@own_server
def test_a_write_under_a_lost_lock_does_not_land(server, locking, mount, locker):
    mnt = mount("dirty_age=1h")
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    holder(os.pwrite, b"stale", 0)
    mnt.process.send_signal(signal.SIGSTOP)
    server.restart()
    locker(mount() / "file")(store, "write", b"rival")
    mnt.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "lost the lock" in mnt.log())
    with fails_with(errno.EIO):
        holder(os.fsync)
    assert (server.dir / "file").read_bytes() == b"rival"


def upgrade(fd):
    lock(fd, "flock", F_WRLCK, True)
    lock(fd, "flock", F_UNLCK)


@once
def test_two_holders_can_both_upgrade_a_flock(pair):
    for each in pair:
        each(lock, "flock", F_RDLCK)
    for each in pair:
        each.begin(upgrade)
    for each in pair:
        each.result()
    assert pair[0](is_free)


def wait_for_byte(fd, offset):
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX, 1, offset)
    finally:
        fcntl.lockf(fd, fcntl.LOCK_UN)


@once
def test_a_circle_of_local_waits_gives_edeadlk(locking, mount, locker):
    mnt = mount()
    first, second = locker(mnt / "file"), locker(mnt / "file")
    first(lock_range, F_WRLCK, 0, 1)
    second(lock_range, F_WRLCK, 1, 1)
    first.begin(wait_for_byte, 1)
    second.begin(wait_for_byte, 0)
    with fails_with(errno.EDEADLK):
        first.result()
        second.result()


@pytest.fixture
def kernel_client(pytestconfig, server, scratch):
    path = scratch / "kernel"
    path.mkdir()
    run("mount", "-t", "nfs", "-o", f"vers={pytestconfig.option.vers}", server.source, path)
    return path


@pytest.mark.kernel_client
@each_style
def test_our_locks_and_the_kernels_exclude_each_other(kernel_client, mount, locker, style):
    ours, kernels = locker(mount() / "file"), locker(kernel_client / "file")
    for holder, other in (ours, kernels), (kernels, ours):
        holder(lock, style, F_WRLCK)
        assert not other(is_free, style, F_RDLCK)
        holder(os.pwrite, b"%8d" % holder.process.pid, 0)
        holder(lock, style, F_UNLCK)
        assert other(load, "write") == b"%8d" % holder.process.pid


@pytest.mark.kernel_client
@pytest.mark.v4
def test_a_lock_is_reclaimed_from_the_kernels_server(kernel_client, mount, locker):
    mnt = mount()
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    holder(os.pwrite, b"before", 0)
    run("knfsd", "restart")
    holder(os.pwrite, b"after", 6)
    holder(os.fsync)
    witness = locker(kernel_client / "file")
    assert not witness(is_free)
    holder(lock, "posix", F_UNLCK)
    assert witness(is_free) and witness(os.pread, 20, 0) == b"beforeafter"
    assert mnt.stats()["server.sessions"] == 2 and "lost the lock" not in mnt.log()
