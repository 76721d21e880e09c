"""rsize=auto and wsize=auto, on links that the relay makes."""
import json
import os
import re
from itertools import groupby

import pytest

from harness.tools import KIB, MIB, noise, opened, run

pytestmark = pytest.mark.since_v3


def decisions(mnt, name):
    lines = [
        re.fullmatch(r"([\d.]+) (\w+) (\d+) (trial|settled): (.+)", line)
        for line in mnt.get("decisions").splitlines()
    ]
    return [(int(line[3]), line[4], line[5]) for line in lines if line[2] == name]


def write_until_settled(mnt, name, size):
    """Returns what it wrote."""
    pieces = []
    with opened(mnt / name, os.O_WRONLY | os.O_CREAT) as fd:
        while (size, "settled") not in [decision[:2] for decision in decisions(mnt, "wsize")[-1:]]:
            assert len(pieces) < 300, mnt.get("decisions")
            pieces.append(noise(MIB))
            os.write(fd, pieces[-1])
    return b"".join(pieces)


def test_auto_reads_back_and_goes_on_and_off_live(mount, build):
    mnt = mount("rsize=auto,wsize=8k")
    assert (mnt.get("rsize"), mnt.get("wsize")) == ("auto", "8192")
    assert mnt.stats()["auto.rsize"] == decisions(mnt, "rsize")[-1][0]
    assert (mnt.stats()["auto.wsize"], decisions(mnt, "wsize")) == (8192, [])
    mnt.set(rsize=1234, wsize="auto")
    assert (mnt.settings()["rsize"], mnt.settings()["wsize"]) == ("1234", "auto")
    assert (mnt.stats()["auto.rsize"], mnt.stats()["auto.rsize_on_trial"]) == (1234, 0)
    size = mnt.stats()["auto.wsize"]
    assert size == decisions(mnt, "wsize")[-1][0]
    assert f"wsize=auto ({size // KIB}k)" in run(build / "nfschunkctl", "stats", mnt)
    assert f",wsize={size}," in run(build / "nfschunkctl", "stats", mnt, "--mountstats")


def test_it_follows_the_link_exactly_and_says_why(server, relay, mount, build):
    relay.set(rate="40M", delay="2ms", toll="1ms", slow="16k,150ms")
    mnt = mount("wsize=auto,cache_size=4M", via=relay)
    first = write_until_settled(mnt, "first", 16 * KIB)
    calls = relay.calls("write")
    assert (os.listdir(server.dir), relay.calls("read")) == (["first"], [])
    assert sum(call.count for call in calls) == len(first)
    on_wire = [size for size, _ in groupby(call.count for call in calls[:-1])]
    decided = [size for size, _ in groupby(size for size, *_ in decisions(mnt, "wsize"))]
    assert on_wire == decided[: len(on_wire)]
    assert (server.dir / "first").read_bytes() == first

    account = " ".join(run(build / "nfschunkctl", "explain", mnt).split())
    assert re.search(r"wsize=auto settled on 16k: it is the fastest: [\d.]+ MB/s, against", account)
    listed = json.loads(run(build / "nfschunkctl", "explain", mnt, "--json"))["decisions"]
    assert [entry["size"] for entry in listed] == [size for size, *_ in decisions(mnt, "wsize")]

    largest = min(int(mnt.settings()["server.wsize_max"]), MIB)
    # With several of the largest in flight, the toll sets the rate even on a busy machine.
    mnt.set(cache_size="16M")
    relay.set(rate="200M", slow="0,0", toll="50ms")
    second = write_until_settled(mnt, "second", largest)
    assert (server.dir / "second").read_bytes() == second


@pytest.mark.parametrize("options", ["", "pagecache=off"])
def test_reads_get_out_of_a_size_that_never_arrives(server, relay, mount, options):
    data = noise(MIB + 77)
    (server.dir / "f").write_bytes(data)
    mnt = mount(f"rsize=auto,timeo=2,{options}", via=relay)
    relay.set(limit="2k")
    assert (mnt / "f").read_bytes() == data
    assert any("kept being lost" in reason for *_, reason in decisions(mnt, "rsize"))
    assert mnt.stats()["rpc.read.errors"] == 0


def test_a_write_that_keeps_being_lost_is_cut_and_later_bytes_win(server, relay, mount):
    mnt = mount("wsize=auto,timeo=2", via=relay)
    old, new = noise(256 * KIB), noise(100 * KIB)
    size = mnt.stats()["auto.wsize"]
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        relay.set(limit=size // 2)
        os.write(fd, old)
        os.pwrite(fd, new, 1000)
        os.fsync(fd)
    assert (server.dir / "f").read_bytes() == old[:1000] + new + old[1000 + len(new) :]
    sent = relay.transmissions("write")
    for large in (index for index, call in enumerate(sent) if call.count == size):
        start = sent[large].offset
        assert not [
            c for c in sent[:large] if c.count < size and start - c.count < c.offset < start + size
        ]
    assert (mnt.stats()["cache.lost_bytes"], mnt.stats()["rpc.write.errors"]) == (0, 0)


@pytest.mark.tcp
@pytest.mark.parametrize("flags", [0, os.O_DIRECT])
def test_it_gets_out_on_a_modelled_link_too(server, mount, flags):
    mnt = mount("rsize=auto,wsize=auto,link_burst=4,link_burst_loss=100%,link_timeout=10ms")
    data = noise(MIB)
    (mnt / "f").write_bytes(data)
    mnt.drop_caches()
    with opened(mnt / "f", os.O_RDWR | flags) as fd:
        assert os.pread(fd, MIB, 0) == data
        mnt.set(link_burst_loss=0, link_loss="4%")
        os.pwrite(fd, data[::-1], 0)
    assert (server.dir / "f").read_bytes() == data[::-1]
    assert mnt.stats()["model.forced"] == 0


@pytest.mark.once
def test_sweep_and_tune_measure_auto_beside_fixed_sizes(relay, mount, build):
    relay.set(rate="40M", delay="1ms", toll="1ms", slow="16k,30ms")
    mnt = mount("wsize=auto,server_transfer_max=64k", via=relay)
    options = [mnt, "--workload", "write", "--json", "-"]
    grid = ["--sizes", "auto,64k", "--repeats", "3"]
    report = json.loads(run(build / "nfschunkctl", "sweep", *options, *grid))
    fixed, automatic = report["cells"]
    assert (automatic["settings"]["wsize"], automatic["wsize"]) == ("auto", 16 * KIB)
    assert automatic["bytes_per_second"]["median"] > 2 * fixed["bytes_per_second"]["median"]
    assert mnt.get("wsize") == "auto"

    mnt.set(wsize="64k")
    report = json.loads(run(build / "nfschunkctl", "tune", *options, "--time", "8s"))
    assert [
        cell for cell in report["cells"] if cell["settings"]["wsize"] == "auto" and cell["runs"]
    ]
