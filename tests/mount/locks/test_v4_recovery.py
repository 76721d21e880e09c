"""What an NFSv4 server puts off, forgets or revokes."""
import errno
import fcntl
import os
import signal
import time
from fcntl import F_RDLCK, F_UNLCK, F_WRLCK

import pytest

from harness.locker import flock_struct, is_free, lock
from harness.relay import ALWAYS
from harness.replies import V4, words
from harness.tools import KIB, background, fails_with, noise, opened, same, wait_until

pytestmark = [pytest.mark.v4, pytest.mark.own_server]
DATA = noise(64 * KIB)
SOFT = "soft,timeo=3,retrans=0"
ADMIN_REVOKED_FLAG, RECLAIM_NEEDED_FLAG = 0x20, 0x100
SHORT_LEASE = ["-n", "Lease_Lifetime = 2;"]


def lock_range(fd, kind, start, length):
    fcntl.fcntl(fd, fcntl.F_SETLK, flock_struct(kind, start, length))


def range_is_free(fd, kind, start, length):
    answer = fcntl.fcntl(fd, fcntl.F_GETLK, flock_struct(kind, start, length))
    return answer[:2] == flock_struct(F_UNLCK)[:2]


def store(fd, data):
    os.pwrite(fd, data, 0)
    os.fsync(fd)


def assert_told(holder, mnt):
    wait_until(lambda: "lost the lock" in mnt.log())
    with fails_with(errno.EIO):
        holder(store, b"stale")


def assert_kept(holder, rival, mnt):
    holder(store, b"data")
    assert not rival(is_free) and "lost the lock" not in mnt.log()


@pytest.mark.parametrize("status", [V4.DELAY, V4.GRACE])
def test_calls_that_are_put_off_come_again(server, relay, mount, locker, status):
    mnt = mount("wsize=8k", via=relay)
    procedures = {"create", "write", "commit", "close", "open", "lock", "read", "unlock", "rename"}
    for procedure in procedures:
        relay.fault(procedure, "fail", status)
    (mnt / "f").write_bytes(DATA)
    (mnt / "f").rename(mnt / "g")
    wait_until(lambda: 0 in [call.status for call in relay.calls("close")[1:]])
    with opened(mnt / "g", os.O_RDWR) as fd:
        lock(fd, "posix", F_WRLCK)
        same(os.read(fd, len(DATA)), DATA)
        lock(fd, "posix", F_UNLCK)
    assert {call.procedure for call in relay.faulted()} == procedures
    assert locker(mount() / "g")(is_free)


@pytest.mark.parametrize(
    "status", [V4.BADSESSION, V4.DEADSESSION, V4.SEQ_MISORDERED, V4.BADSLOT, V4.DELAY]
)
def test_a_lost_session_costs_no_lock_and_no_byte(server, relay, mount, locker, status):
    mnt = mount("wsize=4k", via=relay)
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    relay.fault("write", "answer", data=V4.refused_sequence(status), skip=3)
    holder(store, DATA)
    same((server.dir / "file").read_bytes(), DATA)
    assert mnt.stats()["server.sessions"] == (1 if status == V4.DELAY else 2)
    assert_kept(holder, locker(mount() / "file"), mnt)


@pytest.mark.parametrize("grace", [0, 2])
def test_unstable_data_is_sent_again_after_a_crash(server, mount, app, grace):
    server.reconfigure(grace=grace)
    mnt = mount("wsize=4k,dirty_age=1h")
    fd = app.create(mnt / "f", DATA)
    wait_until(lambda: mnt.stats()["cache.unstable_bytes"] == len(DATA))
    server.crash()
    server.start()
    app.fsync(fd)
    same((server.dir / "f").read_bytes(), DATA)
    assert mnt.stats()["cache.rewritten_bytes"] == len(DATA)
    app.close(fd)


def write_across_a_restart(path):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o444)
    os.write(fd, DATA)
    return fd


def test_a_file_that_cannot_be_opened_again_can_still_be_written(server, mount, app):
    mnt = mount("allow_other,dirty_age=1h")
    mnt.path.chmod(0o777)
    app.setuid(1234)
    fd = app.call(write_across_a_restart, mnt / "f")
    server.restart()
    app.close(fd)
    same((server.dir / "f").read_bytes(), DATA)


def test_every_range_is_reclaimed_as_it_was(server, mount, locker):
    server.reconfigure(grace=2)
    mnt = mount()
    first, second = locker(mnt / "file"), locker(mnt / "file")
    first(lock_range, F_WRLCK, 0, 100)
    first(lock_range, F_UNLCK, 40, 20)
    second(lock_range, F_RDLCK, 200, 0)
    server.restart()
    rival = locker(mount() / "file")
    free = [rival(range_is_free, F_WRLCK, at, 1) for at in (39, 40, 59, 60, 100, 2**40)]
    assert free == [False, True, True, False, True, False]
    assert rival(range_is_free, F_RDLCK, 200, 1)
    assert_kept(first, rival, mnt)


def test_a_second_restart_may_interrupt_the_reclaims(server, relay, mount, locker):
    server.reconfigure(grace=3)
    mnt = mount(via=relay)
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    relay.fault("lock", "drop_call")
    server.restart()
    wait_until(relay.faulted)
    server.restart()
    assert_kept(holder, locker(mount() / "file"), mnt)


def test_a_refused_reclaim_loses_only_its_own_lock(server, relay, mount, locker):
    server.reconfigure(grace=2)
    mnt = mount(via=relay)
    holders = [locker(mnt / name) for name in "ab"]
    for holder in holders:
        holder(lock, "posix", F_WRLCK)
    relay.fault("lock", "fail", V4.NO_GRACE)
    server.restart()
    rivals = [locker(mount() / name) for name in "ab"]
    free = [rival(is_free) for rival in rivals]
    assert sorted(free) == [False, True]
    assert_told(holders[free.index(True)], mnt)
    holders[free.index(False)](store, b"data")


def test_a_write_in_flight_is_not_resent_under_a_lost_lock(server, relay, mount, locker):
    mnt = mount(via=relay)
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    relay.fault("write", "drop_call")
    holder.begin(store, b"stale")
    wait_until(relay.faulted)
    mnt.process.send_signal(signal.SIGSTOP)
    server.restart()
    locker(mount() / "file")(store, b"rival")
    mnt.process.send_signal(signal.SIGCONT)
    with fails_with(errno.EIO):
        holder.result()
    assert (server.dir / "file").read_bytes() == b"rival"


def test_an_expired_lease_loses_locks_and_nothing_else(server, mount, locker):
    server.reconfigure(flags=SHORT_LEASE)
    mnt = mount("dirty_age=1h")
    holder, writer, rival = locker(mnt / "file"), locker(mnt / "other"), locker(mount() / "file")
    holder(lock, "posix", F_WRLCK)
    holder(os.pwrite, b"stale", 0)
    writer(os.pwrite, DATA, 0)
    mnt.process.send_signal(signal.SIGSTOP)
    rival(lock, "posix", F_WRLCK, True)
    rival(store, b"rival")
    mnt.process.send_signal(signal.SIGCONT)
    assert_told(holder, mnt)
    with fails_with(errno.EIO):
        holder(os.fsync)
    writer(os.fsync)
    assert (server.dir / "file").read_bytes() == b"rival"
    same((server.dir / "other").read_bytes(), DATA)


def test_a_connection_that_dies_silently_is_replaced_within_the_lease(server, relay, mount, locker):
    server.reconfigure(flags=["-n", "Lease_Lifetime = 5;"])
    mnt = mount(via=relay)
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    relay.command("silence")
    wait_until(lambda: mnt.stats()["server.connects"] == 2, 10)
    assert_kept(holder, locker(mount() / "file"), mnt)


def test_a_killed_daemons_locks_end_with_its_lease(server, mount, locker):
    server.reconfigure(flags=SHORT_LEASE)
    mnt = mount()
    holder, rival = locker(mnt / "file"), locker(mount() / "file")
    holder(lock, "posix", F_WRLCK)
    assert not rival(is_free)
    mnt.kill()
    mnt.wait(-signal.SIGKILL)
    rival(lock, "posix", F_WRLCK, True)


def revoke(relay, skip=0):
    """The answer to TEST_STATEID: its number, its status and a count precede the verdict."""
    relay.fault("test_stateid", "patch", V4.SECOND_STEP_AT + 12, words(V4.ADMIN_REVOKED), skip)


@pytest.mark.parametrize("sign", ["flag", "error"])
def test_a_revoked_lock_gives_eio(server, relay, mount, locker, sign):
    mnt = mount(via=relay)
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    revoke(relay)
    if sign == "flag":
        relay.fault("fsstat", "patch", V4.FLAGS_AT, words(ADMIN_REVOKED_FLAG))
        os.statvfs(mnt)
    else:
        relay.fault("write", "fail", V4.ADMIN_REVOKED)
        with fails_with(errno.EIO):
            holder(store, b"stale")
    assert_told(holder, mnt)
    assert (server.dir / "file").read_bytes() == b""
    wait_until(lambda: relay.calls("free_stateid"))
    locker(mnt / "file")(store, b"fine")


@pytest.mark.parametrize("status", [V4.ADMIN_REVOKED, V4.EXPIRED, V4.BAD_STATEID])
def test_a_revoked_open_is_made_again(server, relay, mount, status):
    mnt = mount(via=relay)
    revoke(relay)
    relay.fault("write", "fail", status)
    (mnt / "f").write_bytes(DATA)
    same((server.dir / "f").read_bytes(), DATA)
    assert [call.status for call in relay.calls("open")] == [0]


@pytest.mark.parametrize("status", [V4.OLD_STATEID, V4.STALE_STATEID, V4.STALE_CLIENTID])
def test_a_false_alarm_loses_nothing(relay, mount, locker, status):
    mnt = mount(via=relay)
    holder = locker(mnt / "file")
    holder(lock, "posix", F_WRLCK)
    relay.fault("write", "fail", status, times=2)
    assert_kept(holder, locker(mount() / "file"), mnt)
    assert len(relay.faulted()) == 2


def test_a_server_that_refuses_every_stateid_gives_eio(relay, mount):
    mnt = mount(via=relay)
    relay.fault("write", "fail", V4.BAD_STATEID, times=ALWAYS)
    with fails_with(errno.EIO):
        (mnt / "f").write_bytes(DATA)


def test_a_flag_that_stays_set_does_not_stop_the_work(server, relay, mount):
    mnt = mount("wsize=4k", via=relay)
    relay.fault("any", "patch", V4.FLAGS_AT, words(ADMIN_REVOKED_FLAG), times=ALWAYS)
    (mnt / "f").write_bytes(DATA)
    relay.command("heal")
    same((server.dir / "f").read_bytes(), DATA)
    assert len(relay.calls("test_stateid")) <= 1


def test_a_call_for_reclaims_is_followed(server, relay, mount, app):
    mnt = mount(via=relay)
    fd = app.create(mnt / "f")
    relay.fault("fsstat", "patch", V4.FLAGS_AT, words(RECLAIM_NEEDED_FLAG))
    os.statvfs(mnt)
    app.write(fd, b"data")
    app.close(fd)
    assert len(relay.calls("reclaim_complete")) == 2
    assert (server.dir / "f").read_bytes() == b"data"


def test_a_soft_mount_waits_out_a_grace_period(server, relay, mount, app):
    mnt = mount(SOFT, via=relay)
    fd = app.create(mnt / "f")
    relay.fault("open", "fail", V4.GRACE, times=5)
    server.restart()
    app.write(fd, b"data")
    app.close(fd)
    assert (server.dir / "f").read_bytes() == b"data"


def test_a_soft_mount_fails_when_it_gets_no_session(server, relay, mount):
    mnt = mount(SOFT, via=relay)
    relay.fault("create_session", "fail", errno.ENOSPC, times=ALWAYS)
    server.restart()
    with fails_with(errno.EIO):
        (mnt / "d").mkdir()
    wait_until(lambda: "refuses a new session" in mnt.log())
    relay.command("heal")
    wait_until(lambda: mnt.stats()["rpc.session.errors"] and mnt.stats()["server.sessions"] == 2)
    wait_until(lambda: len(relay.calls("reclaim_complete")) == 2)
    (mnt / "d").mkdir()


def test_a_lock_that_times_out_is_undone_and_spares_the_older(relay, mount, locker):
    mnt = mount(SOFT, via=relay)
    holder, rival = locker(mnt / "file"), locker(mount() / "file")
    holder(lock_range, F_RDLCK, 10, 10)
    relay.fault("lock", "drop_reply", times=ALWAYS)
    with fails_with(errno.EIO):
        holder(lock_range, F_WRLCK, 0, 100)
    assert not rival(range_is_free, F_RDLCK, 0, 1)
    relay.command("heal")
    wait_until(lambda: rival(range_is_free, F_RDLCK, 0, 0))
    assert [rival(range_is_free, F_WRLCK, at, 1) for at in (9, 10, 19, 20)] == [1, 0, 0, 1]
    assert "lost the lock" not in mnt.log()


def test_an_unlock_that_times_out_is_finished(relay, mount, locker):
    holder, rival = locker(mount(SOFT, via=relay) / "file"), locker(mount() / "file")
    holder(lock, "posix", F_WRLCK)
    relay.fault("unlock", "drop_call", times=ALWAYS)
    with fails_with(errno.EIO):
        holder(lock, "posix", F_UNLCK)
    holder.kill()
    time.sleep(0.5)
    assert not rival(is_free)
    relay.command("heal")
    wait_until(lambda: rival(is_free))


def test_a_call_in_flight_at_a_restart_gives_no_false_error(server, relay, mount):
    mnt = mount(via=relay)
    steps = [
        ("mkdir", os.mkdir, mnt / "d"),
        ("create", lambda path: open(path, "x").close(), mnt / "f"),
        ("rename", os.rename, mnt / "f", mnt / "g"),
        ("remove", os.unlink, mnt / "g"),
    ]
    for procedure, *work in steps:
        relay.fault(procedure, "drop_reply")
        call = background(*work)
        wait_until(lambda: [c for c in relay.faulted(procedure) if c.status == 0])
        server.restart()
        call.result()
    assert os.listdir(server.dir) == ["d"]
