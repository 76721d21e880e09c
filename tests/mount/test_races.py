"""Processes of one mount that get in each other's way see what they would on a local disk."""
import os
import threading

from harness.tools import background, wait_until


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
