"""Operations that overlap in time, or whose replies come late, give what some order would."""
import errno
import os
import subprocess
import threading
import time

import pytest
from harness.mount import is_mounted
from harness.tools import background, fails_with, opened, run, same, wait_until
from harness.users import ALICE, BOB


def test_a_file_that_keeps_being_replaced_can_always_be_read(mnt, server):
    def publish(version):
        (mnt / "next").write_bytes(b"%06d" % version * 100)
        os.rename(mnt / "next", mnt / "current")

    def read_until_done():
        seen = set()
        while not done.is_set():
            assert os.stat(mnt / "current").st_size == 600
            content = (mnt / "current").read_bytes()
            assert content == content[:6] * 100
            seen.add(content)
        return seen

    done = threading.Event()
    publish(0)
    readers = [background(read_until_done) for _ in range(2)]
    try:
        for version in range(1, 400):
            publish(version)
    finally:
        done.set()
    assert all(len(reader.result()) > 1 for reader in readers)
    wait_until(lambda: os.listdir(server.dir) == ["current"])


def test_an_open_against_an_unlink_gives_the_file_or_enoent(mnt):
    def read_until_done():
        while not done.is_set():
            try:
                assert (mnt / "dir/file").read_bytes() in (b"", b"whole")
            except FileNotFoundError:
                pass

    done = threading.Event()
    (mnt / "dir").mkdir()
    reader = background(read_until_done)
    try:
        for _ in range(400):
            (mnt / "dir/file").write_bytes(b"whole")
            (mnt / "dir/file").unlink()
    finally:
        done.set()
    reader.result()
    (mnt / "dir").rmdir()


@pytest.mark.once
def test_stopping_a_detached_daemon_leaves_the_next_mount_alone(mnt):
    with opened(mnt / "file", os.O_RDONLY | os.O_CREAT) as fd:
        keeper = subprocess.Popen(["sleep", "60"], stdin=fd)
    try:
        mnt.detach(mnt.path)
        run("mount", "-t", "tmpfs", "next", mnt.path)
        mnt.process.terminate()
        mnt.wait()
        assert is_mounted(mnt.path)
    finally:
        keeper.kill()
        keeper.wait()


def become(user):
    os.setgroups(user.groups)
    os.setgid(user.gid)
    os.setuid(user.uid)


@pytest.mark.once
def test_create_of_anothers_empty_file_is_checked(mount, app):
    m, other = mount("allow_other,actimeo=60"), mount("allow_other")
    (m / "d").mkdir()
    (m / "d").chmod(0o777)
    app.call(become, BOB)
    assert not app.call(os.path.exists, m / "d/f")
    ALICE.do((other / "d/f").touch, 0o600)
    with fails_with(errno.EACCES):
        app.open(m / "d/f", os.O_RDWR | os.O_CREAT, 0o600)


@pytest.mark.once
def test_a_late_enoent_is_not_cached_as_current(server, relay, mount, app):
    (server.dir / "d").mkdir()
    mnt, other = mount("actimeo=1", via=relay), mount()
    with opened(mnt / "d", os.O_RDONLY) as directory:
        relay.fault("lookup", "hold_reply", 2500)
        app.begin(os.path.exists, mnt / "d/x")
        wait_until(lambda: any(call.status for call in relay.faulted("lookup")))
        (other / "d/x").touch()
        while not app.done(0.1):
            os.fstat(directory)
    assert app.result() is False
    # Lookups of other names keep the directory's attributes from expiring.
    wait_until(lambda: (mnt / f"d/{time.monotonic()}").exists() or (mnt / "d/x").exists(), 10)


@pytest.mark.once
def test_truncate_while_an_emptied_commit_is_in_flight(server, relay, mount, app):
    mnt = mount("dirty_age=100ms", via=relay)
    relay.fault("commit", "hold_reply", 2000)
    fd = app.create(mnt / "f", b"a" * 1000)
    wait_until(lambda: relay.faulted("commit"))
    app.pwrite(fd, b"b" * 1000, 0)
    app.begin(os.close, fd)
    wait_until(lambda: (server.dir / "f").read_bytes()[:1] == b"b")
    time.sleep(0.3)
    with opened(mnt / "f", os.O_WRONLY | os.O_TRUNC | os.O_APPEND) as fd:
        os.write(fd, b"new")
    app.result()
    same((server.dir / "f").read_bytes(), b"new")
