"""What one mount sees of another's changes."""
import errno
import os
import time

import pytest

from harness.tools import MIB, background, fails_with, noise, opened, same, wait_until


def next_tick():
    """A server's clock moves in steps, and no client can see a change within one."""
    time.sleep(0.02)


@pytest.mark.parametrize("pagecache", ["auto", "off"])
def test_an_open_sees_what_was_closed_before(mount, pagecache):
    one, two = (mount(f"pagecache={pagecache},actimeo=3600") for _ in range(2))
    for version, length in enumerate([5000, 5000, MIB, MIB, 10, 0, 70000, 70000]):
        writer, reader = (one, two) if version % 3 else (two, one)
        next_tick()
        with opened(writer / "f", os.O_WRONLY | os.O_CREAT) as fd:
            os.write(fd, noise(length, version))
            if os.fstat(fd).st_size > length:
                os.ftruncate(fd, length)
        for mnt in reader, writer:
            same((mnt / "f").read_bytes(), noise(length, version))


def test_an_open_follows_a_replaced_file(mount):
    one, two = mount("actimeo=3600"), mount("actimeo=3600")
    for version in range(5):
        (one / "new").write_text(str(version))
        (one / "new").replace(one / "f")
        assert (two / "f").read_text() == str(version)
        wait_until(lambda: not list(one.path.glob(".nfs*")))
    (one / "f").unlink()
    with fails_with(errno.ENOENT):
        (two / "f").read_text()


def test_creating_a_name_that_was_missing_a_moment_ago(server, mount):
    one, two = mount(), mount("actimeo=3600")
    assert not (two / "f").exists()
    (one / "f").write_bytes(b"theirs")
    with fails_with(errno.EEXIST):
        os.open(two / "f", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    assert not (two / "g").exists()
    (one / "g").write_bytes(b"theirs")
    with opened(two / "g", os.O_WRONLY | os.O_CREAT | os.O_APPEND) as fd:
        os.write(fd, b" and ours")
    assert (server.dir / "g").read_bytes() == b"theirs and ours"


def test_appends_by_turns_lose_nothing(server, mount):
    mounts = mount("actimeo=3600"), mount("actimeo=3600")
    for line in range(20):
        with open(mounts[line % 2] / "log", "a") as log:
            print(line, file=log)
    assert (server.dir / "log").read_text().split() == [str(line) for line in range(20)]


def test_writers_of_neighbouring_bytes_do_not_overwrite_each_other(server, mount):
    (server.dir / "f").write_bytes(b"." * 200)
    with opened(mount() / "f", os.O_RDWR) as even, opened(mount() / "f", os.O_RDWR) as odd:
        assert os.pread(even, 200, 0) == os.pread(odd, 200, 0) == b"." * 200
        for offset in range(0, 200, 2):
            os.pwrite(even, b"e", offset)
            os.pwrite(odd, b"o", offset + 1)
    assert (server.dir / "f").read_bytes() == b"eo" * 100


def test_a_change_between_our_own_writes_is_noticed(server, mount):
    (server.dir / "f").write_bytes(b"......")
    one, two = mount("actimeo=3600"), mount()
    with opened(one / "f", os.O_RDWR) as ours:
        assert os.pread(ours, 6, 0) == b"......"
        next_tick()
        with opened(two / "f", os.O_WRONLY) as theirs:
            os.pwrite(theirs, b"two", 3)
        next_tick()
        os.pwrite(ours, b"one", 0)
    assert (one / "f").read_bytes() == b"onetwo"


def test_an_open_file_shows_changes_once_its_attributes_expire(mount):
    one, two = mount(), mount("actimeo=1")
    (one / "f").write_bytes(b"old")
    with opened(two / "f", os.O_RDONLY) as fd:
        assert os.pread(fd, 99, 0) == b"old"
        for data in b"new", b"longer":
            next_tick()
            with opened(one / "f", os.O_WRONLY) as writer:
                os.write(writer, data)
            wait_until(lambda: os.pread(fd, 99, 0) == data)


def test_names_and_attributes_show_once_they_expire(mount):
    one, two = mount(), mount("actimeo=1")
    (one / "old").touch()
    (one / "kept").touch()
    assert (two / "old").exists() and not (two / "new").exists()
    assert (two / "kept").stat().st_mode & 0o777 == 0o644
    next_tick()
    (one / "old").rename(one / "new")
    (one / "kept").chmod(0o600)
    wait_until(lambda: (two / "new").exists() and not (two / "old").exists())
    wait_until(lambda: (two / "kept").stat().st_mode & 0o777 == 0o600)


def test_opening_a_directory_shows_its_present_entries(mount):
    one, two = mount(), mount("actimeo=3600")
    assert os.listdir(two) == []
    next_tick()
    (one / "f").touch()
    assert os.listdir(two) == ["f"]


def test_unchanged_things_are_not_fetched_twice(server, relay, mount):
    (server.dir / "f").write_bytes(noise(100_000))
    mnt = mount("actimeo=3600", via=relay)
    (mnt / "f").read_bytes()
    assert not (mnt / "missing").exists()
    relay.forget()
    for _ in range(10):
        assert (mnt / "f").stat().st_size == 100_000
        assert not (mnt / "missing").exists()
    assert len(relay.calls()) <= 1
    same((mnt / "f").read_bytes(), noise(100_000))
    assert relay.calls("read") == []


def test_two_exclusive_creates_never_both_win(mount):
    def claim(mnt):
        won = []
        for number in range(200):
            try:
                os.close(os.open(mnt / str(number), os.O_WRONLY | os.O_CREAT | os.O_EXCL))
                won.append(number)
            except FileExistsError:
                pass
        return won

    one, two = [background(claim, mnt) for mnt in (mount(), mount())]
    assert sorted(one.result() + two.result()) == list(range(200))
