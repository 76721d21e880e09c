"""Sizes on the wire, as the relay and tshark see them."""
import os
import subprocess
from collections import Counter

import pytest

from harness.relay import extents
from harness.tools import KIB, MIB, noise, opened, run, same, wait_until

ABOVE_UDP_AND_V2 = [pytest.mark.since_v3, pytest.mark.tcp]
SIZES = [512, 1234, 4096, 8192, *(pytest.param(n, marks=ABOVE_UDP_AND_V2) for n in (49152, MIB))]


def stream(length, size, start=0):
    """The offsets and counts of an exact stream."""
    return [(offset, min(size, length - offset)) for offset in range(start, length, size)]


@pytest.mark.parametrize("pagecache", ["auto", "on", "off"])
@pytest.mark.parametrize("size", SIZES)
def test_streams_are_exact_whatever_the_block_size(server, relay, mount, scratch, size, pagecache):
    mnt = mount(f"rsize={size},wsize={size},pagecache={pagecache},dirty_age=1h", via=relay)
    data = noise(max(3 * size, 300 * KIB) + 321)
    (scratch / "in").write_bytes(data)
    for bs in 512, 1025, 4096, 100 * KIB, MIB:
        relay.forget()
        mnt.reset_stats()
        run("dd", f"if={scratch}/in", f"of={mnt}/{bs}", f"bs={bs}")
        same((server.dir / str(bs)).read_bytes(), data)
        mnt.drop_caches()
        run("dd", f"if={mnt}/{bs}", f"of={scratch}/out", f"bs={bs}")
        same((scratch / "out").read_bytes(), data)
        stats = mnt.stats()
        for procedure in "write", "read":
            expected = stream(len(data), size)
            assert extents(relay.calls(procedure)) == expected, (procedure, bs)
            assert stats[f"rpc.{procedure}.calls"] == len(expected)
            assert stats[f"rpc.{procedure}.size.{size}"] == len(expected) - 1
            assert stats[f"rpc.{procedure}.bytes"] == len(data)
            assert sum(n for key, n in stats.items() if f"rpc.{procedure}.short." in key) == 1


@pytest.mark.parametrize("size", SIZES)
def test_many_calls_are_in_flight_at_once(server, relay, mount, size):
    mnt = mount(f"rsize={size},wsize={size},dirty_age=1h", via=relay)
    data = noise(max(24 * size, 256 * KIB))
    relay.set(delay="40ms")
    (mnt / "f").write_bytes(data)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), data)
    for procedure in "write", "read":
        calls = relay.calls(procedure)
        assert extents(calls) == stream(len(data), size)
        assert max(call.in_flight for call in calls) >= 4, procedure


def test_a_stream_larger_than_the_cache_stays_exact(relay, mount):
    mnt = mount("rsize=7001,wsize=7001,cache_size=4M,dirty_age=1h", via=relay)
    data = noise(12 * MIB)
    (mnt / "f").write_bytes(data)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), data)
    assert extents(relay.calls("write")) == stream(len(data), 7001)
    assert extents(relay.calls("read")) == stream(len(data), 7001)


def test_wsize_changes_under_an_open_file(server, relay, mount):
    mnt = mount("wsize=4096,dirty_age=1h", via=relay)
    data = noise(100_000)
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, data[:42000])
        wait_until(lambda: len(relay.calls("write")) == 10)
        mnt.set(wsize=1234)
        os.write(fd, data[42000:])
    assert extents(relay.calls("write")) == stream(40960, 4096) + stream(100_000, 1234, 40960)
    same((server.dir / "f").read_bytes(), data)


def test_rsize_changes_under_an_open_file(server, relay, mount):
    data = noise(2 * MIB)
    (server.dir / "f").write_bytes(data)
    mnt = mount("rsize=4096,readahead=64k", via=relay)
    with open(mnt / "f", "rb", buffering=0) as file:
        head = file.read(100 * KIB)
        mnt.set(rsize=1234)
        same(head + file.readall(), data)
    calls = extents(relay.calls("read"))
    change = next(offset for offset, count in calls if count != 4096)
    assert 100 * KIB <= change < MIB
    assert calls == stream(change, 4096) + stream(len(data), 1234, change)


@pytest.mark.since_v3
@pytest.mark.own_server
@pytest.mark.readable
def test_tshark_sees_the_same_sizes_with_no_relay_between(server, mount, scratch):
    capture = scratch / "capture"
    command = ["dumpcap", "-q", "-i", "lo", "-f", "port 2049", "-B", "32", "-w", "-"]
    with capture.open("wb") as output:
        dumpcap = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)

    def captured(name):
        """Looks up a name until it shows in the capture, and so all that went before it."""
        wait_until(lambda: (mnt / name).exists() or name.encode() in capture.read_bytes())

    try:
        mnt = mount("rsize=1234,wsize=3000,dirty_age=1h,lookupcache=positive")
        captured("first-marker")
        (mnt / "f").write_bytes(noise(100_000))
        mnt.drop_caches()
        same((mnt / "f").read_bytes(), noise(100_000))
        captured("last-marker")
    finally:
        dumpcap.terminate()
        dumpcap.wait()

    def counts(procedure):
        fields = ["-T", "fields", "-e", "rpc.xid", "-e", "nfs.count3"]
        wanted = f"rpc.msgtyp == 0 && nfs.procedure_v3 == {procedure}"
        if server.version == 4:
            fields[-1] = {6: "nfs.count4", 7: "nfs.write.data_length"}[procedure]
            wanted = f"rpc.msgtyp == 0 && nfs.opcode == { {6: 25, 7: 38}[procedure] }"
        ports = ["-d", "tcp.port==2049,rpc", "-d", "udp.port==2049,rpc"]
        reordering = ["-o", "tcp.reassemble_out_of_order:TRUE"]
        lines = run("tshark", "-n", "-r", capture, *ports, *reordering, "-Y", wanted, *fields)
        by_xid = {}
        for xids, sizes in map(str.split, lines.splitlines()):
            by_xid.update(zip(xids.split(","), map(int, sizes.split(","))))
        return Counter(by_xid.values())

    assert counts(6) == {1234: 81, 46: 1}
    assert counts(7) == {3000: 33, 1000: 1}
