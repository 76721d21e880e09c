"""proto=udp: lost fragments, retransmission, the window, and replies that answer nothing."""
import errno
import os
import socket

import pytest

from harness import replies
from harness.server import SUPPORT
from harness.tools import KIB, MIB, background, fails_with, noise, opened, run, same, wait_until

pytestmark = pytest.mark.udp


@pytest.fixture
def lose_fragments():
    yield lambda per_mille: run(SUPPORT / "rig/lossy", per_mille)
    run(SUPPORT / "rig/lossy", "off")


@pytest.mark.own_server
@pytest.mark.parametrize(
    "size, count", [(1024, 1000), (8192, 200), pytest.param(32768, 24, marks=pytest.mark.v3)]
)
def test_data_stays_right_under_fragment_loss(mount, server, lose_fragments, size, count):
    m = mount(f"rsize={size},wsize={size},timeo=2")
    lose_fragments(20)
    data = noise(size * count + 123)
    (m / "file").write_bytes(data)
    same((server.dir / "file").read_bytes(), data)
    m.drop_caches()
    same((m / "file").read_bytes(), data)
    stats = m.stats()
    assert stats[f"rpc.write.size.{size}"] == stats[f"rpc.read.size.{size}"] == count
    assert stats["rpc.write.retrans"] > 0 and stats["rpc.read.retrans"] > 0


def test_sizes_end_at_what_a_datagram_holds(mnt, server):
    most = 32 * KIB if server.version == 3 else 8 * KIB
    assert mnt.settings()["rsize"] == mnt.settings()["wsize"] == str(most)
    with fails_with(errno.EINVAL):
        mnt.set(wsize=most + 1)


def test_a_lost_datagram_goes_again_under_its_xid_and_is_counted(mount, relay, server):
    m = mount("wsize=4096", via=relay)
    relay.fault("write", "drop_call", skip=20, times=1)
    relay.fault("write", "drop_reply", skip=30, times=1)
    data = noise(200 * KIB)
    (m / "file").write_bytes(data)
    same((server.dir / "file").read_bytes(), data)
    sent = relay.transmissions("write")
    for lost in relay.faulted("write"):
        assert [call.offset for call in sent if call.xid == lost.xid][:2] == [lost.offset] * 2
    stats = m.stats()
    assert stats["rpc.write.calls"] == 50
    assert stats["rpc.write.retrans"] == len(sent) - 50 >= 2


def test_the_window_holds_back_deep_readahead(mount, relay, server):
    data = noise(4 * MIB)
    (server.dir / "file").write_bytes(data)
    m = mount("rsize=1024,rdepth=1024,readahead=1M", via=relay)
    relay.set(delay="2ms")
    same((m / "file").read_bytes(), data)
    assert m.stats()["rpc.read.most_in_flight"] > 64
    assert 8 < max(call.in_flight for call in relay.calls("read")) <= 64


def test_a_late_reply_is_ignored(mount, relay, server):
    data = noise(64 * KIB)
    (server.dir / "file").write_bytes(data)
    m = mount("rsize=4096,timeo=1", via=relay)
    relay.fault("read", "hold_reply", 600, skip=3)
    same((m / "file").read_bytes(), data)
    wait_until(lambda: m.stats()["server.stray_replies"] > 0)
    same((m / "file").read_bytes(), data)


def test_a_reply_from_another_port_is_ignored(mount, relay, server):
    (server.dir / "file").write_bytes(b"true")
    m = mount("pagecache=off,timeo=5,prefetch=off", via=relay)
    with opened(m / "file", os.O_RDONLY) as fd:
        relay.fault("read", "drop_call")
        reading = background(os.read, fd, 4)
        (call,) = wait_until(lambda: relay.faulted("read"))
        with socket.socket(type=socket.SOCK_DGRAM) as stranger:
            stranger.sendto(replies.words(call.xid) + replies.failure(5), ("127.0.0.1", call.port))
        assert reading.result(30) == b"true"
