"""Many users on one mount: each is themselves to the server, and no cache speaks for it."""
import errno
import mmap
import os
import shutil
import stat

import pytest
from harness.mount import CONTROL
from harness.tools import fails_with, opened, run, wait_until
from harness.users import ALICE, BOB, User

pytestmark = [pytest.mark.once, pytest.mark.own_server]
ROOT = User(0, 0)


@pytest.fixture
def shared(mount, server, relay):
    """Without the kernel's check of mode bits, which would hide a lapse of ours."""
    server.dir.chmod(0o777)
    return mount("allow_other,nodefault_permissions,suid,actimeo=600", via=relay)


def identities(calls):
    return {User(call.uid, call.gid, tuple(call.groups)) for call in calls}


def exercise(directory):
    directory.mkdir()
    (directory / "file").write_bytes(bytes(3000))
    (directory / "file").chmod(0o600)
    (directory / "link").symlink_to("file")
    os.link(directory / "file", directory / "twin")
    (directory / "twin").rename(directory / "moved")
    os.mkfifo(directory / "fifo")
    shutil.rmtree(directory)


def test_each_call_carries_its_caller(shared, relay):
    shared.set(wsize=1000)
    for user in ALICE, BOB:
        relay.forget()
        user.do(exercise, shared / "directory")
        calls = [call for call in relay.calls() if call.procedure != "getattr"]
        assert {"create", "write", "commit", "rename", "rmdir"} <= {c.procedure for c in calls}
        assert identities(calls) == {user}


def test_reads_and_readahead_carry_the_reader(shared, server, relay):
    (server.dir / "file").write_bytes(bytes(3_000_000))
    ALICE.own(server.dir / "file", 0o600)
    assert len(ALICE.do((shared / "file").read_bytes)) == 3_000_000
    assert identities(relay.calls("read")) == {ALICE}


def test_the_first_sixteen_groups_are_sent(shared, relay):
    busy = User(2003, 3003, tuple(range(5000, 5040)))
    busy.do((shared / "file").touch)
    assert identities(relay.calls("create")) == {User(2003, 3003, busy.groups[:16])}


def test_a_supplementary_group_grants_access_only_while_it_is_held(shared, server):
    (server.dir / "file").write_text("hello")
    User(0, ALICE.groups[1]).own(server.dir / "file", 0o640)
    assert ALICE.do((shared / "file").read_text) == "hello"
    with fails_with(errno.EACCES):
        User(ALICE.uid, ALICE.gid).do((shared / "file").read_text)


def test_write_behind_carries_each_writer(shared, server, relay):
    (server.dir / "file").touch()
    (server.dir / "file").chmod(0o666)
    shared.set(dirty_age="300ms")

    def write_between(offset, then):
        with opened(shared / "file", os.O_WRONLY) as fd:
            os.pwrite(fd, b"x" * 100, offset)
            then()

    def await_both():
        wait_until(lambda: (server.dir / "file").read_bytes() == b"x" * 200)

    def as_bob():
        os.seteuid(0)
        BOB.do(write_between, 100, await_both)

    def as_alice():
        os.setgroups(ALICE.groups)
        os.setegid(ALICE.gid)
        os.seteuid(ALICE.uid)
        write_between(0, as_bob)

    ROOT.do(as_alice)
    writes = {(call.offset, call.count, call.uid) for call in relay.calls("write")}
    assert writes == {(0, 100, ALICE.uid), (100, 100, BOB.uid)}


def test_mapped_writes_carry_the_user_who_opened(shared, server, relay):
    def write_mapped():
        with opened(shared / "file", os.O_RDWR | os.O_CREAT, 0o600) as fd:
            os.ftruncate(fd, 4096)
            with mmap.mmap(fd, 4096) as mapping:
                mapping[:5] = b"hello"
                mapping.flush()

    ALICE.do(write_mapped)
    assert (server.dir / "file").read_bytes()[:5] == b"hello"
    assert identities(relay.calls("write")) == {ALICE}


def test_root_is_squashed_even_for_cached_data(mount, server):
    server.reconfigure(Squash="Root_Squash", Anonymous_Uid=99, Anonymous_Gid=99)
    server.dir.chmod(0o777)
    m = mount("allow_other")
    (m / "roots").touch()
    assert (server.dir / "roots").stat().st_uid == 99
    ALICE.do((m / "alices").touch, 0o600)
    ALICE.do((m / "alices").write_text, "secret")
    assert ALICE.do((m / "alices").read_text) == "secret"
    with fails_with(errno.EACCES):
        (m / "alices").read_text()
    with fails_with(errno.EPERM):
        os.chown(m / "alices", 0, 0)


def make_private(directory):
    directory.mkdir(0o700)
    (directory / "file").write_text("secret")
    (directory / "link").symlink_to("file")


PROBES = {
    "read": lambda directory: (directory / "file").read_text(),
    "stat": lambda directory: os.stat(directory / "file").st_size,
    "readlink": lambda directory: os.readlink(directory / "link"),
    "list": os.listdir,
    "missing name": lambda directory: (directory / "missing").exists(),
    "chdir": os.chdir,
}


@pytest.mark.parametrize("probe", PROBES)
def test_what_one_user_cached_is_closed_to_another(shared, probe):
    private = shared / "private"
    ALICE.do(make_private, private)
    for each in PROBES.values():
        ALICE.do(each, private)
    with fails_with(errno.EACCES):
        BOB.do(PROBES[probe], private)


@pytest.mark.parametrize("probe", PROBES)
def test_a_right_that_is_taken_away_is_gone_at_once(shared, probe):
    private = shared / "private"
    ALICE.do(make_private, private)
    ALICE.do(private.chmod, 0o755)
    BOB.do(PROBES[probe], private)
    ALICE.do(private.chmod, 0o700)
    with fails_with(errno.EACCES):
        BOB.do(PROBES[probe], private)


def test_a_listing_without_the_right_to_search_gives_only_names(shared):
    private = shared / "private"
    ALICE.do(make_private, private)
    ALICE.do(private.chmod, 0o744)
    ALICE.do(os.listdir, private)
    assert sorted(BOB.do(os.listdir, private)) == ["file", "link"]
    with fails_with(errno.EACCES):
        BOB.do(os.stat, private / "file")


def test_reading_writing_and_running_are_separate_rights(shared):
    program = shared / "true"
    ALICE.do(shutil.copy, "/bin/true", program)
    ALICE.do(program.chmod, 0o744)
    run(*ALICE.prefix, "env", program)
    assert BOB.do(program.read_bytes)
    assert [BOB.do(os.access, program, m) for m in (os.R_OK, os.W_OK, os.X_OK)] == [1, 0, 0]
    for flags in os.O_WRONLY, os.O_RDWR, os.O_RDONLY | os.O_TRUNC:
        with fails_with(errno.EACCES):
            BOB.do(os.open, program, flags)
    with fails_with(errno.EACCES):
        BOB.do(os.execv, program, ["true"])
    ALICE.do(program.chmod, 0o711)
    run(*BOB.prefix, "env", program)
    with fails_with(errno.EACCES):
        BOB.do(program.read_bytes)


@pytest.mark.parametrize("pagecache", ["on", "off"])
@pytest.mark.parametrize("writer", [ALICE, BOB], ids=["owner", "other"])
def test_a_write_clears_setuid(shared, server, pagecache, writer):
    (server.dir / "file").write_text("hello")
    ALICE.own(server.dir / "file", 0o6777)
    shared.set(pagecache=pagecache)

    def mode_after_write():
        with opened(shared / "file", os.O_WRONLY) as fd:
            os.write(fd, b"j")
            return stat.S_IMODE(os.fstat(fd).st_mode)

    assert writer.do(mode_after_write) == 0o777
    assert stat.S_IMODE((server.dir / "file").stat().st_mode) == 0o777
    assert stat.S_IMODE((shared / "file").stat().st_mode) == 0o777


def test_anyone_who_may_write_may_truncate_a_setuid_file(shared, server):
    """Whether that clears the bits is for the server to say, as with the kernel's client."""
    (server.dir / "file").write_text("hello")
    ALICE.own(server.dir / "file", 0o6777)
    BOB.do(os.truncate, shared / "file", 1)
    assert (server.dir / "file").read_text() == "h"
    assert (shared / "file").stat().st_mode == (server.dir / "file").stat().st_mode


def test_not_even_the_owner_truncates_a_file_that_is_read_only(shared, server):
    (server.dir / "file").write_text("hello")
    ALICE.own(server.dir / "file", 0o444)
    with fails_with(errno.EACCES):
        ALICE.do(os.truncate, shared / "file", 1)
    with fails_with(errno.EACCES):
        ALICE.do(os.open, shared / "file", os.O_RDONLY | os.O_TRUNC)
    assert (server.dir / "file").read_text() == "hello"
    ALICE.do((shared / "file").chmod, 0o644)
    ALICE.do(os.truncate, shared / "file", 1)
    assert (server.dir / "file").read_text() == "h"


@pytest.mark.parametrize("kind", [stat.S_IFIFO, stat.S_IFCHR], ids=["fifo", "device"])
def test_special_files_are_guarded_by_default(mount, server, kind):
    os.mknod(server.dir / "special", kind, os.stat("/dev/null").st_rdev)
    ALICE.own(server.dir / "special", 0o600)
    m = mount("allow_other,dev")
    ALICE.do(os.open, m / "special", os.O_RDWR)
    with fails_with(errno.EACCES):
        BOB.do(os.open, m / "special", os.O_RDWR)


def test_without_default_permissions_the_server_alone_decides(mount, server):
    server.reconfigure(Squash="All_Squash", Anonymous_Uid=BOB.uid, Anonymous_Gid=BOB.gid)
    BOB.own(server.dir, 0o700)
    m = mount("allow_other,nodefault_permissions")
    ALICE.do(exercise, m / "directory")
    assert ALICE.do(os.access, m, os.W_OK)


def test_everyone_may_look_but_only_root_and_the_owner_retune(shared):
    assert BOB.do(shared.stats) and BOB.do(shared.settings)
    before = shared.settings()
    for name, value in ("rsize", b"4096"), ("action", b"reset_stats"):
        with fails_with(errno.EPERM, errno.EACCES):
            BOB.do(os.setxattr, shared, CONTROL + name, value)
    assert shared.settings() == before
    shared.set(rsize=4096)
    assert shared.settings()["rsize"] == "4096"
