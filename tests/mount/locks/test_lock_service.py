"""Lock services that come late, are too old, or are not nfs-ganesha's."""
import errno
import os
import struct
import time
from fcntl import F_UNLCK, F_WRLCK
from pathlib import Path

import pytest
from harness.locker import is_free, lock
from harness.tools import fails_with, wait_until

pytestmark = [pytest.mark.v3, pytest.mark.own_server]
once = pytest.mark.once


def test_the_first_lock_waits_for_a_service_that_is_starting(lockd, mount, locker):
    mnt = mount()
    first, second = locker(mnt / "file"), locker(mount() / "file")
    first.begin(lock, "posix", F_WRLCK)
    time.sleep(1)
    lockd("register")
    first.result()
    assert not second(is_free)
    assert "no lock service" not in mnt.log()


def test_a_later_lock_asks_for_the_service_again(lockd, mount, locker):
    mnt = mount()
    first, second = locker(mnt / "file"), locker(mount() / "file")
    assert first(is_free)
    assert mnt.settings()["lock"] == "local"
    lockd("register")
    second(lock, "posix", F_WRLCK)
    wait_until(lambda: not first(is_free), 10)
    assert mnt.settings()["lock"] == "server"


def lock_often(fd, times):
    return all(is_free(fd) for _ in range(times))


@once
def test_without_a_service_few_locks_ask_for_it(mount, locker):
    mnt = mount()
    assert locker(mnt / "file")(lock_often, 2000)
    assert mnt.stats()["rpc.null.errors"] < 200
    assert mnt.log().count("no lock service") == 1


def test_local_locks_move_to_a_service_that_appears(server, mount, locker):
    mnt = mount()
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    server.reconfigure(locks=True, grace=2)
    wait_until(lambda: mnt.settings()["lock"] == "server", 15)
    assert holder(os.pwrite, b"mine", 0) == 4
    holder(os.fsync)
    assert not locker(mount() / "file")(is_free)


@once
def test_of_two_local_holders_one_is_told_when_the_service_appears(lockd, mount, locker):
    mounts = mount(), mount()
    holders = [locker(each / "file") for each in mounts]
    for holder in holders:
        holder.begin(lock, "posix", F_WRLCK)
    for holder in holders:
        holder.result()
    lockd("register")
    wait_until(lambda: any("lost the lock" in each.log() for each in mounts), 10)
    loser, winner = holders if "lost the lock" in mounts[0].log() else reversed(holders)
    with fails_with(errno.EIO):
        loser(os.pwrite, b"data", 0)
    winner(os.pwrite, b"data", 0)
    winner(os.fsync)


def test_a_service_without_version_4_counts_as_none(lockd, mount, locker):
    lockd("register", ["tcp", "udp"], [1, 3])
    mnt = mount()
    locker(mnt / "file")(lock, "posix", F_WRLCK)
    assert mnt.settings()["lock"] == "local"
    assert mnt.log().count("no lock service") == 1


@once
def test_a_stale_handle_gives_estale(lockd, mount, locker):
    lockd("register")
    lockd("set", "stale", True)
    with fails_with(errno.ESTALE):
        locker(mount() / "file")(lock, "posix", F_WRLCK)


@once
def test_our_locks_do_not_look_like_a_reboot_of_this_machine(lockd, mount, locker):
    lockd("register")
    kernels = Path("/proc/sys/fs/nfs/nsm_local_state")
    state = kernels.exists() and int(kernels.read_text()) or 7
    lockd("hold_for_kernel", state)
    holders = [locker(mount() / name) for name in "ab"]
    for holder in holders:
        holder(lock, "posix", F_WRLCK)
    assert len(lockd("locks")) == 3
    assert lockd("states") == [state]


@once
def test_the_state_is_that_of_this_machines_status_monitor(lockd, mount, locker):
    lockd("register")
    holder = locker(mount() / "file")
    kernels = Path("/proc/sys/fs/nfs/nsm_local_state")
    # Both are in the test's own mount namespace.
    state, mark = Path("/var/lib/nfs/state"), Path("/run/sm-notify.pid")
    state.write_bytes(struct.pack("i", 9))
    mark.touch()
    try:
        holder(lock, "posix", F_WRLCK)
    finally:
        state.unlink()
        mark.unlink()
    holder(lock, "posix", F_UNLCK)
    assert lockd("states") == [kernels.exists() and int(kernels.read_text()) or 9]
