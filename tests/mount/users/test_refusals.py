"""Rights where the kernel and the server see things differently."""
import errno
import os

import pytest
from harness import replies
from harness.mount import is_mounted
from harness.relay import ALWAYS
from harness.tools import fails_with, run
from harness.users import ALICE, BOB, User

ROOT = User(0, 0)


def become(user):
    os.setgroups(user.groups)
    os.setgid(user.gid)
    os.setuid(user.uid)


@pytest.mark.parametrize("flags", [os.O_RDONLY, os.O_RDWR])
@pytest.mark.parametrize("mode", [0, 0o200])
def test_creating_anothers_new_file_is_checked(server, mount, app, mode, flags):
    other = mount("allow_other")
    other.path.chmod(0o777)
    mnt = mount("allow_other,actimeo=60")
    app.call(become, BOB)
    assert not app.call(os.path.exists, mnt / "f")
    ALICE.do((other / "f").touch, mode)
    with fails_with(errno.EACCES):
        app.open(mnt / "f", flags | os.O_CREAT, mode)


@pytest.mark.own_server
@pytest.mark.parametrize("user", [ALICE, ROOT], ids=["user", "root"])
def test_ones_own_new_file_may_have_any_mode(server, mount, user):
    def create():
        fd = os.open(mnt / "f", os.O_RDWR | os.O_CREAT, 0)
        os.write(fd, b"mine")
        os.close(fd)

    mnt = mount("allow_other")
    mnt.path.chmod(0o777)
    user.do(create)
    assert (server.dir / "f").read_bytes() == b"mine"


@pytest.mark.once
@pytest.mark.parametrize("stranger", [ROOT, BOB], ids=["squashed root", "user"])
def test_one_users_refusal_takes_nothing_from_another(server, relay, mount, app, stranger):
    """Only older kernels drop the entry, so run this in the guest too."""
    for name in "home", "home/cwd", "home/point":
        (server.dir / name).mkdir()
        ALICE.own(server.dir / name, 0o700 if name == "home" else 0o755)
    (server.dir / "home/file").write_text("secret")
    mnt = mount("allow_other" + ("" if stranger == ROOT else ",nodefault_permissions"), via=relay)
    point = ALICE.do(os.stat, mnt / "home/point") and mnt / "home/point"
    app.call(become, ALICE)
    app.chdir(mnt / "home/cwd")
    held = app.open(mnt / "home/file", os.O_RDONLY)
    # These groups are not those of the stranger to come, so no right of this root's is cached.
    User(0, 0, (1,)).do(run, "mount", "-t", "tmpfs", "inner", point)
    if stranger == ROOT:
        relay.fault("lookup", "answer", data=replies.failure(replies.ACCES), times=ALWAYS, skip=1)

    for _ in range(2):
        for attempt, name in (
            (os.stat, "cwd"),
            (os.chdir, "cwd"),
            (os.listdir, "cwd"),
            (open, "file"),
        ):
            with fails_with(errno.EACCES):
                stranger.do(attempt, mnt / "home" / name)
        stranger.do(os.path.exists, point)
    if stranger == ROOT:
        assert ROOT.do(os.stat, f"/proc/{app.process.pid}/fd/{held}").st_size == len("secret")
    relay.command("heal")
    assert app.getcwd() == str(mnt / "home/cwd")
    assert app.readlink(f"/proc/self/fd/{held}") == str(mnt / "home/file")
    assert is_mounted(point)
    assert app.listdir(mnt / "home/cwd") == []
    run("umount", point)


@pytest.mark.once
@pytest.mark.parametrize("look, name", [(os.listdir, "."), (os.stat, "f"), (os.stat, ".")])
def test_a_refusal_does_not_outlast_its_cause(server, mount, app, look, name):
    """Only older kernels have the daemon remember one, so run this in the guest too."""
    (server.dir / "top/middle/cwd").mkdir(parents=True)
    (server.dir / "top/middle/cwd/f").touch()
    mnt = mount("allow_other,nodefault_permissions")
    app.call(become, ALICE)
    app.chdir(mnt / "top/middle/cwd")
    (mnt / "top").chmod(0o700)
    with fails_with(errno.EACCES):
        app.listdir(mnt / "top/middle/cwd")
    (mnt / "top").chmod(0o755)
    assert app.call(look, name)


@pytest.mark.once
@pytest.mark.own_server
@pytest.mark.parametrize("options, warnings", [("", 1), ("nodefault_permissions", 0)])
def test_squashing_that_the_kernels_check_defeats_is_explained(server, mount, options, warnings):
    server.dir.chmod(0o777)
    server.reconfigure(Squash="All_Squash", Anonymous_Uid=BOB.uid, Anonymous_Gid=BOB.gid)
    mnt = mount(f"allow_other,{options}")
    for name in "ab":
        ALICE.do((mnt / name).write_text, "first")
    assert mnt.log().count("nodefault_permissions") == mnt.log().count("all_squash") == warnings
