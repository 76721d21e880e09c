"""A link that breaks, and a server that goes away and comes back."""
import errno
import os
import resource
import signal
import time


import pytest

from harness.mount import CONTROL, is_mounted
from harness.relay import ALWAYS
from harness.tools import KIB, MIB, fails_with, noise, run, same, wait_until

DATA = noise(300 * KIB)
# Inside the record mark, the RPC header, the NFS header and the data.
CUT_POINTS = [0, 2, 4, 9, 30, 100, 135, 3000, 8000]


@pytest.mark.parametrize("action", ["cut_call", "cut_reply"])
def test_a_cut_at_any_byte_loses_nothing(server, relay, mount, action):
    mnt = mount("rsize=8k,wsize=8k,timeo=5", via=relay)
    for point in CUT_POINTS:
        for procedure in "write", "read":
            relay.fault(procedure, action, point, skip=7)
        (mnt / str(point)).write_bytes(DATA)
        same((server.dir / str(point)).read_bytes(), DATA)
        mnt.drop_caches()
        same((mnt / str(point)).read_bytes(), DATA)
    assert len(relay.faulted()) == 2 * len(CUT_POINTS)


@pytest.mark.parametrize("action", ["drop_call", "drop_reply", "cut_reply"])
def test_an_unanswered_call_is_sent_again_under_its_xid(server, relay, mount, action):
    mnt = mount("wsize=8k,timeo=3", via=relay)
    relay.fault("write", action, skip=3)
    (mnt / "f").write_bytes(DATA)
    same((server.dir / "f").read_bytes(), DATA)
    (lost,) = relay.faulted()
    again = [call.xid for call in relay.transmissions("write") if call.offset == lost.offset]
    assert len(again) >= 2 and set(again) == {lost.xid}
    assert mnt.stats()["rpc.write.retrans"] >= 1


@pytest.mark.tcp
def test_a_cut_while_reconnecting(server, relay, mount):
    """Each connection opens with a NULL call."""
    mnt = mount(via=relay)
    relay.fault("null", "cut_call", 10)
    relay.fault("null", "cut_reply", 10)
    relay.fault("create", "cut_call")
    (mnt / "f").write_bytes(b"third time")
    assert (server.dir / "f").read_bytes() == b"third time"
    assert len(relay.faulted("null")) == 2


@pytest.mark.tcp
def test_a_silent_connection_is_replaced(server, relay, mount):
    mnt = mount("timeo=3", via=relay)
    relay.command("silence")
    (mnt / "f").write_bytes(DATA)
    same((server.dir / "f").read_bytes(), DATA)


@pytest.mark.tcp
def test_an_idle_connection_may_close_unremarked(server, relay, mount):
    mnt = mount(via=relay)
    relay.command("cut")
    (mnt / "f").write_bytes(b"after")
    assert (server.dir / "f").read_bytes() == b"after"
    assert "not responding" not in mnt.log()


@pytest.mark.since_v3
@pytest.mark.own_server
@pytest.mark.parametrize("then", ["fsync", "close", "write more", "read", "truncate"])
def test_uncommitted_data_survives_a_server_crash(server, mount, app, then):
    mnt = mount("wsize=4k,dirty_age=1h,timeo=5,actimeo=0,pagecache=off")
    fd = app.open(mnt / "f", os.O_RDWR | os.O_CREAT)
    app.write(fd, DATA)
    wait_until(lambda: mnt.stats()["cache.unstable_bytes"] == len(DATA))
    server.crash()
    assert (server.dir / "f").read_bytes() != DATA
    server.start()

    expected = DATA
    if then == "write more":
        app.write(fd, DATA)
        expected = DATA * 2
    elif then == "read":
        assert app.fstat(fd).st_size == len(DATA)
        same(app.pread(fd, MIB, 0), DATA)
    elif then == "truncate":
        app.ftruncate(fd, 100_000)
        expected = DATA[:100_000]
    app.call(os.close if then == "close" else os.fsync, fd)
    server.crash()
    same((server.dir / "f").read_bytes(), expected)
    server.start()
    assert mnt.stats()["cache.rewritten_bytes"] > 0


@pytest.mark.own_server
def test_a_hard_mount_waits_quietly_and_logs_once(server, mount, app):
    mnt = mount("timeo=15,retrans=1")
    fd = app.create(mnt / "f", b"patient")
    server.stop()
    app.begin(os.fsync, fd)
    wait_until(lambda: mnt.stats()["server.down"])
    before = mnt.cpu_seconds()
    assert not app.done(2)
    assert mnt.cpu_seconds() - before < 0.2
    server.start()
    app.result()
    assert (server.dir / "f").read_bytes() == b"patient"
    assert (mnt.log().count("not responding"), mnt.log().count("responding again")) == (1, 1)
    assert (mnt.stats()["server.outages"], mnt.stats()["server.down"]) == (1, 0)


@pytest.mark.own_server
@pytest.mark.before_v4
def test_the_portmapper_is_asked_again(server, mount):
    mnt = mount("timeo=2,retrans=1")
    server.stop()
    server.port += 10
    server.start()
    (mnt / "f").write_bytes(b"moved")
    assert (server.dir / "f").read_bytes() == b"moved"


@pytest.mark.parametrize("option, code", [("soft", errno.EIO), ("softerr", errno.ETIMEDOUT)])
def test_a_soft_mount_gives_up_and_recovers(server, relay, mount, app, option, code):
    (server.dir / "old").write_bytes(b"old")
    mnt = mount(f"{option},timeo=3,retrans=2,dirty_age=1h,prefetch=off", via=relay)
    reader = app.open(mnt / "old", os.O_RDONLY)
    writer = app.create(mnt / "new", b"doomed")
    relay.fault("any", "drop_call", times=ALWAYS)
    for call in (os.mkdir, mnt / "d"), (os.fsync, writer):
        start = time.monotonic()
        with fails_with(code):
            app.call(*call)
        assert time.monotonic() - start >= 0.3
    # The kernel turns any failure to fill a page into EIO.
    with fails_with(code, errno.EIO):
        app.read(reader, 10)
    wait_until(lambda: mnt.stats()["server.in_flight"] == 0)
    relay.command("heal")
    assert app.read(reader, 10) == b"old"
    app.close(writer)
    (mnt / "later").write_bytes(b"fine")
    assert (server.dir / "later").read_bytes() == b"fine"


def write_for_ever(fd):
    while True:
        os.write(fd, DATA)


def begin_waiting(app, mnt, relay, what):
    """Leaves the application in a system call that waits for the frozen server."""
    flags = os.O_DIRECT if what == "direct read" else 0
    reader = app.open(mnt / "old", os.O_RDONLY | flags)
    writer = app.create(mnt / "new", b"unsent")
    relay.command("freeze")
    calls = {
        "lookup": (os.stat, mnt / "missing"),
        "open": (os.open, mnt / "old", os.O_RDONLY),
        "listing": (os.listdir, mnt.path),
        "statfs": (os.statvfs, mnt.path),
        "rename": (os.rename, mnt / "old", mnt / "renamed"),
        "read": (os.read, reader, 100),
        "direct read": (os.read, reader, 100),
        "write": (write_for_ever, writer),
        "truncate": (os.ftruncate, writer, 100),
        "fsync": (os.fsync, writer),
        "close": (os.close, writer),
    }
    app.begin(*calls[what])
    wait_until(lambda: mnt.stats()["server.in_flight"])
    assert not app.done(0.1)


WAITS = ["lookup", "open", "listing", "statfs", "rename", "read", "direct read"]
WAITS += ["write", "truncate", "fsync", "close"]


@pytest.mark.once
@pytest.mark.parametrize("what", WAITS)
def test_a_waiting_process_can_be_killed(server, relay, mount, app, what):
    (server.dir / "old").write_bytes(DATA)
    mnt = mount("cache_size=1M,dirty_age=1h", via=relay)
    begin_waiting(app, mnt, relay, what)
    app.kill()
    relay.command("thaw")
    mnt.unmount()
    assert (server.dir / "new").read_bytes().startswith(b"unsent")


@pytest.mark.once
@pytest.mark.parametrize("fatal", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
def test_any_fatal_signal_ends_the_wait(server, relay, mount, app, fatal):
    (server.dir / "old").write_bytes(DATA)
    app.call(die_of, fatal)
    begin_waiting(app, mount("dirty_age=1h", via=relay), relay, "fsync")
    os.kill(app.process.pid, fatal)
    try:
        assert wait_until(lambda: app.process.exitcode, 10) == -fatal
    finally:
        relay.command("thaw")


def die_of(number):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(number, signal.SIG_DFL)


def handle(number):
    signal.signal(number, lambda *_: None)


@pytest.mark.once
@pytest.mark.parametrize("then", ["thaw", "kill"])
def test_a_handled_signal_fails_nothing(server, relay, mount, app, then):
    (server.dir / "old").write_bytes(DATA)
    mnt = mount("dirty_age=1h", via=relay)
    app.call(handle, signal.SIGALRM)
    begin_waiting(app, mnt, relay, "close")
    os.kill(app.process.pid, signal.SIGALRM)
    assert not app.done(1)
    if then == "kill":
        app.kill()
    relay.command("thaw")
    if then == "thaw":
        app.result()
        app.kill()
    mnt.unmount()
    assert (server.dir / "new").read_bytes() == b"unsent"


@pytest.mark.once
@pytest.mark.parametrize("unmount", ["fusermount3 -uz", "umount -l"])
def test_control_and_lazy_unmount_work_in_an_outage(server, relay, mount, app, unmount):
    (server.dir / "old").write_bytes(DATA)
    mnt = mount("actimeo=0", via=relay)
    begin_waiting(app, mnt, relay, "lookup")
    try:
        for name, line in ("stats", "server.in_flight "), ("settings", "rsize="):
            shown = run("getfattr", "--only-values", "-n", CONTROL + name, mnt, timeout=20)
            assert line in shown
        run(*unmount.split(), mnt, timeout=20)
        assert not is_mounted(mnt.path)
    finally:
        relay.command("thaw")
    with fails_with(errno.ENOENT):
        app.result()
    app.kill()
    mnt.wait()
    assert (server.dir / "new").read_bytes() == b"unsent"
