"""sec=krb5, krb5i and krb5p, against MIT's KDC and nfs-ganesha."""
import errno
import fcntl
import json
import os
import shutil
import signal
import time
from collections import defaultdict
from pathlib import Path

import pytest

from harness.application import Application
from harness.ctl import Ctl
from harness.daemons import end_of, invoke
from harness.realm import FIRST, SECOND, THIRD
from harness.relay import extents
from harness.tls import TlsFront
from harness.tools import KIB, MIB, background, fails_with, noise, run, same, wait_until
from harness.users import covered, fuse_device

pytestmark = [pytest.mark.tcp, pytest.mark.since_v3, pytest.mark.own_server, pytest.mark.clear]
MARKER = b"a marker in clear text"
SERVICES = {"sys": 0, "krb5": 1, "krb5i": 2, "krb5p": 3}
GANESHAS_WINDOW = 32
SHARED = "sec=krb5p,allow_other,nodefault_permissions"


@pytest.fixture
def flavors():
    return "krb5, krb5i, krb5p"


@pytest.fixture(autouse=True)
def open_export(server):
    server.dir.chmod(0o777)


@pytest.fixture
def app_of(mount):
    """Makes an Application that is that user."""
    apps = []

    def make(user):
        apps.append(app := Application())
        app.setgroups([])
        app.setgid(user.gid)
        app.setuid(user.uid)
        return app

    yield make
    for app in apps:
        app.kill()


def write_and_read(server, mnt, data):
    (mnt / "f").write_bytes(data)
    same((server.dir / "f").read_bytes(), data)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), data)


def services(relay):
    return {call.service for call in relay.calls("write") + relay.calls("read")}


def await_expiry(user):
    wait_until(lambda: invoke(*user.prefix, "klist", "-s").returncode)
    time.sleep(1)  # The daemon knows the end to a second.


@pytest.mark.parametrize("flavor", ["krb5", "krb5i", "krb5p"])
def test_sizes_stay_exact_and_only_krb5p_hides_the_data(
    server, relay, mount, build, scratch, flavor
):
    relay.set(capture=scratch / "wire")
    mnt = mount(f"sec={flavor},rsize=1M,wsize=70001,dirty_age=1h,nconnect=2", via=relay)
    data = (MARKER * MIB)[: 3 * MIB + 1]
    write_and_read(server, mnt, data)
    for procedure, size in ("read", MIB), ("write", 70001):
        expected = [(at, min(size, len(data) - at)) for at in range(0, len(data), size)]
        assert extents(relay.calls(procedure)) == expected
    assert mnt.settings()["sec"] == flavor
    mountstats = run(build / "nfschunkctl", "stats", mnt, "--mountstats")
    assert f"\tflavor=6,pseudoflavor={390002 + SERVICES[flavor]}\n" in mountstats
    assert {call.service for call in relay.calls() if call.procedure != "null"} == {
        SERVICES[flavor]
    }
    wire = (scratch / "wire").read_bytes()
    assert len(wire) > 2 * len(data) and (MARKER in wire) == (flavor != "krb5p")


@pytest.mark.parametrize("direction", ["call", "reply"])
@pytest.mark.parametrize("flavor", ["krb5i", "krb5p"])
def test_a_flipped_bit_is_rejected(server, relay, mount, flavor, direction):
    mnt = mount(f"sec={flavor},timeo=10", via=relay)
    relay.set(flip=f"{direction},{100 * KIB}")
    write_and_read(server, mnt, noise(MIB))
    assert mnt.stats()["rpc.write.retrans" if direction == "call" else "rpc.read.retrans"] >= 1
    assert direction == "call" or "fails its Kerberos checksum" in mnt.log()


@pytest.mark.once
@pytest.mark.parametrize("offset", [8, 48], ids=["accepted", "success"])
def test_a_damaged_status_loses_no_data(server, relay, mount, offset):
    mnt = mount("sec=krb5p", via=relay)
    relay.fault("write", "patch", offset, bytes.fromhex("00000001"))
    write_and_read(server, mnt, MARKER)
    assert mnt.stats()["server.bad_replies"] == 1


@pytest.mark.once
def test_the_same_flip_goes_unseen_without_integrity(server, relay, mount):
    (server.dir / "f").write_bytes(noise(MIB))
    mnt = mount("sec=krb5", via=relay)
    relay.set(flip=f"reply,{100 * KIB}")
    assert sum(a != b for a, b in zip((mnt / "f").read_bytes(), noise(MIB))) == 1


@pytest.mark.once
@pytest.mark.parametrize("flavor", ["krb5", "krb5p"])
def test_a_forged_reply_is_never_believed(server, relay, mount, flavor):
    (server.dir / "f").touch()
    mnt = mount(f"sec={flavor}", via=relay)
    no_such_file = bytes.fromhex("00000001" + "00" * 16 + "00000002" + "00" * 4)
    relay.fault("lookup", "answer", data=no_such_file)
    relay.fault("lookup", "patch", 40, b"forged")  # Inside the verifier.
    assert (mnt / "f").exists()
    assert len(relay.faulted()) == mnt.stats()["server.bad_replies"] == 2


def test_calls_stay_within_the_window_and_pass_a_slow_one(server, relay, mount):
    mnt = mount("sec=krb5i,wsize=4k,wdepth=200,dirty_age=1h", via=relay)
    relay.set(delay="20ms")
    relay.fault("write", "hold_call", 1500)
    write_and_read(server, mnt, noise(2 * MIB))
    assert not any(n for key, n in mnt.stats().items() if key.endswith(".retrans"))
    writes = relay.calls("write")
    assert max(call.in_flight for call in writes) > GANESHAS_WINDOW
    by_context = defaultdict(list)
    for call in relay.transmissions():
        by_context[call.context].append(call.sequence)
    assert all(
        len(set(numbers)) == len(numbers) for n, numbers in by_context.items() if any(numbers)
    )
    held = writes[0]
    last = max(call.sequence for call in writes if call.context == held.context)
    assert last - held.sequence < GANESHAS_WINDOW


@pytest.mark.v3
def test_a_late_reply_counts_though_copies_have_followed(server, relay, mount):
    mnt = mount("sec=krb5p,timeo=2,retrans=20", via=relay)
    relay.fault("mkdir", "hold_reply", 1000)
    relay.fault("mkdir", "drop_call", times=100)
    (mnt / "d").mkdir()
    assert len({call.sequence for call in relay.transmissions("mkdir")}) >= 3
    assert mnt.stats()["server.connects"] == 1


def test_two_users_stay_apart(server, realm, mount):
    mnt = mount(SHARED)
    for user in FIRST, SECOND:
        realm.kinit(user)
        user.do((mnt / str(user.uid)).mkdir, 0o700)
        user.do((mnt / f"{user.uid}/secret").write_bytes, MARKER)
        assert (server.dir / f"{user.uid}/secret").stat().st_uid == user.uid
    for user, other in (FIRST, SECOND), (SECOND, FIRST):
        assert user.do((mnt / f"{user.uid}/secret").read_bytes) == MARKER
        with fails_with(errno.EACCES):
            other.do((mnt / f"{user.uid}/secret").read_bytes)


@pytest.mark.parametrize("options", ["", "default_permissions,nocto,actimeo=600"])
def test_without_a_ticket_nothing_comes_from_the_cache(server, realm, mount, options):
    (server.dir / "d").mkdir()
    (server.dir / "d/public").write_bytes(MARKER)
    (server.dir / "d/link").symlink_to("public")
    mnt = mount(f"{SHARED},{options}")
    realm.kinit(FIRST)
    looks = [
        (os.listdir, mnt.path),
        (os.listdir, mnt / "d"),
        (os.stat, mnt / "d/public"),
        (os.readlink, mnt / "d/link"),
        (Path.read_bytes, mnt / "d/public"),
    ]
    for look in looks:
        assert FIRST.do(*look)
        with fails_with(errno.EACCES):
            SECOND.do(*look)
    assert mnt.log().count("user bin (uid 2)") == 1 and "kinit" in mnt.log()
    realm.kinit(SECOND)
    assert all(SECOND.do(*look) for look in looks)


@pytest.mark.once
def test_only_a_users_own_cache_is_read(realm, mount, monkeypatch):
    realm.kinit(FIRST)
    realm.kinit(SECOND)
    # The one that the daemon was told of, which anybody could read.
    monkeypatch.setenv("KRB5CCNAME", str(shutil.copy(realm.cache(FIRST), realm.dir / "mounters")))
    (realm.dir / "mounters").chmod(0o644)
    mnt = mount(SHARED)
    with fails_with(errno.EACCES):
        THIRD.do(os.listdir, mnt)
    # One that another user has left under this user's name.
    FIRST.own(shutil.copy(realm.cache(FIRST), realm.cache(THIRD)), 0o666)
    with fails_with(errno.EACCES):
        THIRD.do(os.listdir, mnt)
    # Their own, which root could read and they cannot.
    realm.cache(SECOND).chmod(0)
    with fails_with(errno.EACCES):
        SECOND.do(os.listdir, mnt)
    realm.cache(SECOND).chmod(0o600)
    assert SECOND.do(os.listdir, mnt) == []


@pytest.mark.once
def test_a_logins_cache_is_found(server, realm, mount, scratch):
    realm.kinit(FIRST)
    mnt = mount(SHARED)
    (scratch / "tmp").mkdir()
    realm.cache(FIRST).rename(scratch / f"tmp/krb5cc_{FIRST.uid}_login")
    with covered("/tmp", scratch / "tmp"):
        FIRST.do((mnt / "f").touch)
    assert (server.dir / "f").stat().st_uid == FIRST.uid


def test_unsent_data_waits_for_kinit_and_holds_up_nobody(server, realm, mount, app_of):
    mnt = mount(f"{SHARED},wsize=1M,dirty_age=1h,cache_size=16M,soft,timeo=10")
    first, second = app_of(FIRST), app_of(SECOND)
    realm.kinit(SECOND)
    realm.kinit(FIRST, "-l", "3s")
    data = noise(MIB + 1000)
    # Part of each is on the server, uncommitted, and the rest is yet to be sent.
    files = {f"kept{n}": first.create(mnt / f"kept{n}", data) for n in range(4)}
    await_expiry(FIRST)
    for fd in files.values():
        first.write(fd, data)
    with fails_with(errno.EACCES):
        first.mkdir(mnt / "d")
    assert second.stat(mnt / "kept0").st_size == 2 * len(data)
    first.begin(os.fsync, files["kept0"])

    second.close(second.create(mnt / "other", noise(16 * MIB)))
    same((server.dir / "other").read_bytes(), noise(16 * MIB))
    assert not first.done(1.5) and (server.dir / "kept0").stat().st_size < 2 * len(data)
    assert "user daemon (uid 1)" in mnt.log() and "kinit" in mnt.log()

    realm.kinit(FIRST)
    first.result()
    for name, fd in files.items():
        first.close(fd)
        same((server.dir / name).read_bytes(), 2 * data)
    assert mnt.stats()["cache.lost_bytes"] == 0


def write_all(fd, data):
    for at in range(0, len(data), 128 * KIB):
        os.write(fd, data[at : at + 128 * KIB])


@pytest.mark.once
def test_a_cache_full_of_kept_data_holds_up_nobody(server, realm, mount, app_of):
    (server.dir / "source").write_bytes(noise(4 * MIB))
    mnt = mount(f"{SHARED},cache_size=32M,rsize=64k,pagecache=off")
    streamer, scatterer = app_of(FIRST), app_of(FIRST)
    realm.kinit(FIRST, "-l", "3s")
    stream = streamer.create(mnt / "stream")
    small = [scatterer.create(mnt / f"small{n}") for n in range(12)]
    await_expiry(FIRST)
    streamer.begin(write_all, stream, noise(24 * MIB))
    wait_until(lambda: mnt.stats()["cache.writers_held"])
    # These take what the cache allows to files with little unsent.
    for fd in small[:8]:
        scatterer.write(fd, noise(250 * KIB))
    scatterer.begin(os.write, small[8], noise(250 * KIB))
    time.sleep(1.5)

    (mnt / "roots").write_bytes(noise(4 * MIB))
    same((server.dir / "roots").read_bytes(), noise(4 * MIB))
    with open(mnt / "source", "rb", buffering=0) as source:
        same(b"".join(iter(lambda: source.read(64 * KIB), b"")), noise(4 * MIB))
    assert mnt.stats()["cache.readahead.bytes"] and not streamer.done()
    realm.kinit(FIRST)
    streamer.result()
    streamer.close(stream)
    same((server.dir / "stream").read_bytes(), noise(24 * MIB))


@pytest.mark.once
def test_an_open_file_stays_fresh_though_another_opener_has_no_ticket(server, realm, mount, app_of):
    (server.dir / "f").write_bytes(b"old")
    mnt, other = mount(f"{SHARED},actimeo=1"), mount("sec=krb5p")
    first, second = app_of(FIRST), app_of(SECOND)
    realm.kinit(SECOND)
    realm.kinit(FIRST, "-l", "2s")
    first.open(mnt / "f", os.O_RDONLY)
    fd = second.open(mnt / "f", os.O_RDONLY)
    first.open(mnt / "f", os.O_RDONLY)
    await_expiry(FIRST)
    assert second.pread(fd, 3, 0) == b"old"
    (other / "f").write_bytes(b"new")
    wait_until(lambda: second.pread(fd, 3, 0) == b"new", 10)


@pytest.mark.v4
def test_anothers_data_outlasts_a_soft_timeout_while_the_mounter_has_no_ticket(
    server, realm, mount, app_of
):
    mnt = mount(f"{SHARED},soft,timeo=5,retrans=0,dirty_age=1h")
    first = app_of(FIRST)
    realm.kinit(FIRST)
    fd = first.create(mnt / "f", noise(100 * KIB))
    server.restart()
    hidden = realm.keytab.rename(realm.dir / "hidden")
    first.begin(os.close, fd)
    assert not first.done(3) and "user root" in mnt.log()
    hidden.rename(realm.keytab)
    first.result()
    same((server.dir / "f").read_bytes(), noise(100 * KIB))


def test_data_outlives_a_crash_while_there_is_no_ticket(server, realm, mount, app_of):
    mnt = mount(f"{SHARED},wsize=64k,dirty_age=1h")
    first = app_of(FIRST)
    realm.kinit(FIRST)
    fd = first.create(mnt / "f", noise(MIB))
    wait_until(lambda: mnt.stats()["cache.unstable_bytes"] == MIB)
    realm.cache(FIRST).unlink()
    server.crash()
    server.start()
    first.begin(os.close, fd)
    wait_until(lambda: "user daemon" in mnt.log())
    (mnt / "roots").write_bytes(MARKER)
    assert not first.done()
    realm.kinit(FIRST)
    first.result()
    same((server.dir / "f").read_bytes(), noise(MIB))


@pytest.mark.v4
def test_data_outlives_the_session_of_a_mounter_without_a_ticket(
    server, realm, mount, app, monkeypatch
):
    realm.kinit(FIRST)
    monkeypatch.setenv("KRB5_KTNAME", "/dev/null")
    monkeypatch.setenv("KRB5CCNAME", str(realm.cache(FIRST)))
    mnt = mount("sec=krb5p,soft,dirty_age=1h")
    fd = app.create(mnt / "f", noise(100 * KIB))
    realm.cache(FIRST).unlink()
    server.restart()
    app.begin(os.close, fd)
    # By then the attempts at a session are further apart than those at the data.
    assert not app.done(2.7) and "kinit" in mnt.log()
    realm.kinit(FIRST)
    app.result()
    same((server.dir / "f").read_bytes(), noise(100 * KIB))
    assert (server.dir / "f").stat().st_uid == FIRST.uid


@pytest.mark.once
def test_an_expired_context_is_renewed_unnoticed(server, realm, relay, mount, app_of):
    mnt = mount(SHARED, via=relay)
    first = app_of(FIRST)
    realm.kinit(FIRST, "-l", "2s")
    fd = first.create(mnt / "f")
    realm.kinit(FIRST)
    relay.forget()
    wait_until(
        lambda: first.write(fd, b"x")
        and first.fsync(fd)
        or len({call.context for call in relay.calls("write")}) > 1
    )
    first.close(fd)
    assert mnt.stats()["rpc.write.errors"] == 0 and "kinit" not in mnt.log()


@pytest.mark.v4
def test_a_lock_is_given_back_without_a_ticket(server, realm, mount, app_of):
    mnt, other = mount(SHARED), mount("sec=krb5p")
    first = app_of(FIRST)
    realm.kinit(FIRST, "-l", "2s")
    fd = first.create(mnt / "f")
    first.call(fcntl.lockf, fd, fcntl.LOCK_EX)
    with open(other / "f", "w") as file:
        with fails_with(errno.EAGAIN):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        await_expiry(FIRST)
        first.close(fd)
        background(fcntl.lockf, file, fcntl.LOCK_EX).result(10)


@pytest.mark.once
def test_a_silent_kdc_holds_up_only_who_needs_it(server, realm, mount, app_of):
    mnt = mount(f"{SHARED},soft,timeo=2,retrans=0")
    first = app_of(FIRST)
    realm.kinit(FIRST)
    realm.process.send_signal(signal.SIGSTOP)
    first.begin(os.statvfs, mnt.path)
    assert not first.done(0.6)
    write_and_read(server, mnt, noise(MIB))
    assert not first.done()
    realm.process.send_signal(signal.SIGCONT)
    first.result()
    assert "not responding" not in mnt.log()


def test_a_user_mounts_without_root(build, scratch, server, realm, refusal):
    program = shutil.copy(build / "nfschunkfs", scratch)
    point = scratch / "point"
    THIRD.own(point, 0o755)
    line = refusal("sec=krb5p", THIRD.prefix, program)
    assert "user nobody" in line and "kinit" in line
    cache = realm.dir / "caches/elsewhere"
    realm.kinit(THIRD, "-c", cache)
    with fuse_device(scratch, 0o666):
        run(*THIRD.prefix, "env", f"KRB5CCNAME={cache}", program, server.source, point)
        THIRD.do((point / "f").write_bytes, MARKER)
        with end_of(point):
            run(*THIRD.prefix, "fusermount3", "-u", point)
    assert (server.dir / "f").stat().st_uid == THIRD.uid


@pytest.mark.parametrize(
    "flavors, choices",
    [
        ("krb5, krb5i", {"": "krb5i", "sec=krb5p:krb5:krb5i": "krb5", "sec=sys:krb5i": "krb5i"}),
        ("krb5p, sys", {"": "sys", "sec=krb5p:sys": "krb5p", "sec=krb5i:sys": "sys"}),
    ],
)
def test_the_flavour_is_one_that_both_sides_name(server, relay, mount, choices):
    for options, chosen in choices.items():
        relay.forget()
        mnt = mount(options, via=relay)
        write_and_read(server, mnt, MARKER)
        assert mnt.settings()["sec"] == chosen and services(relay) == {SERVICES[chosen]}


@pytest.mark.parametrize("flavors", ["krb5, sys"])
def test_it_never_goes_below_what_was_asked_for(relay, refusal):
    assert "sec=" in refusal(f"{relay.options},sec=krb5p:krb5i")
    assert all(
        call.service >= SERVICES["krb5i"] for call in relay.calls() if call.procedure != "null"
    )


@pytest.mark.once
def test_what_is_missing_is_named(server, realm, refusal, monkeypatch):
    monkeypatch.setenv("KRB5_KTNAME", "/none")
    for options in "sec=krb5p", "rw":
        assert "user root (uid 0) has no usable Kerberos ticket" in refusal(options)
    run("kadmin.local", "cpw", "-randkey", "nfs/localhost", env=realm.administration)
    monkeypatch.setenv("KRB5CCNAME", str(realm.cache(FIRST)))
    realm.kinit(FIRST)
    assert "the server rejects the ticket" in refusal("sec=krb5p")
    realm.kinit(FIRST)
    run("kadmin.local", "delprinc", "nfs/localhost", env=realm.administration)
    assert "nfs/localhost@TEST not found" in refusal("sec=krb5p")
    realm.stop()
    assert "the KDC can be reached" in refusal("sec=krb5p")


@pytest.mark.once
def test_kerberos_runs_under_tls(build, scratch, certificates, server, relay, mount):
    front = TlsFront(build, scratch, certificates, relay)
    try:
        mnt = mount("sec=krb5", via=front)
        write_and_read(server, mnt, noise(MIB))
        mnt.unmount()
    finally:
        front.close()
    assert services(relay) == {SERVICES["krb5"]}


@pytest.mark.once
def test_explain_blames_the_protection_only_where_it_is_the_limit(build, server, relay, mount):
    def explain(mnt, size):
        (server.dir / str(size)).write_bytes(bytes(size))
        command = "dd", f"if={mnt}/{size}", "of=/dev/null", "bs=1M"
        return json.loads(Ctl(build)("explain", mnt, "--json", "--", *command))

    # The lower priority keeps the daemon the limit, and not the server, on a busy machine.
    report = explain(mount("sec=krb5p", prefix=["nice", "-n", "5"]), 64 * MIB)
    assert report["limit"] == "protection", report["account"]
    assert "cryptography" in report["account"] and "xprtsec=tls" in report["advice"]
    relay.set(rate="4M")
    assert explain(mount("sec=krb5p,rsize=32k", via=relay), 2 * MIB)["limit"] == "bandwidth"
