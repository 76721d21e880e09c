"""Choosing NFSv4, its name space, and owners."""
import errno
import os
import pwd

import pytest

from harness import replies
from harness.daemons import invoke, one_line
from harness.relay import ALWAYS
from harness.replies import V4
from harness.tools import fails_with, run

pytestmark = [pytest.mark.v4, pytest.mark.own_server]

VENDOR_LINES = {
    "efs": "nfsvers=4.1,rsize=1048576,wsize=1048576,hard,timeo=600,retrans=2,noresvport,_netdev",
    "azure-files": "vers=4,minorversion=1,sec=sys,nconnect=4,_netdev,nofail",
    "netapp": "rw,hard,rsize=262144,wsize=262144,sec=sys,vers=4.1,tcp,clientaddr=127.0.0.1",
}


@pytest.fixture
def refusal(build, scratch):
    def refused(source, options):
        (scratch / "point").mkdir(exist_ok=True)
        result = invoke(build / "nfschunkfs", source, scratch / "point", "-o", options)
        return one_line(result, 32)

    return refused


def serve_both(server, *flags):
    server.flags = ["-b", *flags]
    server.restart()


def export(number, path, pseudo):
    return (
        f'EXPORT {{ Export_Id = {number}; Path = "{path}"; Pseudo = "{pseudo}"; Access_Type = RW;'
        " Squash = No_Root_Squash; Protocols = 4; FSAL { Name = VFS; } }"
    )


def test_a_mount_with_no_options_needs_only_port_2049(server, mount):
    rules = "table ip v4 { chain in { type filter hook input priority 0; tcp dport 111 drop; }; }"
    run("nft", rules)
    try:
        mnt = mount(plain=True)
    finally:
        run("nft", "delete table ip v4")
    (mnt / "f").write_text("text")
    assert (server.dir / "f").read_text() == "text"
    assert mnt.settings()["vers"] == "4.2"


def test_version_3_stays_the_default_unless_the_export_lacks_it(server, mount):
    serve_both(server)
    assert mount(plain=True).settings()["vers"] == "3"
    serve_both(server, "-e", "Protocols = 4;")
    assert mount(plain=True).settings()["vers"] == "4.2"


def test_each_spelling_of_a_version(mount):
    spellings = {"vers=4": "4.2", "v4.1": "4.1", "nfsvers=4.2": "4.2", "minorversion=1": "4.1"}
    for options, version in spellings.items():
        assert mount(options, plain=True).settings()["vers"] == version


def test_minor_versions_that_the_server_lacks(server, mount, refusal):
    server.reconfigure(flags=["-n", "Minor_Versions = 0, 1;"])
    assert mount("vers=4", plain=True).settings()["vers"] == "4.1"
    assert "does not offer NFSv4.2" in refusal(server.source, "vers=4.2")
    server.reconfigure(flags=["-n", "Minor_Versions = 0;"])
    assert "NFSv4.0" in refusal(server.source, "rw")


def test_the_vendors_lines_mount_unchanged(server, mount):
    for name, line in VENDOR_LINES.items():
        mnt = mount(line, plain=True)
        (mnt / name).write_text(name)
        assert (server.dir / name).read_text() == name
        assert (mnt.settings()["vers"], mnt.log()) == ("4.1", "")


def test_what_cannot_be_mounted_is_named(server, refusal):
    (server.dir / "file").touch()
    assert "has no export" in refusal(f"{server.source}/missing", "vers=4")
    assert "Not a directory" in refusal(f"{server.source}/file", "vers=4")
    server.reconfigure(SecType="krb5")
    assert "Kerberos" in refusal(server.source, "vers=4")
    server.flags = []
    server.restart()
    assert "-o vers=3" in refusal(server.source, "vers=4")


def test_the_path_leads_through_symbolic_links(server, mount, refusal):
    (server.dir / "a/b").mkdir(parents=True)
    (server.dir / "a/b/in-b").touch()
    links = {"down": "a/b", "a/b/up": "..", "absolute": server.dir / "down", "loop": "loop"}
    for name, text in {**links, "file": "down/in-b", "dangling": "none"}.items():
        (server.dir / name).symlink_to(text)
    for path in "down", "absolute/", "down/../b", "down/up/./b":
        assert sorted(os.listdir(mount(source=f"{server.source}/{path}"))) == ["in-b", "up"]
    for path, cause in ("loop", "symbolic links"), ("file", "Not a dir"), ("dangling", "no export"):
        assert cause in refusal(f"{server.source}/{path}", "vers=4")


def test_the_pseudo_root_leads_into_other_filesystems(server, mount, scratch):
    other = scratch / "other"
    other.mkdir()
    run("mount", "-t", "tmpfs", "other", other)
    server.reconfigure(Pseudo="/a/one", flags=["-c", export(2, other, "/two")])
    mnt = mount(source="127.0.0.1:/")
    assert sorted(os.listdir(mnt)) == ["a", "two"]
    (mnt / "a/one/f").write_text("one")
    (mnt / "two/f").write_text("two")
    assert ((server.dir / "f").read_text(), (other / "f").read_text()) == ("one", "two")
    paths = run("find", mnt).split()
    assert len(paths) == 6 == len({os.stat(path).st_ino for path in paths})
    assert os.statvfs(mnt / "two").f_blocks != os.statvfs(mnt / "a/one").f_blocks
    with fails_with(errno.EXDEV):
        os.rename(mnt / "two/f", mnt / "a/one/g")
    with fails_with(errno.EROFS):
        (mnt / "new").mkdir()


def test_a_referral_is_named(server, mount, refusal):
    (server.dir / "away").mkdir()
    (server.dir / "here").touch()
    os.setxattr(server.dir / "away", "user.fs_location", b"elsewhere:/some/path")
    (server.dir / "away").chmod(0o1644)  # That is how nfs-ganesha knows one.
    mnt = mount()
    assert sorted(os.listdir(mnt)) == ["away", "here"]
    with fails_with(errno.EREMOTE):
        os.listdir(mnt / "away")
    assert "away is a referral to elsewhere:/some/path" in mnt.log()
    assert "referral to elsewhere:/some/path" in refusal(f"{server.source}/away", "vers=4")


def owners(path):
    return path.stat().st_uid, path.stat().st_gid


def test_owners_come_as_names_or_numbers(server, mount, scratch):
    known = [user for user in pwd.getpwall() if 0 < user.pw_uid < 10]
    expected = {user.pw_name: (user.pw_uid, user.pw_gid) for user in known} | {"x": (54321, 54322)}
    for name, ids in expected.items():
        (server.dir / name).touch()
        os.chown(server.dir / name, *ids)
    server.reconfigure(flags=["-n", "Only_Numeric_Owners = false;"])
    listed, looked_up = mount(), mount()
    assert {path.name: owners(path) for path in listed.path.iterdir()} == expected
    assert {name: owners(looked_up / name) for name in expected} == expected
    assert len(known) > 2


def test_a_server_that_refuses_numbers_gets_names(server, relay, mount):
    (server.dir / "f").touch()
    flags = ["-n", "Only_Numeric_Owners = false;", "-n", "Allow_Numeric_Owners = false;"]
    server.reconfigure(flags=flags)
    mnt = mount(via=relay)
    relay.fault("setattr", "fail", V4.BADOWNER)  # nfs-ganesha itself would take them for nobody.
    os.chown(mnt / "f", 1, 2)
    assert owners(server.dir / "f") == owners(mnt / "f") == (1, 2)
    relay.fault("setattr", "fail", V4.BADOWNER, times=ALWAYS)
    with fails_with(errno.EINVAL):
        os.chown(mnt / "f", 54321, -1)


def test_a_listing_has_the_dots_with_their_numbers(server, mnt):
    (mnt / "a/b").mkdir(parents=True)
    lines = run("ls", "-fi", mnt / "a/b").splitlines()
    numbers = [(server.dir / name).stat().st_ino for name in ("a/b", "a")]
    assert [line.split() for line in lines] == [[str(numbers[0]), "."], [str(numbers[1]), ".."]]


def test_times_reach_beyond_those_of_version_3(server, mnt):
    (mnt / "f").touch()
    times = -(10**17) - 1, 2**33 * 10**9 + 5
    os.utime(mnt / "f", ns=times)
    for root in mnt, server.dir:
        assert ((root / "f").stat().st_atime_ns, (root / "f").stat().st_mtime_ns) == times


def test_rmdir_spares_a_file_that_has_taken_the_name(server, mount):
    one, two = mount("actimeo=3600"), mount()
    (one / "name").mkdir()
    (two / "name").rmdir()
    (two / "name").write_text("data")
    with fails_with(errno.ENOTDIR):
        (one / "name").rmdir()
    assert (server.dir / "name").read_text() == "data"


def test_an_exclusive_create_does_without_a_verifier(server, relay, mount):
    mnt = mount(via=relay)
    relay.fault("create", "answer", data=replies.failure(V4.NOTSUPP))
    os.close(os.open(mnt / "f", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640))
    assert (server.dir / "f").stat().st_mode & 0o777 == 0o640
    assert len(relay.calls("create")) == 2
