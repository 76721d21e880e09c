"""Mounting through mount(8) and fstab, with the helpers that `make install` puts in place."""
import errno
import os
import shutil
from pathlib import Path

import pytest
from harness.daemons import daemons_of, end_of, invoke, one_line
from harness.mount import CONTROL, is_mounted
from harness.tools import fails_with, run
from harness.users import ALICE, User, covered, fuse_device

pytestmark = [pytest.mark.once, pytest.mark.own_server]
TYPES = ["nfschunkfs", "fuse.nfschunkfs"]

VENDOR_LINES = {
    "oracle": "rw,bg,hard,nointr,rsize=32768,wsize=32768,tcp,actimeo=0,vers=3,timeo=600",
    "oracle-on-google": "rw,bg,hard,nointr,rsize=32768,wsize=32768,tcp,vers=3,timeo=600,nconnect=8",
    "azure-netapp": "bg,rw,hard,noatime,nolock,rsize=65536,wsize=65536,vers=3,tcp,_netdev",
    "azure-blob": "defaults,sec=sys,vers=3,nolock,proto=tcp,nofail,_netdev",
    "azure-hpc-cache": "hard,proto=tcp,mountproto=tcp,retry=30",
    "google-filestore": "hard,timeo=600,retrans=3,rsize=262144,wsize=1048576,resvport,async",
    "alibaba": "vers=3,nolock,proto=tcp,rsize=1048576,wsize=1048576,hard,timeo=600,retrans=2,"
    "noresvport",
    "proc-mounts": "rw,relatime,vers=3,rsize=1048576,wsize=1048576,namlen=255,hard,proto=tcp,"
    "timeo=600,retrans=2,sec=sys,mountaddr=127.0.0.1,mountvers=3,mountport=2050,mountproto=udp,"
    "local_lock=none,addr=127.0.0.1",
}


@pytest.fixture
def point(build, scratch, server):
    """An empty mount point, on a machine where the helpers are installed."""
    root = scratch / "installed"
    run("make", "-C", build, "install-exec", f"bindir={root}/bin", f"mounthelperdir={root}/sbin")
    system = scratch / "sbin"
    system.mkdir()
    run("mount", "--bind", "/sbin", system)
    for program in system.iterdir():
        if not (root / "sbin" / program.name).exists():
            target = program.readlink() if program.is_symlink() else program
            (root / "sbin" / program.name).symlink_to(target)
    path = scratch / "point"
    path.mkdir()
    with covered("/sbin", root / "sbin"):
        yield path
    if is_mounted(path):
        with end_of(path):
            run("umount", path)


def mount(server, point, options="defaults", flags=(), kind="nfschunkfs"):
    return invoke("mount", *flags, "-t", kind, "-o", options, server.source, point)


def flags_of(point):
    return set(run("findmnt", "-n", "-o", "OPTIONS", point).strip().split(","))


def setting(point, name):
    return os.getxattr(point, CONTROL + name).decode().strip()


@pytest.mark.parametrize("kind", TYPES)
def test_fstab_mounts_once_and_for_everyone(server, scratch, point, kind):
    (server.dir / "file").write_text("hello")
    fstab = scratch / "fstab"
    fstab.write_text(f"{server.source} {point} {kind} _netdev,x-systemd.automount,rsize=1234 0 0\n")
    for _ in range(2):
        run("mount", "--all", "--fstab", fstab)
    assert invoke("mount", "--fstab", fstab, point).returncode == 32
    listed = run("findmnt", "-nr", "-o", "SOURCE,FSTYPE", point)
    assert listed == f"{server.source} fuse.nfschunkfs\n"
    assert setting(point, "rsize") == "1234"
    assert ALICE.do((point / "file").read_text) == "hello"


@pytest.mark.parametrize("options, uid", [("defaults", 0), ("nosuid", ALICE.uid)])
def test_setuid_programs_work_as_on_the_kernels_client(server, point, options, uid):
    shutil.copy("/usr/bin/id", server.dir)
    (server.dir / "id").chmod(0o4755)
    assert mount(server, point, options).returncode == 0
    assert run(*ALICE.prefix, "env", point / "id", "-u") == f"{uid}\n"
    assert "nodev" not in flags_of(point)


def test_generic_flags_reach_the_kernel(server, point):
    assert mount(server, point, "ro,nodev,noexec,sync,relatime,noallow_other").returncode == 0
    assert flags_of(point) >= {"ro", "nodev", "noexec", "sync"}
    with fails_with(errno.EROFS):
        (point / "file").touch()
    with fails_with(errno.EACCES):
        ALICE.do(os.listdir, point)


@pytest.mark.parametrize("vendor", VENDOR_LINES)
@pytest.mark.v3
def test_recommended_lines_mount_unchanged(server, point, vendor):
    done = mount(server, point, VENDOR_LINES[vendor])
    assert (done.returncode, done.stderr) == (0, "")
    (point / "file").write_text("hello")
    assert (server.dir / "file").read_text() == "hello"


@pytest.mark.parametrize("kind", TYPES)
def test_fake_verbose_and_sloppy(server, point, kind):
    assert "would mount" in one_line(mount(server, point, flags=["-fvn"], kind=kind), 0)
    assert "'wsize'?" in one_line(mount(server, point, "wsiz=1k", ["-f"], kind), 1)
    assert "Kerberos" in one_line(mount(server, point, "sec=krb5,udp", ["-s"], kind), 1)
    assert not is_mounted(point) and not daemons_of(point)
    assert mount(server, point, "wsiz=1k,rsize=1k", ["-s"], kind).returncode == 0
    assert setting(point, "rsize") == "1024"


def test_an_unreachable_server_is_a_mount_failure(server, point):
    assert "refused" in one_line(mount(server, point, "port=9,mountport=9,retry=0"), 32)


def test_an_oversized_transfer_is_lowered(server, point):
    assert "above the maximum" in one_line(mount(server, point, "rsize=4194304"), 0)
    assert setting(point, "rsize") == "1048576"


@pytest.mark.parametrize("option", ["timeo=5", "soft", "vers=2", "nolock", "noac", "debug"])
def test_a_remount_names_the_option_that_it_cannot_apply(server, point, option):
    assert mount(server, point, "wsize=8k").returncode == 0
    refusal = invoke("mount", "-o", f"remount,ro,wsize=4k,{option}", point)
    assert f"cannot apply {option}" in one_line(refusal, 32)
    assert (setting(point, "wsize"), "rw" in flags_of(point)) == ("8192", True)


def test_a_remount_says_that_sync_stays(server, point):
    assert mount(server, point, "sync").returncode == 0
    assert "stays sync" in one_line(invoke("mount", "-o", "remount,async", point), 0)


@pytest.mark.parametrize("options", [*VENDOR_LINES.values(), "allow_root,noac,acregmin=9,nolock"])
@pytest.mark.v3
def test_a_remount_may_repeat_the_options_of_the_mount(server, point, options):
    options = ",".join(word for word in options.split(",") if not word.startswith("mountp"))
    assert mount(server, point, options).returncode == 0
    run("mount", "-o", f"remount,{options},ro", point)
    assert "ro" in flags_of(point)


def test_umount_finds_the_mounts_by_their_type(server, point):
    assert mount(server, point).returncode == 0
    with end_of(point):
        run("umount", "-a", "-t", "fuse.nfschunkfs")
    assert not is_mounted(point)


def test_remount_changes_flags_and_tunables(server, point):
    assert mount(server, point, "rsize=4k,wsize=8k").returncode == 0
    run("mount", "-o", "remount,ro,wsize=1234", point)
    with fails_with(errno.EROFS):
        (point / "file").touch()
    assert (setting(point, "rsize"), setting(point, "wsize")) == ("4096", "1234")
    run("mount", "-o", "remount,rw,profile=lan-1g", point)
    (point / "file").touch()
    assert setting(point, "profile") == "lan-1g"
    assert not flags_of(point) & {"nosuid", "nodev"}
    assert len(daemons_of(point)) == 1


def test_a_user_mounts_what_fstab_allows(server, scratch, point):
    nobody = User(65534, 65534)
    nobody.own(point, 0o755)
    nobody.own(server.dir, 0o755)
    fstab = scratch / "fstab"
    fstab.write_text(f"{server.source} {point} fuse.nfschunkfs user,noauto 0 0\n")
    with covered(Path("/etc/fstab"), fstab), fuse_device(scratch, 0o666):
        run(*nobody.prefix, "mount", point)
        nobody.do((point / "file").write_text, "hello")
        assert flags_of(point) >= {"nosuid", "nodev", "user_id=65534"}
        with end_of(point):
            run(*nobody.prefix, "fusermount3", "-u", point)
    assert (server.dir / "file").stat().st_uid == nobody.uid
