"""Values of options that mean something special to the kernel's client."""
import pytest

from harness.ctl import Ctl
from harness.daemons import invoke, one_line
from harness.tools import MIB, run

pytestmark = pytest.mark.once


def assert_servers_choice(mnt):
    settings = mnt.settings()
    for size in "rsize", "wsize":
        assert int(settings[size]) == min(int(settings[f"server.{size}_preferred"]), MIB)


def test_a_size_of_0_is_the_servers_choice(build, server, mount):
    mnt = mount("rsize=0,wsize=0")
    assert_servers_choice(mnt)
    remount = build / "nfschunkfs", server.source, mnt, "-o", "remount,rsize=0,wsize=0"
    for change in (
        lambda: mnt.set(rsize=0, wsize=0),
        lambda: Ctl(build)("set", mnt, "rsize=0", "wsize=0"),
        lambda: run(*remount),
    ):
        mnt.set(rsize=1234, wsize=1234)
        change()
        assert_servers_choice(mnt)
    assert "warning" not in mnt.log()


def test_acl_mounts_with_a_warning(mount):
    assert "umask" in mount("acl").log()
    assert "warning" not in mount("noacl").log()


def test_the_helper_replaces_a_tiny_size(build, scratch):
    helper = scratch / "mount.nfschunkfs"
    helper.symlink_to(build / "nfschunkfs")
    done = invoke(helper, "-f", "127.0.0.1:/export", scratch, "-o", "wsize=256")
    assert "below the minimum; using 4k" in one_line(done, 0)


def test_the_longest_cache_time_is_taken(mount):
    assert mount("actimeo=4294967295").settings()["acregmin"] == "2147483647"
