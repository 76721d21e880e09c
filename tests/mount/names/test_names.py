"""Directories, links and renames, checked on the server's side."""
import errno
import os
import socket
import stat

import pytest

from harness.tools import fails_with, noise, opened, same, wait_until


def names(directory):
    return sorted(os.listdir(directory))


def test_exclusive_creation(server, mnt):
    os.close(os.open(mnt / "f", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640))
    made = (server.dir / "f").stat()
    assert made.st_mode == stat.S_IFREG | 0o640
    # The server keeps an exclusive create's verifier in the times until the client sets them.
    assert abs(made.st_mtime - made.st_ctime) < 60 and abs(made.st_atime - made.st_ctime) < 60
    with fails_with(errno.EEXIST):
        os.open(mnt / "f", os.O_WRONLY | os.O_CREAT | os.O_EXCL)


def test_directories(server, mnt):
    (mnt / "a/b").mkdir(mode=0o750, parents=True)
    assert (server.dir / "a/b").stat().st_mode == stat.S_IFDIR | 0o750
    assert (mnt / "a").stat().st_nlink == (server.dir / "a").stat().st_nlink
    with fails_with(errno.ENOTEMPTY):
        (mnt / "a").rmdir()
    (mnt / "a/b").rmdir()
    (mnt / "a").rmdir()
    assert names(server.dir) == names(mnt) == []


def test_special_files(server, mnt):
    os.mkfifo(mnt / "fifo")
    os.mknod(mnt / "char", stat.S_IFCHR | 0o600, os.makedev(1, 3))
    os.mknod(mnt / "block", stat.S_IFBLK | 0o600, os.makedev(240, 7))
    os.mknod(mnt / "plain", stat.S_IFREG | 0o600)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(mnt / "socket"))
    expected = {
        "fifo": (stat.S_IFIFO, 0),
        "char": (stat.S_IFCHR, os.makedev(1, 3)),
        "block": (stat.S_IFBLK, os.makedev(240, 7)),
        "plain": (stat.S_IFREG, 0),
        "socket": (stat.S_IFSOCK, 0),
    }
    for root in server.dir, mnt.path:
        found = {path.name: path.lstat() for path in root.iterdir()}
        assert {name: (stat.S_IFMT(s.st_mode), s.st_rdev) for name, s in found.items()} == expected


@pytest.mark.parametrize("target", ["f", "/no/such/file", "x/" * 500])
def test_symbolic_links(server, mount, target):
    os.symlink(target, mount() / "link")
    assert os.readlink(server.dir / "link") == os.readlink(mount() / "link") == target


def test_hard_links_share_unsent_data(server, mnt):
    with opened(mnt / "one", os.O_WRONLY | os.O_CREAT) as fd:
        os.link(mnt / "one", mnt / "two")
        os.write(fd, b"shared")
        assert (mnt / "two").read_bytes() == b"shared"
    assert (mnt / "one").stat().st_nlink == 2
    assert (server.dir / "one").samefile(server.dir / "two")
    (mnt / "one").unlink()
    assert (mnt / "two").stat().st_nlink == 1


def test_renames(server, mnt):
    (mnt / "d").mkdir()
    (mnt / "d/old").write_bytes(b"old")
    with opened(mnt / "new", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"ne")
        os.rename(mnt / "new", mnt / "d/old")
        os.rename(mnt / "d", mnt / "e")
        os.write(fd, b"w")
    for root in server.dir, mnt.path:
        assert names(root) == ["e"]
        assert (root / "e/old").read_bytes() == b"new"
        wait_until(lambda: names(root / "e") == ["old"])


@pytest.mark.parametrize("removal", ["unlink", "rename"])
def test_an_open_file_outlives_its_name(server, mount, removal):
    mnt = mount("pagecache=off")
    data = noise(100_000)
    (mnt / "other").touch()
    with opened(mnt / "f", os.O_RDWR | os.O_CREAT) as fd:
        os.write(fd, data)
        if removal == "unlink":
            (mnt / "f").unlink()
            (mnt / "other").rename(mnt / "f")
        else:
            (mnt / "other").replace(mnt / "f")
        os.write(fd, b"more")
        os.fsync(fd)
        (hidden,) = server.dir.glob(".nfs*")
        same(hidden.read_bytes(), data + b"more")
        mnt.drop_caches()
        same(os.pread(fd, 200_000, 0), data + b"more")
        assert (mnt / "f").read_bytes() == b""
    wait_until(lambda: names(server.dir) == ["f"])


def test_a_directory_can_go_right_after_its_files_are_closed(server, mnt):
    for _ in range(100):
        (mnt / "d").mkdir()
        (mnt / "d/closed").write_bytes(b"x")
        (mnt / "d/closed").unlink()
        with opened(mnt / "d/open", os.O_RDWR | os.O_CREAT):
            (mnt / "d/open").unlink()
        (mnt / "d").rmdir()
    assert names(server.dir) == []


def test_odd_names(server, mnt):
    odd = ["a b", "new\nline", "\x1b[31m", "-", "naïve", "...", "x" * 255, os.fsdecode(b"\xff")]
    for name in odd:
        (mnt / name).touch()
    assert names(server.dir) == names(mnt) == sorted(odd)
    with fails_with(errno.ENAMETOOLONG):
        (mnt / ("x" * 256)).touch()


@pytest.mark.parametrize("options", ["", "nordirplus"])
def test_a_large_directory(server, mount, options):
    expected = sorted(f"{number}-{'x' * (number % 60)}" for number in range(5000))
    (server.dir / "d").mkdir()
    for name in expected:
        (server.dir / "d" / name).touch()
    mnt = mount(options)
    for _ in "cold", "warm":
        with os.scandir(mnt / "d") as entries:
            found = [(entry.name, entry.inode()) for entry in entries]
        assert sorted(name for name, _ in found) == expected
    assert all(inode == (server.dir / "d" / name).stat().st_ino for name, inode in found)


def test_removing_while_listing_misses_nothing(server, mnt):
    (server.dir / "d").mkdir()
    for number in range(1500):
        (server.dir / f"d/{number:040}").touch()
    with os.scandir(mnt / "d") as entries:
        for entry in entries:
            os.unlink(entry)
    assert names(server.dir / "d") == []


def test_a_listing_follows_our_own_changes(mnt):
    assert names(mnt) == []
    (mnt / "a").touch()
    assert names(mnt) == ["a"]
    (mnt / "a").rename(mnt / "b")
    assert names(mnt) == ["b"]
    (mnt / "b").unlink()
    assert names(mnt) == []


@pytest.mark.since_v3
def test_a_long_listing_needs_no_call_for_each_file(server, relay, mount):
    for number in range(500):
        (server.dir / str(number)).write_bytes(bytes(number))
    mnt = mount(via=relay)
    relay.forget()
    with os.scandir(mnt) as entries:
        sizes = {entry.name: entry.stat().st_size for entry in entries}
    assert sizes == {str(number): number for number in range(500)}
    assert len(relay.calls()) <= 50
