"""The control attributes of a mount's root."""
import errno
import os
import re

import pytest

from harness.mount import CONTROL
from harness.tools import KIB, MIB, fails_with, noise, opened, run, same, wait_until

pytestmark = pytest.mark.once

DEFAULTS = {
    "readahead": "auto",
    "rcluster": "auto",
    "wcluster": "on",
    "rdepth": "auto",
    "wdepth": "auto",
    "stable": "off",
    "pagecache": "auto",
    "blksize": "131072",
    "cache_size": "268435456",
    "dirty_age": "5s",
}


def test_defaults(mnt):
    settings = mnt.settings()
    for name, value in DEFAULTS.items():
        assert mnt.get(name) == settings[name] == value
    for size in "rsize", "wsize":
        assert int(mnt.get(size)) == min(int(settings[f"server.{size}_preferred"]), MIB)


def test_the_usual_tools_work(mnt):
    run("setfattr", "-n", CONTROL + "rsize", "-v", "32k", mnt)
    assert run("getfattr", "--only-values", "-n", CONTROL + "rsize", mnt) == "32768"
    assert "rpc.read.size.32768 0\n" in run(
        "getfattr", "--only-values", "-n", CONTROL + "stats", mnt
    )


def test_spellings_of_a_size(mnt):
    for spelling in "4096", "4k", "4K", "4KiB", " 4k ", "4096\n":
        mnt.set(wsize=512)
        mnt.set(wsize=spelling)
        assert mnt.get("wsize") == "4096", spelling


def test_a_bad_value_changes_nothing(mnt):
    sizes = ["", "511", "1048577", "-4096", "4x", "4k 4k", "4096\0junk", "9" * 30, "x" * 60000]
    bad = [("rsize", value) for value in sizes]
    bad += [("wcluster", "auto"), ("rdepth", "0"), ("cache_size", "1k"), ("action", "explode")]
    before = mnt.settings()
    for name, value in bad:
        with fails_with(errno.EINVAL):
            mnt.set(**{name: value})
    for name in "stats", "settings", "nonsense":
        with pytest.raises(OSError):
            mnt.set(**{name: "1"})
    assert mnt.settings() == before


def test_they_are_unlisted_and_only_on_the_root(mnt):
    (mnt / "f").touch()
    assert os.listxattr(mnt) == os.listxattr(mnt / "f") == []
    for path, name in (mnt / "f", CONTROL + "rsize"), (mnt, CONTROL + "x"), (mnt, "user.other"):
        with fails_with(errno.ENODATA, errno.EOPNOTSUPP):
            os.getxattr(path, name)
    with fails_with(errno.EOPNOTSUPP):
        os.setxattr(mnt / "f", CONTROL + "rsize", b"4096")
    assert mnt.get("wcluster") == "on"


def test_they_cost_no_rpc(relay, mount):
    mnt = mount("noac", via=relay)
    relay.forget()
    mnt.set(rsize=4096)
    mnt.reset_stats()
    mnt.drop_caches()
    assert mnt.settings() and mnt.stats()
    assert relay.calls() == []


def test_counters_equal_the_wire(relay, mount):
    mnt = mount("rsize=8k,wsize=4k", via=relay)
    relay.forget()
    mnt.reset_stats()
    (mnt / "d").mkdir()
    (mnt / "d/f").write_bytes(noise(100 * KIB))
    os.link(mnt / "d/f", mnt / "hard")
    os.symlink("d/f", mnt / "soft")
    mnt.drop_caches()
    same((mnt / "soft").read_bytes(), noise(100 * KIB))
    os.rename(mnt / "hard", mnt / "renamed")
    os.listdir(mnt)
    os.statvfs(mnt)
    with fails_with(errno.ENOTEMPTY):
        (mnt / "d").rmdir()

    stats = mnt.stats()
    calls = relay.calls()
    counted = [found[1] for key in stats if (found := re.fullmatch(r"rpc\.(\w+)\.calls", key))]
    assert {call.procedure for call in calls} <= set(counted)
    for procedure in counted:
        seen = [call for call in calls if call.procedure == procedure]
        assert stats[f"rpc.{procedure}.calls"] == len(seen), procedure
        assert (stats[f"rpc.{procedure}.latency_us"] > 0) == bool(seen), procedure
    assert (stats["rpc.rmdir.errors"], stats["rpc.write.errors"]) == (1, 0)
    assert stats["app.write.bytes"] == stats["rpc.write.bytes"] == 100 * KIB

    mnt.reset_stats()
    assert not any(value for key, value in mnt.stats().items() if key.startswith(("rpc.", "app.")))


def test_stats_fit_an_attribute_however_many_sizes_there_are(mount):
    mnt = mount("wcluster=off,pagecache=off")
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        for size in range(1, 3001):
            os.write(fd, bytes(size))
        os.fsync(fd)
        mnt.set(wsize=5000)
        os.write(fd, bytes(10000))
    stats = mnt.stats()
    assert stats["rpc.write.size.5000"] == 2
    assert sum(n for key, n in stats.items() if key.startswith("rpc.write.size")) == 3002
    assert sum(n for key, n in stats.items() if key.startswith("app.write.size")) == 3001


def test_hits_and_wasted_readahead_are_counted(server, mount):
    (server.dir / "f").write_bytes(noise(MIB))
    mnt = mount("pagecache=off,rsize=8k,readahead=64k")
    with opened(mnt / "f", os.O_RDONLY) as fd:
        os.read(fd, 8192)
        wait_until(lambda: mnt.stats()["server.in_flight"] == 0)
        os.read(fd, 8192)
        wait_until(lambda: mnt.stats()["server.in_flight"] == 0)
    mnt.drop_caches()
    stats = mnt.stats()
    assert (stats["cache.read.misses"], stats["cache.read.hits"]) == (1, 1)
    assert 0 < stats["cache.readahead.wasted_bytes"] <= stats["rpc.read.bytes"] - 2 * 8192


def test_drop_caches_drops_clean_data_only(server, relay, mount):
    (server.dir / "clean").write_bytes(noise(50000))
    mnt = mount("dirty_age=1h", via=relay)
    (mnt / "clean").read_bytes()
    with opened(mnt / "dirty", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"unsent")
        mnt.drop_caches()
    assert (server.dir / "dirty").read_bytes() == b"unsent"
    relay.forget()
    same((mnt / "clean").read_bytes(), noise(50000))
    assert sum(call.count for call in relay.calls("read")) == 50000
