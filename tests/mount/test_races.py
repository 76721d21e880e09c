"""Processes of one mount that get in each other's way see what they would on a local disk."""
import os
import subprocess
import threading

import pytest
from harness.mount import is_mounted
from harness.tools import background, opened, run, wait_until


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
