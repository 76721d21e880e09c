"""fallocate, seeking holes, copying on the server and extended attributes, and their fall-backs."""
import ctypes
import errno
import mmap
import os
from fcntl import F_WRLCK

import pytest

from harness.locker import lock
from harness.mount import CONTROL
from harness.replies import NOSPC, V4, failure
from harness.tools import KIB, MIB, fails_with, noise, opened, same, wait_until
from harness.users import BOB

DATA = noise(256 * KIB)
KEEP_SIZE, PUNCH, ZERO_RANGE = 1, 3, 16
NEW = os.O_RDWR | os.O_CREAT
# The relay's name for the COMPOUNDs of this file.
EXTENSION = "other"
# nfs-ganesha 4.3 has neither COPY nor extended attributes, and Linux's server has both.
on_linux_server = pytest.mark.kernel_client
libc = ctypes.CDLL(None, use_errno=True)


def fallocate(fd, mode, offset, length):
    """Unlike os.posix_fallocate, it does not fall back to writing."""
    if libc.fallocate(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length)) != 0:
        raise OSError(ctypes.get_errno(), "fallocate")


def punch(path, offset, length):
    with opened(path, os.O_WRONLY) as fd:
        fallocate(fd, PUNCH, offset, length)


def copy(source, destination, length, source_offset=0, offset=0):
    done = 0
    while done < length and (
        count := os.copy_file_range(
            source, destination, length - done, source_offset + done, offset + done
        )
    ):
        done += count
    return done


def overlay(data, offset, part):
    return data[:offset].ljust(offset, b"\0") + part + data[offset + len(part) :]


def calls(mnt, *procedures):
    stats = mnt.stats()
    return [stats[f"rpc.{procedure}.calls"] for procedure in procedures]


def test_older_versions_leave_it_all_to_the_kernel(pytestconfig, server, mount):
    mnt = mount("vers=4.1", plain=True) if pytestconfig.option.vers == "4.2" else mount()
    with opened(mnt / "f", NEW) as fd, opened(mnt / "g", NEW) as to:
        os.pwrite(fd, DATA, MIB)
        for mode in 0, PUNCH:
            with fails_with(errno.EOPNOTSUPP):
                fallocate(fd, mode, 0, 2 * MIB)
        assert os.lseek(fd, 5, os.SEEK_DATA) == 5
        assert os.lseek(fd, 5, os.SEEK_HOLE) == MIB + len(DATA)
        assert copy(fd, to, len(DATA), MIB) == len(DATA)
        with fails_with(errno.EOPNOTSUPP):
            os.setxattr(fd, "user.a", b"1")
    same((server.dir / "g").read_bytes(), DATA)
    assert calls(mnt, "allocate", "deallocate", "seek", "copy", "setxattr") == [0] * 5


@pytest.mark.v42
def test_allocating_reserves_space_and_keeps_what_was_written(server, mnt):
    with opened(mnt / "f", NEW | os.O_APPEND) as fd:
        os.write(fd, DATA)
        fallocate(fd, 0, 1000, MIB)
        assert (server.dir / "f").stat().st_blocks * 512 >= MIB
        assert os.fstat(fd).st_size == MIB + 1000
        os.write(fd, b"end")
        fallocate(fd, 0, 0, 10)
        same(os.pread(fd, 2 * MIB, 0), overlay(DATA, MIB + 1000, b"end"))
        for mode in KEEP_SIZE, ZERO_RANGE:
            with fails_with(errno.EOPNOTSUPP):
                fallocate(fd, mode, 0, 2 * MIB)
    same((server.dir / "f").read_bytes(), overlay(DATA, MIB + 1000, b"end"))
    assert calls(mnt, "allocate") == [2]


@pytest.mark.v42
@pytest.mark.parametrize("pagecache", ["on", "off"])
def test_a_hole_replaces_dirty_and_cached_bytes(server, mount, pagecache):
    mnt = mount(f"pagecache={pagecache}")
    (mnt / "f").write_bytes(DATA)
    with opened(mnt / "f", os.O_RDWR) as fd, opened(mnt / "f", os.O_RDONLY) as reader:
        same(os.pread(reader, MIB, 0), DATA)
        os.pwrite(fd, b"x" * 2000, 0)
        fallocate(fd, PUNCH, 1000, 100 * KIB)
        os.pwrite(fd, b"later", 5000)
        fallocate(fd, PUNCH, len(DATA) - 10, MIB)
        expected = overlay(b"x" * 1000 + DATA[1000:-10] + bytes(10), 1000, bytes(100 * KIB))
        expected = overlay(expected, 5000, b"later")
        same(os.pread(reader, MIB, 0), expected)
    same((server.dir / "f").read_bytes(), expected)
    assert (server.dir / "f").stat().st_blocks * 512 < len(DATA)


@pytest.mark.v42
@pytest.mark.own_server
def test_a_hole_survives_a_crash(server, mnt):
    (mnt / "f").write_bytes(DATA)
    punch(mnt / "f", 1000, 10000)
    server.crash()
    server.start()
    same((server.dir / "f").read_bytes(), overlay(DATA, 1000, bytes(10000)))


@pytest.mark.v42
def test_a_write_waits_for_the_hole_of_a_killed_caller(server, relay, mount, app):
    mnt = mount(via=relay)
    (mnt / "f").write_bytes(DATA)
    with opened(mnt / "f", os.O_RDWR) as fd:
        same(os.pread(fd, MIB, 0), DATA)
        relay.fault(EXTENSION, "hold_call", 1500)
        app.begin(punch, mnt / "f", 0, 8192)
        wait_until(relay.faulted)
        app.kill()
        os.pwrite(fd, b"later", 100)
        os.fsync(fd)
        expected = overlay(bytes(8192) + DATA[8192:], 100, b"later")
        same((server.dir / "f").read_bytes(), expected)
        wait_until(lambda: os.pread(fd, MIB, 0) == expected)


@pytest.mark.v42
def test_seeking_sees_unsent_and_mapped_data(mnt):
    with opened(mnt / "f", NEW) as fd:
        os.ftruncate(fd, 4 * MIB)
        os.pwrite(fd, DATA, MIB)
        assert os.lseek(fd, 0, os.SEEK_HOLE) == 0
        assert os.lseek(fd, 0, os.SEEK_DATA) == MIB
        assert os.lseek(fd, MIB, os.SEEK_HOLE) == MIB + len(DATA)
        for offset, whence in (2 * MIB, os.SEEK_DATA), (4 * MIB, os.SEEK_HOLE), (-1, os.SEEK_DATA):
            with fails_with(errno.ENXIO):
                os.lseek(fd, offset, whence)
        with mmap.mmap(fd, 4 * MIB) as mapping:
            mapping[-1] = 1
            assert 2 * MIB <= os.lseek(fd, 2 * MIB, os.SEEK_DATA) < 4 * MIB
            assert os.lseek(fd, 4 * MIB - 1, os.SEEK_HOLE) == 4 * MIB


@pytest.mark.v42
def test_what_the_server_lacks_is_asked_for_once(server, relay, mount):
    mnt = mount(via=relay)
    relay.fault(EXTENSION, "answer", data=failure(V4.NOTSUPP), times=100)
    with opened(mnt / "f", NEW) as fd, opened(mnt / "g", NEW) as to:
        os.pwrite(fd, DATA, MIB)
        for _ in range(2):
            with fails_with(errno.EOPNOTSUPP):
                fallocate(fd, 0, 0, 2 * MIB)
            assert os.lseek(fd, 5, os.SEEK_DATA) == 5
            assert os.lseek(fd, 5, os.SEEK_HOLE) == MIB + len(DATA)
            assert copy(fd, to, MIB, MIB) == len(DATA)
            with fails_with(errno.EOPNOTSUPP):
                os.setxattr(fd, "user.a", b"1")
        for _ in range(2):
            assert os.listxattr(fd) == []
            with fails_with(errno.ENODATA):
                os.getxattr(fd, "user.a")
    same((server.dir / "g").read_bytes(), DATA)
    assert len(relay.calls(EXTENSION)) == 5


@pytest.mark.v42
def test_a_refused_allocation_leaves_the_file_usable(server, relay, mount):
    mnt = mount(via=relay)
    relay.fault(EXTENSION, "answer", data=failure(NOSPC))
    with opened(mnt / "f", NEW) as fd:
        with fails_with(errno.ENOSPC):
            fallocate(fd, 0, 0, MIB)
        assert os.fstat(fd).st_size == 0
        os.write(fd, DATA)
        fallocate(fd, 0, 0, MIB)
    same((server.dir / "f").read_bytes(), DATA.ljust(MIB, b"\0"))


@pytest.mark.v42
@pytest.mark.parametrize("options", ["pagecache=on", "pagecache=off,link_rtt=1ms"])
def test_a_copy_takes_dirty_bytes_and_replaces_cached_ones(server, mount, options):
    mnt = mount(options)
    (mnt / "g").write_bytes(noise(100 * KIB, 1))
    with opened(mnt / "f", NEW) as fd, opened(mnt / "g", os.O_RDWR) as to:
        expected = overlay(os.pread(to, MIB, 0), 0, b"x" * 2000)
        os.pwrite(to, b"x" * 2000, 0)
        os.write(fd, DATA)
        assert copy(fd, to, MIB, 7, 1000) == len(DATA) - 7
        expected = overlay(expected, 1000, DATA[7:])
        assert copy(to, to, 5000, 0, 300 * KIB) == 5000
        expected = overlay(expected, 300 * KIB, expected[:5000])
        assert os.fstat(to).st_size == len(expected)
        same(os.pread(to, MIB, 0), expected)
    same((server.dir / "g").read_bytes(), expected)


@pytest.mark.v42
@on_linux_server
def test_a_copy_moves_no_data_over_the_link(server, mnt):
    data = noise(9 * MIB)
    (server.dir / "f").write_bytes(data)
    with opened(mnt / "f", os.O_RDONLY) as fd, opened(mnt / "g", NEW) as to:
        assert copy(fd, to, 100 * MIB) == len(data)
    same((server.dir / "g").read_bytes(), data)
    assert calls(mnt, "read", "write") == [0, 0]
    assert mnt.stats()["rpc.copy.bytes"] == len(data)


@pytest.mark.v42
@on_linux_server
def test_a_copy_whose_verifier_changes_is_written_anew(server, relay, mount):
    (server.dir / "f").write_bytes(DATA)
    mnt = mount(via=relay)
    # Past SEQUENCE and three handles: the stability and the verifier in COPY's results.
    relay.fault(EXTENSION, "patch", 124, bytes(4) + b"restart!")
    with opened(mnt / "f", os.O_RDONLY) as fd, opened(mnt / "g", NEW) as to:
        assert copy(fd, to, len(DATA)) == len(DATA)
    same((server.dir / "g").read_bytes(), DATA)
    assert (mnt.stats()["rpc.write.bytes"], mnt.stats()["server.bad_replies"]) == (len(DATA), 0)


@pytest.mark.v42
def test_other_namespaces_and_control_names_cost_no_call(mnt):
    with opened(mnt / "f", NEW) as fd:
        os.write(fd, DATA)
        for name in "security.capability", "trusted.a", CONTROL + "rsize":
            with fails_with(errno.ENODATA):
                os.getxattr(fd, name)
            with fails_with(errno.EOPNOTSUPP):
                os.setxattr(fd, name.replace("capability", "a"), b"4096")
    mnt.set(rsize=4096)
    assert calls(mnt, "getxattr", "setxattr", "removexattr") == [0, 0, 0]


@pytest.mark.v42
@on_linux_server
@pytest.mark.parametrize("name", ["f", "."])
def test_extended_attributes_are_the_servers(server, mount, name):
    (server.dir / "f").touch()
    os.setxattr(server.dir / name, CONTROL + "rsize", b"hidden")
    mnt = mount("rsize=8192")
    path = mnt / name
    values = {"user.empty": b"", "user.odd": b"a\0b", "user." + "n" * 250: noise(3001)}
    for key, value in values.items():
        os.setxattr(path, key, value, os.XATTR_CREATE)
        assert os.getxattr(server.dir / name, key) == os.getxattr(path, key) == value
    assert sorted(os.listxattr(path)) == sorted(values)
    assert libc.getxattr(bytes(path), b"user.odd", None, 0) == 3
    assert mnt.get("rsize").strip() == "8192"
    with fails_with(errno.EEXIST):
        os.setxattr(path, "user.odd", b"", os.XATTR_CREATE)
    with fails_with(errno.ENOSPC, errno.E2BIG):
        os.setxattr(path, "user.large", bytes(64 * KIB))
    with fails_with(errno.EROFS):
        os.setxattr(mount("ro") / name, "user.odd", b"")
    os.removexattr(path, "user.odd")
    for missing in os.getxattr, os.removexattr:
        with fails_with(errno.ENODATA):
            missing(path, "user.odd")
    with fails_with(errno.ENODATA):
        os.setxattr(path, "user.odd", b"", os.XATTR_REPLACE)


def copy_to(source, path):
    with opened(path, NEW) as to:
        return copy(source, to, len(DATA))


@pytest.mark.v42
@on_linux_server
def test_each_user_has_only_their_own_rights(server, mount):
    server.dir.chmod(0o777)
    (server.dir / "f").write_bytes(DATA)
    (server.dir / "f").chmod(0o600)
    os.setxattr(server.dir / "f", "user.a", b"secret")
    mnt = mount("allow_other,nodefault_permissions")
    assert os.getxattr(mnt / "f", "user.a") == b"secret"
    assert BOB.do(os.listxattr, mnt / "f") == []
    for function, *rest in [os.getxattr], [os.removexattr], [os.setxattr, b"mine"]:
        with fails_with(errno.EACCES):
            BOB.do(function, mnt / "f", "user.a", *rest)
    with opened(mnt / "f", os.O_RDONLY) as fd:
        assert BOB.do(copy_to, fd, mnt / "g") == len(DATA)
    same((server.dir / "g").read_bytes(), DATA)


@pytest.mark.v42
@pytest.mark.own_server
def test_a_lost_lock_keeps_holes_from_the_next_holders_data(server, mount, app):
    fd = app.create(mount() / "file")
    app.call(lock, fd, "posix", F_WRLCK)
    server.restart()
    (mount() / "file").write_bytes(DATA)
    with fails_with(errno.EIO):
        app.call(fallocate, fd, PUNCH, 0, MIB)
    same((server.dir / "file").read_bytes(), DATA)
