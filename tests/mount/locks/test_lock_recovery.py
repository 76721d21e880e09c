"""Locks across lost connections, restarts and timeouts."""
import errno
import fcntl
import os
import signal
import time
from fcntl import F_RDLCK, F_UNLCK, F_WRLCK

import pytest
from harness.locker import flock_struct, is_free, lock
from harness.tools import fails_with, wait_until

pytestmark = [pytest.mark.v3, pytest.mark.own_server]
once = pytest.mark.once
each_kind = pytest.mark.parametrize("kind", [F_WRLCK, F_RDLCK], ids=["exclusive", "shared"])

SOFT = "soft,timeo=5,retrans=1"


def lock_range(fd, kind, start, length):
    fcntl.fcntl(fd, fcntl.F_SETLK, flock_struct(kind, start, length))


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


def assert_kept(holder, mnt):
    """A lock call on any file waits for the end of a recovery."""
    with open(mnt / "other", "w") as other:
        assert is_free(other.fileno())
    holder(os.pwrite, b"data", 0)
    holder(os.fsync)
    assert "lost the lock" not in mnt.log()


def assert_told(holder, mnt):
    wait_until(lambda: "lost the lock" in mnt.log(), 10)
    with fails_with(errno.EIO):
        holder(os.pwrite, b"data", 0)


def cut_and_reconnect(mnt, *cuts):
    before = mnt.stats()["server.connects"]
    for cut in cuts:
        cut("cut")
    os.statvfs(mnt)
    wait_until(lambda: mnt.stats()["server.connects"] >= before + len(cuts))


@once
def test_a_lock_shared_with_another_mount_survives_a_reset(locking, relay, mount, locker):
    cut = mount(via=relay)
    holders = locker(mount() / "file"), locker(cut / "file")
    for holder in holders:
        holder(lock, "posix", F_RDLCK)
    cut_and_reconnect(cut, relay.command)
    assert_kept(holders[1], cut)
    holders[0](lock, "posix", F_UNLCK)
    assert not holders[0](is_free)


@pytest.mark.parametrize("hides_holders", [False, True])
def test_a_shared_lock_survives_a_reset_of_the_lock_connection(lockd, mount, locker, hides_holders):
    lockd("register")
    lockd("set", "refuses_late_reclaims", True)
    lockd("set", "hides_holders", hides_holders)
    mounts = mount(), mount()
    holders = [locker(each / "file") for each in mounts]
    for holder in holders:
        holder(lock, "posix", F_RDLCK)
    cut_and_reconnect(mounts[1], lockd)
    for holder, mnt in zip(holders, mounts):
        assert_kept(holder, mnt)
    assert len(lockd("locks")) == 2


@once
def test_a_shared_lock_survives_a_reset_of_both_connections(lockd, relay, mount, locker):
    lockd("register")
    lockd("set", "refuses_late_reclaims", True)
    cut = mount(via=relay)
    holders = locker(mount() / "file"), locker(cut / "file")
    for holder in holders:
        holder(lock, "posix", F_RDLCK)
    cut_and_reconnect(cut, lockd, relay.command)
    assert_kept(holders[1], cut)


def test_another_clients_shared_lock_does_not_hide_a_restart(server, locking, mount, locker):
    mnt = mount()
    holder = locker(mnt / "file")
    holder(lock, "posix", F_RDLCK)
    freeze(mnt.process)
    server.restart()
    locker(mount() / "file")(lock, "posix", F_RDLCK)
    mnt.process.send_signal(signal.SIGCONT)
    assert_told(holder, mnt)


def test_an_upgrade_sent_to_a_restarted_server_does_not_hide_it(server, locking, mount, locker):
    mnt = mount()
    holder = locker(mnt / "file")
    holder(lock, "posix", F_RDLCK)
    freeze(server.process)
    holder.begin(lock, "posix", F_WRLCK)
    assert not holder.pipe.poll(0.1)
    server.restart()
    holder.result()
    assert_told(holder, mnt)


@once
@each_kind
def test_a_reclaim_outside_a_grace_period_is_not_trusted(lockd, mount, locker, kind):
    lockd("register")
    mnt = mount()
    holder = locker(mnt / "file")
    holder(lock, "posix", kind)
    lockd("forget")
    lockd("cut")
    assert_told(holder, mnt)
    assert lockd("locks") == []


@once
def test_a_reclaim_that_misses_the_grace_period_is_not_trusted(lockd, mount, locker):
    lockd("register")
    mnt = mount()
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    lockd("set", "ends_grace_at_reclaim", True)
    lockd("forget", 60)
    lockd("cut")
    assert_told(holder, mnt)
    holder(lock, "posix", F_UNLCK)
    assert lockd("locks") == []


@each_kind
@pytest.mark.parametrize("grace", [0, 5])
def test_a_restart_that_breaks_no_connection_is_noticed(
    pytestconfig, lockd, mount, locker, kind, grace
):
    lockd("register", [pytestconfig.option.proto])
    mnt = mount()
    holder = locker(mnt / "file")
    holder(lock, "posix", kind)
    lockd("forget", grace)
    if grace:
        wait_until(lambda: lockd("locks"), 10)
        assert_kept(holder, mnt)
    else:
        assert_told(holder, mnt)


@once
@pytest.mark.parametrize("kind", [F_WRLCK, F_UNLCK], ids=["lock", "unlock"])
def test_a_call_that_times_out_leaves_no_lock(server, locking, mount, locker, kind):
    first, second = locker(mount(SOFT) / "file"), locker(mount() / "file")
    first(lock, "posix", F_WRLCK)
    if kind == F_WRLCK:
        first(lock, "posix", F_UNLCK)
    freeze(server.process)
    with fails_with(errno.EIO):
        first(lock, "posix", kind)
    time.sleep(2)
    server.process.send_signal(signal.SIGCONT)
    time.sleep(0.5)  # For what the server had already received.
    wait_until(lambda: second(is_free), 10)


def test_an_unlock_that_never_arrived_is_finished(lockd, mount, locker):
    lockd("register")
    holder = locker(mount(SOFT) / "file")
    holder(lock, "posix", F_WRLCK)
    lockd("drop", "calls")
    with fails_with(errno.EIO):
        holder(lock, "posix", F_UNLCK)
    holder.kill()
    lockd("drop", None)
    wait_until(lambda: not lockd("locks"), 10)


def test_undoing_a_lock_spares_those_from_before_and_after(lockd, mount, locker):
    lockd("register")
    mnt = mount(SOFT)
    holder = locker(mnt / "file")
    holder(lock_range, F_RDLCK, 10, 10)
    lockd("drop", "replies")
    with fails_with(errno.EIO):
        holder(lock_range, F_WRLCK, 0, 100)
    assert lockd("locks") == [[0, 100, True]]
    lockd("drop", None)
    holder(lock_range, F_WRLCK, 50, 10)
    expected = [[10, 20, False], [50, 60, True]]
    assert lockd("locks") == expected
    unlocks = mnt.stats()["rpc.unlock.calls"]
    wait_until(lambda: mnt.stats()["rpc.unlock.calls"] >= unlocks + 3, 10)  # The second pass.
    assert_kept(holder, mnt)
    assert lockd("locks") == expected


@once
def test_a_soft_mount_writes_nothing_under_a_lock_that_it_cannot_check(
    server, lockd, mount, locker
):
    lockd("register")
    mnt = mount(SOFT)
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    lockd("drop", "calls")
    wait_until(lambda: "(locks) not responding" in mnt.log())
    with fails_with(errno.EIO):
        holder(os.pwrite, b"data", 0)
        holder(os.fsync)
    assert (server.dir / "file").read_bytes() == b""
    lockd("drop", None)
    wait_until(lambda: "(locks) OK" in mnt.log())
    holder(os.pwrite, b"data", 0)
    holder(os.fsync)
    assert "lost the lock" not in mnt.log()


@once
def test_a_flock_granted_to_a_killed_caller_is_given_back(lockd, mount, locker):
    lockd("register")
    mnt = mount("timeo=5")
    with open(mnt / "file", "w") as inherited:
        assert is_free(inherited.fileno())
        caller = locker(mnt / "file")
        lockd("drop", "replies")
        caller.begin(lock_other, inherited.fileno())
        wait_until(lambda: lockd("locks"))
        caller.kill()
        lockd("drop", None)
        wait_until(lambda: not lockd("locks"), 10)


def lock_other(_, fd):
    lock(fd, "flock", F_WRLCK)


@once
@pytest.mark.parametrize("comes_back", [True, False])
def test_unmounting_gives_an_unfinished_unlock_a_short_while(lockd, mount, locker, comes_back):
    lockd("register")
    mnt = mount(SOFT)
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    lockd("drop", "calls")
    with fails_with(errno.EIO):
        holder(lock, "posix", F_UNLCK)
    holder.kill()
    mnt.detach(mnt.path)
    if comes_back:
        lockd("drop", None)
    mnt.wait()
    assert bool(lockd("locks")) != comes_back
