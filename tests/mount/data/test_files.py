"""The contents and attributes of files, checked on the server's side."""
import errno
import mmap
import os
import random
import stat
import time

import pytest

from harness.tools import GIB, KIB, MIB, fails_with, noise, opened, same, wait_until

CREATE = os.O_RDWR | os.O_CREAT


@pytest.mark.parametrize("pagecache", ["auto", "on", "off"])
def test_files_of_awkward_lengths_go_both_ways(server, mount, pagecache):
    lengths = [0, 1, 511, 4096, 4097, 65535, MIB, 3 * MIB + 1]
    for length in lengths:
        (server.dir / f"theirs{length}").write_bytes(noise(length, 1))
    mnt = mount(f"pagecache={pagecache}")
    for length in lengths:
        same((mnt / f"theirs{length}").read_bytes(), noise(length, 1))
        (mnt / f"ours{length}").write_bytes(noise(length, 2))
        same((server.dir / f"ours{length}").read_bytes(), noise(length, 2))


def test_unsent_data_shows_in_size_and_reads(server, mount):
    mnt = mount("dirty_age=1h,noac")
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as writer:
        with opened(mnt / "f", os.O_RDONLY) as reader:
            os.write(writer, b"first")
            assert os.fstat(writer).st_size == (mnt / "f").stat().st_size == 5
            assert os.pread(reader, 99, 0) == b"first"
            os.pwrite(writer, b"FI", 0)
            assert os.pread(reader, 99, 0) == b"FIrst"
    assert (server.dir / "f").read_bytes() == b"FIrst"


def test_append(server, mnt):
    (server.dir / "log").write_bytes(b"0")
    with opened(mnt / "log", os.O_WRONLY | os.O_APPEND) as one:
        with opened(mnt / "log", os.O_RDWR | os.O_APPEND) as two:
            for fd, digit in (one, b"1"), (two, b"2"), (one, b"3"), (two, b"4"):
                os.write(fd, digit)
    assert (server.dir / "log").read_bytes() == b"01234"


def test_truncation_passes_unsent_and_cached_data(server, mnt):
    data = noise(300 * KIB)
    with opened(mnt / "f", CREATE) as fd:
        os.write(fd, data)
        os.ftruncate(fd, 1000)
        os.ftruncate(fd, 200 * KIB)
        expected = data[:1000].ljust(200 * KIB, b"\0")
        same(os.pread(fd, MIB, 0), expected)
    same((server.dir / "f").read_bytes(), expected)
    os.truncate(mnt / "f", 10)
    assert (mnt / "f").read_bytes() == (server.dir / "f").read_bytes() == data[:10]
    os.close(os.open(mnt / "f", os.O_WRONLY | os.O_TRUNC))
    assert (mnt / "f").read_bytes() == (server.dir / "f").read_bytes() == b""


@pytest.mark.parametrize("pagecache", ["on", "off"])
def test_holes_read_as_zeros_and_are_not_written(server, mount, pagecache):
    mnt = mount(f"pagecache={pagecache}")
    with opened(mnt / "f", CREATE) as fd:
        os.pwrite(fd, b"head", 0)
        os.pwrite(fd, b"tail", GIB)
        assert os.pread(fd, 8, GIB - 4) == bytes(4) + b"tail"
        assert os.pread(fd, 8, GIB // 2) == bytes(8)
    theirs = (server.dir / "f").stat()
    assert theirs.st_size == GIB + 4
    assert theirs.st_blocks * 512 < MIB


@pytest.mark.since_v3
def test_offsets_past_4_gib(server, mnt):
    data = noise(100 * KIB)
    offsets = [4 * GIB - 50 * KIB, 1000 * GIB + 1]
    with opened(mnt / "f", CREATE) as fd:
        for offset in offsets:
            os.pwrite(fd, data, offset)
    mnt.drop_caches()
    for path in server.dir / "f", mnt / "f":
        with opened(path, os.O_RDONLY) as fd:
            assert os.fstat(fd).st_size == offsets[-1] + len(data)
            assert os.pread(fd, 100, 0) == bytes(100)
            for offset in offsets:
                same(os.pread(fd, len(data), offset), data)


def test_shared_mappings(server, mnt):
    expected = bytearray(noise(100 * KIB + 7))
    (server.dir / "f").write_bytes(expected)
    with opened(mnt / "f", os.O_RDWR) as fd:
        mapping = mmap.mmap(fd, 0)
    with mapping:
        same(mapping[:], expected)
        mapping[5000:5006] = expected[5000:5006] = b"synced"
        mapping.flush()
        same((server.dir / "f").read_bytes(), expected)
        mapping[-8:] = expected[-8:] = b"unmapped"
    wait_until(lambda: (server.dir / "f").read_bytes() == expected)


def test_direct_io_takes_any_alignment(server, mnt):
    data = noise(10001)
    with opened(mnt / "f", CREATE | os.O_DIRECT) as fd:
        os.pwrite(fd, data, 3)
        same(os.pread(fd, 20000, 3), data)
    same((server.dir / "f").read_bytes(), bytes(3) + data)


@pytest.mark.parametrize("flag", [os.O_SYNC, os.O_DSYNC])
@pytest.mark.parametrize("access", [os.O_WRONLY, os.O_RDWR])
def test_synchronous_writes_reach_the_server_at_once(server, mount, flag, access):
    mnt = mount("dirty_age=1h")
    with opened(mnt / "f", access | os.O_CREAT | flag) as fd:
        os.write(fd, b"now")
        assert (server.dir / "f").read_bytes() == b"now"


@pytest.mark.since_v3
def test_times_keep_their_nanoseconds(server, mnt):
    times = (1_000_000_000_123_456_789, 1_200_000_000_987_654_321)
    (mnt / "f").touch()
    os.utime(mnt / "f", ns=times)
    for found in (mnt / "f").stat(), (server.dir / "f").stat():
        assert (found.st_atime_ns, found.st_mtime_ns) == times
    os.utime(mnt / "f")
    assert abs((server.dir / "f").stat().st_mtime - time.time()) < 60


def test_unsent_data_does_not_undo_times_and_mode(server, mnt):
    with opened(mnt / "f", CREATE) as fd:
        os.write(fd, b"data")
        os.utime(fd, (1000, 2000))
        os.fchmod(fd, 0o400)
    for found in (mnt / "f").stat(), (server.dir / "f").stat():
        assert (found.st_mtime, stat.S_IMODE(found.st_mode), found.st_size) == (2000, 0o400, 4)


def test_attributes_are_the_servers(server, mnt):
    (mnt / "f").write_bytes(noise(10000))
    os.chown(mnt / "f", 1234, 5678)
    os.chmod(mnt / "f", 0o2751)
    ours, theirs = (mnt / "f").stat(), (server.dir / "f").stat()
    assert (theirs.st_uid, theirs.st_gid, theirs.st_mode) == (1234, 5678, stat.S_IFREG | 0o2751)
    for field in "st_uid", "st_gid", "st_mode", "st_size", "st_nlink", "st_ino", "st_blocks":
        assert getattr(ours, field) == getattr(theirs, field), field


def test_statfs(server, mnt):
    ours, theirs = os.statvfs(mnt), os.statvfs(server.dir)
    assert ours.f_blocks * ours.f_frsize == pytest.approx(theirs.f_blocks * theirs.f_frsize, 1e-3)
    assert ours.f_bavail * ours.f_frsize == pytest.approx(theirs.f_bavail * theirs.f_frsize, 0.05)
    assert ours.f_namemax == 255


def test_a_read_only_mount_changes_nothing(server, mount):
    (server.dir / "f").write_bytes(b"kept")
    mnt = mount("ro")
    with fails_with(errno.EROFS):
        (mnt / "f").write_bytes(b"changed")
    assert (mnt / "f").read_bytes() == b"kept"


@pytest.mark.parametrize("pagecache", ["auto", "on", "off"])
def test_random_operations_while_tunables_change(pytestconfig, server, mount, pagecache):
    draw = random.Random(f"{pytestconfig.option.seed}{pagecache}")
    mnt = mount(f"pagecache={pagecache},cache_size=1M")
    largest = int(mnt.settings()["rsize"])
    choices = {
        "rsize": [512, 1234, 8192, largest],
        "wsize": [512, 1234, 8192, largest],
        "wcluster": ["on", "off", "whole"],
        "rcluster": ["auto", "on", "off"],
        "readahead": ["auto", 0, "100k"],
        "stable": ["off", "off", "data", "file"],
        "wdepth": ["auto", 1, 3],
        "cache_size": ["1M", "16M"],
    }
    model = bytearray()
    with opened(mnt / "f", CREATE) as both, opened(mnt / "f", os.O_WRONLY) as writer:
        for step in range(1000):
            offset = draw.randrange(2 * MIB)
            length = draw.randrange(1, draw.choice([10, 5000, 200_000]))
            dice = draw.random()
            if dice < 0.45:
                data = draw.randbytes(length)
                assert os.pwrite(draw.choice([both, writer]), data, offset) == length
                model += bytes(max(0, offset - len(model)))
                model[offset : offset + length] = data
            elif dice < 0.85:
                same(os.pread(both, length, offset), model[offset : offset + length])
            elif dice < 0.88:
                os.ftruncate(both, offset)
                model = model[:offset].ljust(offset, b"\0")
            elif dice < 0.9:
                os.fsync(writer)
                same((server.dir / "f").read_bytes(), model)
            elif dice < 0.93:
                mnt.drop_caches()
                os.posix_fadvise(both, 0, 0, os.POSIX_FADV_DONTNEED)
            else:
                name = draw.choice(list(choices))
                mnt.set(**{name: draw.choice(choices[name])})
            assert os.fstat(both).st_size == len(model), step
    same((server.dir / "f").read_bytes(), model)
