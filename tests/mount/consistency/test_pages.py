"""The kernel's pages and its idea of a file's size never outlive what they are copies of."""
import errno
import fcntl
import mmap
import os
import platform
import re
import shutil
from contextlib import ExitStack, nullcontext

import pytest
from harness.tools import MIB, background, fails_with, opened, run, wait_until

pytestmark = pytest.mark.once

RWF_NOAPPEND = 0x20


def version_in(text):
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", text).groups()))


@pytest.fixture
def maps_direct_files(build):
    library = run(build / "nfschunkfs", "--version").split("libfuse")[1]
    return version_in(library) >= (3, 17) and version_in(platform.release()) >= (6, 6)


def test_a_program_overwritten_by_another_client_runs(mount):
    one, two = mount(), mount()
    shutil.copy("/bin/true", one / "p")
    run(two / "p")
    shutil.copy("/bin/bash", one / "p")
    assert run(two / "p", "-c", "echo hi") == "hi\n"


def test_sendfile_after_open_sees_the_new_size(mount, scratch):
    one, two = mount(), mount("actimeo=60")
    (one / "f").write_bytes(b"a" * 100)
    (two / "f").read_bytes()
    (one / "f").write_bytes(b"b" * 10000)
    with opened(two / "f", os.O_RDONLY) as fd, opened(
        scratch / "out", os.O_WRONLY | os.O_CREAT
    ) as out:
        while os.sendfile(out, fd, None, MIB):
            pass
    assert (scratch / "out").stat().st_size == 10000


def test_an_append_after_open_knows_its_offset(mount):
    one, two = mount(), mount("actimeo=60")
    (one / "f").write_bytes(b"a" * 100)
    (two / "f").read_bytes()
    (one / "f").write_bytes(b"b" * 200)
    with opened(two / "f", os.O_RDWR | os.O_APPEND) as fd:
        os.write(fd, b"c" * 10)
        assert os.lseek(fd, 0, os.SEEK_CUR) == 210


def test_a_file_that_another_client_keeps_extending_can_be_opened(mount):
    def extend():
        with opened(one / "f", os.O_WRONLY | os.O_APPEND | os.O_SYNC) as fd:
            for _ in range(500):
                os.write(fd, b"x")

    one, two = mount(), mount()
    (one / "f").touch()
    writer = background(extend)
    while not writer.done():
        assert set((two / "f").read_bytes()) <= set(b"x")
    writer.result()
    assert (two / "f").read_bytes() == b"x" * 500


def test_a_write_that_opts_out_of_appending_stays_in_place(server, mnt):
    (mnt / "f").write_bytes(b"......")
    with opened(mnt / "f", os.O_WRONLY | os.O_APPEND) as fd:
        if version_in(platform.release()) >= (6, 9):
            os.pwritev(fd, [b"ab"], 0, RWF_NOAPPEND)
        else:
            fcntl.fcntl(fd, fcntl.F_SETFL, 0)
            os.pwrite(fd, b"ab", 0)
    assert (server.dir / "f").read_bytes() == b"ab...."


def keep_dirtying(path):
    with mmap.mmap(os.open(path, os.O_RDWR), 4096) as mapping:
        while not mapping[4095]:
            mapping[0] = 1


def test_a_busy_mapping_does_not_undo_direct_writes(server, mnt, app):
    (server.dir / "f").write_bytes(bytes(4096))
    with opened(mnt / "f", os.O_WRONLY) as fd:
        app.begin(keep_dirtying, mnt / "f")
        wait_until(lambda: mnt.stats()["app.read.calls"])
        for offset in range(3096, 4096):
            os.pwrite(fd, b"x", offset)
        app.result()
    assert (server.dir / "f").read_bytes().count(b"x") == 1000


def test_times_set_after_a_mapped_write_stay(server, mnt):
    with opened(mnt / "f", os.O_RDWR | os.O_CREAT) as fd:
        os.ftruncate(fd, 4096)
        with mmap.mmap(fd, 4096) as mapping:
            mapping[:5] = b"hello"
            os.utime(fd, (1000, 1000))
    assert (server.dir / "f").stat().st_mtime == 1000


def msync_through_direct(path):
    os.open(path, os.O_RDONLY)
    with mmap.mmap(os.open(path, os.O_RDWR | os.O_DIRECT), 4096) as mapping:
        mapping[:5] = b"hello"
        mapping.flush()


def test_msync_of_a_direct_file_beside_a_cached_reader(server, mnt, app):
    (server.dir / "f").write_bytes(bytes(4096))
    app.call(msync_through_direct, mnt / "f")
    assert (server.dir / "f").read_bytes()[:5] == b"hello"


@pytest.mark.own_server
def test_locks_cover_mappings_without_the_page_cache(server, mount, maps_direct_files):
    server.reconfigure(locks=True)
    (server.dir / "f").write_bytes(bytes(4096))
    with ExitStack() as stack:
        paths = [mount("pagecache=off") / "f" for _ in range(2)]
        fds = [stack.enter_context(opened(path, os.O_RDWR)) for path in paths]
        stack.enter_context(nullcontext() if maps_direct_files else fails_with(errno.ENODEV))
        mappings = [stack.enter_context(mmap.mmap(fd, 4096)) for fd in fds]
        for fd, mapping in list(zip(fds, mappings)) * 5:
            fcntl.flock(fd, fcntl.LOCK_EX)
            mapping[0] += 1
            fcntl.flock(fd, fcntl.LOCK_UN)
        assert (server.dir / "f").read_bytes()[0] == 10
