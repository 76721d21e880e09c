"""What each tunable does on the wire, as a mount option and when set live."""
import errno
import mmap
import os

import pytest

from harness.relay import DATA_SYNC, FILE_SYNC, UNSTABLE, extents
from harness.tools import KIB, MIB, fails_with, noise, opened, same, wait_until

pytestmark = pytest.mark.once
DATA = noise(MIB)


@pytest.fixture(params=["option", "live"])
def tuned(request, server, relay, mount):
    """Mounts with the given tunables. The export holds DATA as `old`."""
    (server.dir / "old").write_bytes(DATA)

    def make(**tunables):
        tunables = {"rsize": 8192, "wsize": 8192, "dirty_age": "1h", **tunables}
        if request.param == "option":
            return mount(",".join(f"{name}={value}" for name, value in tunables.items()), relay)
        mnt = mount(via=relay)
        mnt.set(**tunables)
        return mnt

    return make


def write_in_pieces(path, lengths):
    with opened(path, os.O_WRONLY | os.O_CREAT) as fd:
        for length in lengths:
            os.write(fd, bytes(length))


def test_no_readahead(relay, tuned):
    with opened(tuned(readahead=0, pagecache="off") / "old", os.O_RDONLY) as fd:
        for _ in range(5):
            os.read(fd, 8192)
    assert extents(relay.calls("read")) == [(n * 8192, 8192) for n in range(5)]


def test_a_fixed_readahead_window(relay, tuned):
    with opened(tuned(readahead="64k", pagecache="off") / "old", os.O_RDONLY) as fd:
        for _ in range(16):
            os.read(fd, 8192)
        wait_until(lambda: len(relay.calls("read")) >= 16 + 7)
    assert len(relay.calls("read")) <= 16 + 8


@pytest.mark.parametrize(
    "rcluster, at_start, elsewhere",
    [
        ("on", [(0, 8192)], [(499712, 8192), (507904, 8192)]),
        ("off", [(0, 100)], [(500000, 8192), (508192, 1808)]),
        ("auto", [(0, 8192)], [(500000, 8192), (508192, 1808)]),
    ],
)
def test_rcluster(relay, tuned, rcluster, at_start, elsewhere):
    with opened(tuned(rcluster=rcluster, readahead=0, pagecache="off") / "old", os.O_RDONLY) as fd:
        same(os.pread(fd, 100, 0), DATA[:100])
        same(os.pread(fd, 10000, 500000), DATA[500000:510000])
    assert extents(relay.calls("read")) == at_start + elsewhere


@pytest.mark.parametrize(
    "wcluster, writes, sent",
    [
        ("on", [1025] * 4, [2048, 2048, 4]),
        ("off", [1025, 100, 5000], [1025, 100, 2048, 2048, 904]),
        ("whole", [1024] * 4, [2048, 2048]),
        ("whole", [1025] * 4, [1025] * 4),
        ("whole", [512] * 4, [1024, 1024]),
    ],
)
def test_wcluster(relay, tuned, wcluster, writes, sent):
    write_in_pieces(tuned(wcluster=wcluster, wsize=2048) / "f", writes)
    assert [count for _, count in extents(relay.calls("write"))] == sent


@pytest.mark.parametrize("depth", [1, 5])
def test_depths(relay, tuned, depth):
    mnt = tuned(rdepth=depth, wdepth=depth + 1, rsize="64k", wsize="64k", pagecache="off")
    relay.set(delay="20ms")
    (mnt / "f").write_bytes((mnt / "old").read_bytes())
    stats = mnt.stats()
    for procedure, limit in ("read", depth), ("write", depth + 1):
        assert limit // 2 < max(call.in_flight for call in relay.calls(procedure)) <= limit
        assert stats[f"rpc.{procedure}.most_in_flight"] == limit


@pytest.mark.parametrize(
    "stable, how, commits", [("off", UNSTABLE, 1), ("data", DATA_SYNC, 0), ("file", FILE_SYNC, 0)]
)
def test_stable(relay, tuned, stable, how, commits):
    write_in_pieces(tuned(stable=stable) / "f", [20000])
    assert [call.stable for call in relay.calls("write")] == [how] * 3
    assert len(relay.calls("commit")) == commits


def test_a_files_only_write_saves_the_commit(relay, mount):
    write_in_pieces(mount("dirty_age=1h", via=relay) / "f", [100, 200])
    assert [(call.count, call.stable) for call in relay.calls("write")] == [(300, FILE_SYNC)]
    assert relay.calls("commit") == []


@pytest.mark.parametrize(
    "pagecache, flags, cached",
    [
        ("on", os.O_RDONLY, True),
        ("auto", os.O_RDWR, True),
        ("auto", os.O_RDONLY | os.O_DIRECT, False),
        ("off", os.O_RDONLY, False),
    ],
)
def test_pagecache_decides_whether_reads_reach_the_daemon(tuned, pagecache, flags, cached):
    mnt = tuned(pagecache=pagecache)
    with opened(mnt / "old", flags) as fd:
        for _ in range(10):
            same(os.pread(fd, 100, 0), DATA[:100])
        assert mnt.stats().get("app.read.size.100", 0) == (0 if cached else 10)
        if cached:
            with mmap.mmap(fd, 0, prot=mmap.PROT_READ) as mapping:
                same(mapping[:], DATA)


@pytest.mark.skipif(not os.access("/sys/class/bdi", os.W_OK), reason="sysfs is read-only")
@pytest.mark.parametrize(
    "settings, largest",
    [({}, 512 * KIB), ({"readahead": "1M"}, 128 * KIB), ({"rcluster": "off"}, 128 * KIB)],
)
def test_the_kernel_reads_further_ahead_unless_readahead_is_limited(
    server, tuned, settings, largest
):
    (server.dir / "long").write_bytes(4 * DATA)
    mnt = tuned(**settings)
    with opened(mnt / "long", os.O_RDONLY) as fd:
        while os.read(fd, 64 * KIB):
            pass
    stats = mnt.stats()
    sizes = [key for key in stats if key.startswith("app.read.size.") and stats[key]]
    assert max(int(key.rpartition(".")[2]) for key in sizes) == largest


def test_blksize_is_apart_from_wsize(tuned):
    mnt = tuned(blksize="16k", wsize=512)
    assert (mnt / "old").stat().st_blksize == 16 * KIB


def test_cache_size_bounds_the_cache(tuned):
    mnt = tuned(cache_size="2M", pagecache="off")
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        for _ in range(6):
            os.write(fd, DATA)
            assert 0 < mnt.stats()["cache.bytes"] <= 2 * MIB


def test_lowering_cache_size_frees_memory(server, mount):
    mnt = mount("pagecache=off,dirty_age=1h")
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, DATA * 8)
        assert mnt.stats()["cache.bytes"] > MIB
        mnt.set(cache_size="1M")
        wait_until(lambda: mnt.stats()["cache.bytes"] <= MIB)
    same((server.dir / "f").read_bytes(), DATA * 8)


@pytest.mark.own_server
def test_dirty_age_makes_data_durable_unasked(server, app, tuned):
    mnt = tuned(dirty_age="100ms")
    app.create(mnt / "f", b"aged")
    keys = "rpc.write.short.age", "cache.dirty_bytes", "cache.unstable_bytes"
    wait_until(lambda: list(map(mnt.stats().get, keys)) == [1, 0, 0])
    server.crash()
    assert (server.dir / "f").read_bytes() == b"aged"
    server.start()


def test_lowering_dirty_age_reaches_waiting_data(server, mount):
    mnt = mount("dirty_age=1h")
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"waiting")
        assert mnt.stats()["cache.dirty_bytes"] == 7
        assert (server.dir / "f").read_bytes() == b""
        mnt.set(dirty_age="10ms")
        wait_until(lambda: (server.dir / "f").read_bytes() == b"waiting")


def test_short_writes_have_their_reasons(mount):
    mnt = mount("wsize=8192,dirty_age=1h")
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        os.pwrite(fd, b"before a gap", 0)
        os.pwrite(fd, b"before a flush", 5000)
        os.fsync(fd)
        mnt.set(wcluster="off")
        os.write(fd, b"unclustered")
    prefix = "rpc.write.short."
    reasons = {key[len(prefix) :]: n for key, n in mnt.stats().items() if prefix in key and n}
    assert reasons == {"gap": 1, "flush": 1, "mode": 1}


@pytest.mark.own_server
@pytest.mark.v3
def test_the_servers_limits(server, relay, mount):
    server.reconfigure(MaxRead=16384, MaxWrite=8192, PrefRead=8192, PrefWrite=4096)
    settings = mount().settings()
    assert (settings["rsize"], settings["wsize"]) == ("8192", "4096")
    assert (settings["server.rsize_max"], settings["server.wsize_max"]) == ("16384", "8192")

    mnt = mount("rsize=1M,wsize=64k", via=relay)
    assert "rsize=1048576 is above" in mnt.log() and "wsize=65536 is above" in mnt.log()
    with fails_with(errno.EINVAL):
        mnt.set(wsize=8193)
    assert (mnt.get("rsize"), mnt.get("wsize")) == ("16384", "8192")
    (mnt / "f").write_bytes(DATA)
    assert {call.count for call in relay.calls("write")} == {8192}
