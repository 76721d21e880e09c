"""Slots, the lease, and what an open costs."""
import errno
import json
import os
import time

import pytest

from harness.ctl import Ctl
from harness.relay import ALWAYS, extents
from harness.replies import V4, words
from harness.tools import KIB, MIB, background, fails_with, noise, opened, same, wait_until

pytestmark = [pytest.mark.v4, pytest.mark.own_server]
DATA = noise(256 * KIB)
DEEP = "rsize=4k,wsize=4k,rdepth=32,wdepth=32,readahead=1M"


def with_slots(server, count):
    server.reconfigure(flags=["-n", f"slot_table_size = {count};"])


@pytest.mark.parametrize("slots, depth", [(1, 1), (2, 2), (5, 4)])
def test_slots_bound_the_depth(server, relay, mount, slots, depth):
    with_slots(server, slots)
    mnt = mount(f"{DEEP},nconnect=2", via=relay)
    relay.set(delay="4ms")
    (mnt / "f").write_bytes(DATA)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), DATA)
    for procedure in "write", "read":
        assert extents(relay.calls(procedure)) == [(at, 4096) for at in range(0, len(DATA), 4096)]
        assert max(call.in_flight for call in relay.calls(procedure)) == depth
    stats = mnt.stats()
    assert (stats["server.slots"], stats["server.sessions"]) == (slots, 1)
    assert stats["server.slot_waits"] > 64


def test_a_small_call_overtakes_transfers_that_wait_for_slots(server, relay, mount):
    with_slots(server, 4)
    mnt = mount(DEEP, via=relay)
    relay.fault("write", "hold_reply", 1000, times=3)
    writer = background((mnt / "f").write_bytes, DATA)
    wait_until(lambda: len(relay.faulted()) == 3)
    (mnt / "d").mkdir()
    assert len(relay.calls("write")) == 3
    writer.result()


def test_the_slots_follow_the_servers_target(relay, mount):
    mnt = mount(DEEP, via=relay)
    relay.set(delay="4ms")
    relay.fault("any", "patch", V4.TARGET_SLOT_AT, data=words(3), times=ALWAYS)
    (mnt / "few").write_bytes(DATA)
    assert max(call.slot for call in relay.calls("write")) <= 3
    relay.command("heal")
    (mnt / "many").write_bytes(DATA)
    assert max(call.slot for call in relay.calls("write")) > 8


def test_explain_says_when_slots_are_the_limit(build, server, relay, mount):
    def explain(mnt):
        command = "dd", "if=/dev/zero", f"of={mnt / 'f'}", "bs=256k", "count=1"
        return json.loads(Ctl(build)("explain", mnt, "--json", "--", *command))

    relay.set(delay="10ms")
    ample = mount(DEEP, via=relay)
    report = explain(ample)
    assert not report["slots"]["limiting"] and "slot" not in report["account"] + report["advice"]
    ample.unmount()
    with_slots(server, 3)
    report = explain(mount(DEEP, via=relay))
    assert report["slots"]["limiting"] and report["slots"]["count"] == 3
    assert "3 slots" in report["account"] and "slots" in report["advice"]
    assert "wdepth" not in report["advice"]


def test_sizes_leave_room_for_the_headers(server, relay, mount):
    relay.fault("create_session", "patch", 72, data=words(64 * KIB, 32 * KIB))
    mnt = mount("rsize=1M,wsize=1M", via=relay)
    sizes = {name: int(mnt.settings()[f"{name[0]}size"]) for name in ("read", "write")}
    assert 31 * KIB <= sizes["read"] < 32 * KIB and 63 * KIB <= sizes["write"] < 64 * KIB
    (mnt / "f").write_bytes(DATA)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), DATA)
    for name, size in sizes.items():
        assert {count for _, count in extents(relay.calls(name))[:-1]} == {size}


def test_a_smaller_session_after_a_restart_shortens_the_transfers(server, relay, mount):
    mnt = mount("rsize=128k,wsize=128k", via=relay)
    relay.fault("create_session", "patch", 72, data=words(16 * KIB, 16 * KIB))
    server.restart()
    (mnt / "f").write_bytes(DATA)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), DATA)
    assert max(call.count for call in relay.calls() if call.status == 0) < 16 * KIB


def test_a_call_is_resent_only_on_a_new_connection_and_runs_once(server, relay, mount):
    mnt = mount("timeo=3", via=relay)
    relay.command("new_xids")
    relay.fault("mkdir", "drop_reply")
    (mnt / "d").mkdir()
    first, second = relay.transmissions("mkdir")
    assert first.connection != second.connection and first.slot == second.slot
    assert (first.status, second.status) == (0, 0)


@pytest.mark.parametrize("loss", ["drop_call", "drop_reply"])
def test_a_slot_is_fit_for_use_after_a_soft_timeout(server, relay, mount, loss):
    """Its next call must be neither taken for a copy nor refused as out of order."""
    with_slots(server, 1)
    mnt = mount("soft,timeo=2,retrans=0", via=relay)
    relay.fault("mkdir", loss, times=ALWAYS)
    with fails_with(errno.EIO):
        (mnt / "first").mkdir()
    relay.command("heal")
    (mnt / "second").mkdir()
    assert (server.dir / "second").is_dir()
    assert (server.dir / "first").exists() == (loss == "drop_reply")
    assert mnt.stats()["server.sessions"] == 1


def test_an_idle_mount_renews_its_lease(server, mount):
    server.reconfigure(flags=["-n", "Lease_Lifetime = 2;"])
    mnt = mount()
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        time.sleep(3.5)
        os.write(fd, b"data")
    stats = mnt.stats()
    assert stats["server.sessions"] == 1 and 4 <= stats["rpc.sequence.calls"] <= 12


@pytest.mark.parametrize("leftover", [False, True])
def test_unmounting_ends_the_clients_identity(relay, mount, leftover):
    mnt = mount(via=relay)
    if leftover:
        relay.fault("destroy_clientid", "fail", 10074)  # CLIENTID_BUSY
    (mnt / "f").write_text("text")
    mnt.unmount()
    ends = [call for call in relay.calls() if call.procedure.startswith(("close", "destroy"))]
    expected = ["destroy_session", "destroy_clientid"] * (1 + leftover)
    assert [(call.procedure, call.status) for call in ends] == [
        (n, 0) for n in ["close", *expected]
    ]


@pytest.mark.parametrize("options, calls", [("cto", ["open", "read"]), ("nocto", ["read"])])
def test_reading_a_small_file_waits_for_no_more_than_in_version_3(
    server, relay, mount, options, calls
):
    (server.dir / "f").write_text("text")
    mnt = mount(f"actimeo=3600,{options}", via=relay)
    assert os.access(mnt / "f", os.R_OK)
    relay.forget()
    relay.fault("close", "drop_call", times=ALWAYS)
    assert (mnt / "f").read_text() == "text"
    assert [call.procedure for call in relay.calls() if call.procedure != "close"] == calls
    relay.command("heal")
    relay.command("cut")


def test_an_open_may_overtake_the_close_before_it(server, relay, mount):
    mnt = mount(via=relay)
    relay.fault("close", "hold_call", 200)
    (mnt / "f").write_text("one")
    wait_until(relay.faulted)
    with opened(mnt / "f", os.O_WRONLY) as fd:
        wait_until(lambda: relay.calls("close")[0].status == 0)
        os.write(fd, b"two")
    assert (server.dir / "f").read_text() == "two"
    assert {call.status for call in relay.calls("write")} == {0}


def test_own_writes_keep_the_cache_of_an_open_file(server, relay, mount):
    (server.dir / "f").write_bytes(DATA)
    mnt = mount("actimeo=0,pagecache=off", via=relay)
    with opened(mnt / "f", os.O_RDWR) as fd:
        same(os.pread(fd, MIB, 0), DATA)
        relay.forget()
        os.pwrite(fd, b"mine", 0)
        os.fsync(fd)
        same(os.pread(fd, MIB, 0), b"mine" + DATA[4:])
    assert relay.calls("read") == []


def test_anothers_write_just_before_ours_is_seen_at_the_next_open(server, mount):
    (server.dir / "f").write_bytes(b"........")
    one, two = mount("actimeo=3600"), mount()
    with opened(one / "f", os.O_RDWR) as fd:
        assert os.read(fd, 8) == b"........"
        with opened(two / "f", os.O_WRONLY) as theirs:
            os.pwrite(theirs, b"them", 4)
        os.pwrite(fd, b"mine", 0)
    assert (one / "f").read_bytes() == b"minethem"


def test_a_file_that_another_client_removes_stays_open(mount):
    one, two = mount(), mount("pagecache=off")
    (one / "f").write_bytes(DATA)
    with opened(two / "f", os.O_RDONLY) as fd:
        (one / "f").unlink()
        same(os.read(fd, MIB), DATA)
