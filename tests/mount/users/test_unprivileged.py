"""Mounting without root: through fusermount3, and in a user namespace."""
import errno
import os
import shutil

import pytest
from harness.daemons import daemons_of, end_of, invoke, one_line
from harness.mount import CONTROL, is_mounted
from harness.tools import fails_with, run
from harness.users import BOB, User, covered, fuse_device

pytestmark = [pytest.mark.once, pytest.mark.own_server]
# fusermount3 wants a user with a name.
USER = User(65534, 65534, (4001,))


@pytest.fixture
def point(scratch, server):
    path = scratch / "point"
    path.mkdir()
    USER.own(path, 0o755)
    USER.own(server.dir, 0o755)
    with fuse_device(scratch, 0o666):
        yield path


@pytest.fixture
def program(build, scratch):
    """The build directory may be closed to other users."""
    return shutil.copy(build / "nfschunkfs", scratch)


def test_a_user_mounts_retunes_and_unmounts(program, server, relay, point):
    run(*USER.prefix, program, server.source, point, "-o", relay.options)
    USER.do(os.setxattr, point, CONTROL + "wsize", b"1000")
    USER.do((point / "file").write_bytes, bytes(2500))
    writes = relay.calls("write")
    assert sorted(call.count for call in writes) == [500, 1000, 1000]
    assert {(c.uid, c.gid, *c.groups) for c in writes} == {(USER.uid, USER.gid, *USER.groups)}
    with fails_with(errno.EACCES):
        BOB.do(os.listdir, point)
    with end_of(point):
        run(*USER.prefix, "fusermount3", "-u", point)


def test_a_users_daemon_unmounts_on_sigterm(program, server, point):
    run(*USER.prefix, program, server.source, point)
    with end_of(point):
        run("kill", *daemons_of(point))
    assert not is_mounted(point)


def assert_fails(program, server, point, options, *words):
    line = one_line(invoke(*USER.prefix, program, server.source, point, "-o", options), 32)
    assert all(word in line for word in words), line
    assert not is_mounted(point) and not daemons_of(point)


def test_a_server_that_wants_a_reserved_port_gets_remedies_named(program, server, point):
    server.reconfigure(PrivilegedPort="true")
    assert_fails(program, server, point, "rw", "port", "root", "insecure")
    assert_fails(program, server, point, "resvport", "port", "root")


def test_what_a_user_may_not_do_is_named(program, server, scratch, point):
    (scratch / "fuse.conf").touch()
    with covered("/etc/fuse.conf", scratch / "fuse.conf"):
        assert_fails(program, server, point, "allow_other", "user_allow_other")
    with fuse_device(scratch, 0o600):
        assert_fails(program, server, point, "rw", "/dev/fuse")
    os.chown(point, 0, 0)
    assert_fails(program, server, point, "rw", str(point))


@pytest.mark.parametrize("mapping", ["--map-root-user", "--map-current-user"])
def test_in_a_user_namespace_the_user_stays_who_they_are(program, server, point, mapping):
    server.reconfigure(Squash="Root_Squash", Anonymous_Uid=99, Anonymous_Gid=99)
    (server.dir / "shared").mkdir()
    BOB.own(server.dir / "shared", 0o777)
    (server.dir / "secret").touch()
    BOB.own(server.dir / "secret", 0o600)
    script = """
        "$0" "$1" "$2" -o wsize=4k && cd "$2" && setfattr -n user.nfschunkfs.wsize -v 8k . &&
        echo one >mine && echo two >>mine && test -O mine && cp -p mine shared/copy &&
        ! cat secret && cd / && umount "$2"
    """
    namespace = ["unshare", "--user", "--mount", "--keep-caps", mapping]
    run(*USER.prefix, *namespace, "sh", "-c", script, program, server.source, point)
    copy = server.dir / "shared/copy"
    assert copy.read_text() == "one\ntwo\n"
    assert (copy.stat().st_uid, copy.stat().st_gid) == (USER.uid, USER.gid)
