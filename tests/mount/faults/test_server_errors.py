"""Honest replies that are not what the client hoped for."""
import errno
import os

import pytest

from harness import replies
from harness.relay import ALWAYS
from harness.tools import KIB, MIB, fails_with, noise, opened, run, same, wait_until

DATA = noise(100 * KIB)
ERRORS = {
    errno.ENOSPC: replies.NOSPC,
    errno.EDQUOT: replies.DQUOT,
    errno.EFBIG: replies.FBIG,
    errno.EIO: replies.IO,
}


@pytest.mark.since_v3
def test_jukebox_is_retried(server, relay, mount):
    mnt = mount("wsize=8k,rsize=8k", via=relay)
    procedures = ["lookup", "create", "write", "commit", "read"]
    for procedure in procedures:
        relay.fault(procedure, "answer", data=replies.failure(replies.JUKEBOX))
    (mnt / "f").write_bytes(DATA)
    same((server.dir / "f").read_bytes(), DATA)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), DATA)
    assert [call.procedure for call in relay.faulted()] == procedures


@pytest.mark.since_v3
@pytest.mark.parametrize("pagecache", ["on", "off"])
def test_short_reads_and_writes_are_continued(server, relay, mount, pagecache):
    mnt = mount(f"wsize=8k,rsize=8k,pagecache={pagecache}", via=relay)
    for procedure in "write", "read":
        relay.fault(procedure, "shorten", 1, times=3)
        relay.fault(procedure, "shorten", 3001, times=ALWAYS)
    (mnt / "f").write_bytes(DATA)
    same((server.dir / "f").read_bytes(), DATA)
    mnt.drop_caches()
    with opened(mnt / "f", os.O_RDONLY) as fd:
        same(os.read(fd, MIB), DATA)
    stats = mnt.stats()
    assert stats["rpc.write.short.reply"] and stats["rpc.read.short.reply"]


def test_overlapping_writes_do_not_overtake_each_other(server, relay, mount):
    mnt = mount("wsize=4k,wcluster=off", via=relay)
    relay.fault("write", "hold_call", 100)
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.pwrite(fd, b"old old", 0)
        wait_until(relay.faulted)
        os.pwrite(fd, b"new", 4)
    assert (server.dir / "f").read_bytes() == b"old new"
    assert {call.in_flight for call in relay.calls("write")} == {1}


@pytest.mark.parametrize("change", ["write", "truncate"])
def test_a_late_read_reply_does_not_undo_a_change(server, relay, mount, change):
    (server.dir / "f").write_bytes(DATA)
    mnt = mount("rsize=8k,readahead=1M,pagecache=off", via=relay)
    relay.fault("read", "hold_reply", 200, skip=1, times=12)
    with opened(mnt / "f", os.O_RDWR) as fd:
        os.read(fd, 8192)
        wait_until(relay.faulted)
        if change == "write":
            os.pwrite(fd, b"new", 9000)
            os.fsync(fd)
            expected = DATA[:9000] + b"new" + DATA[9003:]
        else:
            os.ftruncate(fd, 9000)
            os.ftruncate(fd, len(DATA))
            expected = DATA[:9000].ljust(len(DATA), b"\0")
        wait_until(lambda: mnt.stats()["server.in_flight"] == 0)
        same(os.pread(fd, MIB, 0), expected)


def test_late_attributes_do_not_shrink_a_file(relay, mount):
    mnt = mount("wsize=4k,pagecache=off,actimeo=3600", via=relay)
    relay.fault("write", "hold_reply", 100)
    with opened(mnt / "f", os.O_RDWR | os.O_CREAT) as fd:
        os.write(fd, DATA)
        os.fsync(fd)
        assert os.fstat(fd).st_size == len(DATA)
        same(os.pread(fd, MIB, 0), DATA)


def test_a_stale_handle_is_looked_up_again(server, mount):
    one, two = mount(), mount("actimeo=3600")
    (one / "d").mkdir()
    (one / "d/f").write_text("first")
    assert (two / "d/f").read_text() == "first"
    (one / "d/f").unlink()
    (one / "d").rmdir()
    (one / "d").mkdir()
    (one / "d/f").write_text("second")
    assert (two / "d/f").read_text() == "second"


@pytest.mark.before_v4
def test_writing_to_a_file_that_another_client_removed(mount):
    one, two = mount(), mount("dirty_age=1h")
    fd = os.open(two / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"orphan")
    (one / "f").unlink()
    with fails_with(errno.ESTALE):
        os.close(fd)


@pytest.mark.parametrize("at", ["write", "fsync", "close"])
@pytest.mark.parametrize("code", ERRORS, ids=errno.errorcode.get)
def test_a_background_error_reaches_the_application(server, relay, mount, code, at):
    mnt = mount("wsize=4k", via=relay)
    relay.fault("write", "answer", data=replies.failure(ERRORS[code]))
    fd = os.open(mnt / "f", os.O_WRONLY | os.O_CREAT)
    os.write(fd, bytes(4096))
    wait_until(lambda: mnt.stats()["cache.lost_bytes"] == 4096)
    if at == "write":
        with fails_with(code):
            os.write(fd, b"more")
    if at == "fsync":
        with fails_with(code):
            os.fsync(fd)
        os.close(fd)
    else:
        with fails_with(code):
            os.close(fd)
    assert (mnt / "f").read_bytes() == b""
    (mnt / "f").write_bytes(DATA)
    same((server.dir / "f").read_bytes(), DATA)


@pytest.mark.since_v3
def test_a_failed_commit_reaches_the_application(relay, mount):
    mnt = mount("wsize=4k", via=relay)
    relay.fault("commit", "answer", data=replies.failure(replies.DQUOT), times=ALWAYS)
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, DATA)
        with fails_with(errno.EDQUOT):
            os.fsync(fd)


def test_another_handles_close_does_not_swallow_an_error(relay, mount):
    mnt = mount("dirty_age=1h", via=relay)
    relay.fault("write", "answer", data=replies.failure(replies.NOSPC))
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"doomed")
        with fails_with(errno.ENOSPC):
            os.close(os.dup(fd))
        (mnt / "f").read_bytes()
        with fails_with(errno.ENOSPC):
            os.fsync(fd)


@pytest.mark.own_server
def test_a_disk_that_really_fills(server, mnt):
    free = os.statvfs(server.dir)
    run("fallocate", "-l", free.f_bavail * free.f_frsize - 2 * MIB, server.disk.path / "ballast")
    with fails_with(errno.ENOSPC):
        (mnt / "f").write_bytes(noise(8 * MIB))
    (server.disk.path / "ballast").unlink()
    (mnt / "f").write_bytes(noise(8 * MIB))
    same((server.dir / "f").read_bytes(), noise(8 * MIB))


@pytest.mark.parametrize("pagecache", ["on", "off"])
def test_a_read_error_spoils_only_its_own_read(server, relay, mount, pagecache):
    (server.dir / "f").write_bytes(DATA)
    mnt = mount(f"rsize=8k,pagecache={pagecache}", via=relay)
    relay.fault("read", "answer", data=replies.failure(replies.IO), skip=2, times=ALWAYS)
    with fails_with(errno.EIO):
        (mnt / "f").read_bytes()
    wait_until(lambda: mnt.stats()["server.in_flight"] == 0)
    relay.command("heal")
    same((mnt / "f").read_bytes(), DATA)
