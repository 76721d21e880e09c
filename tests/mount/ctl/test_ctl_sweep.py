"""nfschunkctl's sweep and tune. Lengths are fixed where a result must not depend on the clock."""
import collections
import csv
import html
import json
import os
import pty
import re
import signal
import zlib

import pytest

from harness import replies
from harness.ctl import Ctl
from harness.tools import KIB, MIB, noise, same, wait_until

pytestmark = pytest.mark.once

QUICK = ["--file-size=256k", "--repeats=2"]


@pytest.fixture
def ctl(build):
    return Ctl(build)


@pytest.fixture
def m(mount, relay, server):
    """A mount that must end up as it began."""
    (server.dir / "mine").write_bytes(noise(3 * MIB + 5))
    mounted = mount("rsize=12345,wsize=23456,rdepth=7", via=relay)
    before = mounted.settings()
    yield mounted
    assert mounted.settings() == before
    assert os.listdir(server.dir) == ["mine"]
    same((server.dir / "mine").read_bytes(), noise(3 * MIB + 5))


def seen(cell, direction):
    return {item["size"]: item["calls"] for item in cell["rpc_sizes"][direction]}


def test_cells_show_what_passed_on_the_wire(ctl, m, relay):
    report = ctl.report("sweep", m, "--sizes=4k,49152", "--bs=1000,64k", *QUICK)
    assert report["format_version"] == 1 and not report["model_on"]
    assert len(report["cells"]) == 8
    totals = collections.Counter()
    for cell in report["cells"]:
        direction = cell["workload"]
        size = cell[f"{direction[0]}size"]
        assert seen(cell, direction)[size] == 2 * (256 * KIB // size)
        assert not cell["sizes_differ"] and not cell["disturbed_runs"]
        assert cell["commits"] == (2 if direction == "write" else 0)
        totals.update({(direction, size): n for size, n in seen(cell, direction).items()})
    calls = relay.calls("read") + relay.calls("write")
    wire = collections.Counter((call.procedure, call.count) for call in calls)
    assert not totals - wire
    # What is left wrote the file to be read.
    assert sum(size * n for (_, size), n in (wire - totals).items()) == 256 * KIB


def test_repeats_are_interleaved(ctl, m, relay):
    ctl("sweep", m, "--workload=write", "--sizes=64k,128k,256k", "--file-size=256k", "--repeats=4")
    runs = [call.count for call in relay.calls("write") if call.offset == 0]
    assert [len(set(runs[i : i + 3])) for i in range(0, len(runs), 3)] == [3] * 4


def test_every_workload_moves_its_bytes(ctl, m):
    workloads = "--workload=rewrite,randread,randwrite,copy"
    report = ctl.report("sweep", m, workloads, "--sizes=16k", "--bs=16k", *QUICK)
    moved = {
        cell["workload"]: [seen(cell, direction) for direction in ("read", "write")]
        for cell in report["cells"]
    }
    whole = {16 * KIB: 32}
    assert moved.pop("rewrite") == moved.pop("copy") == [whole, whole]
    assert moved == {"randread": [whole, {}], "randwrite": [{}, whole]}


def test_runs_are_sized_to_the_link(ctl, m, relay):
    relay.set(rate="1M")
    report = ctl.report("sweep", m, "--sizes=8k", "--time=6s", "--repeats=3")
    for cell in report["cells"]:
        assert cell["runs"] and not cell["sizes_differ"]
        assert all(8 * KIB <= r["bytes"] <= MIB for r in cell["runs"])


def test_a_file_that_cannot_be_written_in_time_is_not_begun(ctl, m, relay):
    relay.set(rate="1M")
    words = "--workload=write", "--sizes=8k", "--file-size=50M", "--time=1s"
    assert "raise --time" in ctl.fails("sweep", m, *words)
    assert m.stats()["app.write.bytes"] < 2 * MIB


def test_an_rpc_that_cannot_be_sent_in_time_is_not_begun(ctl, m, relay):
    relay.set(rate="40k")
    report = ctl.report("sweep", m, "--workload=write", "--sizes=16k,1M", "--time=4s")
    assert [bool(cell["runs"]) for cell in report["cells"]] == [True, False]
    assert {call.count for call in relay.calls("write")} == {16 * KIB}


def test_runs_of_a_single_rpc_are_flagged(ctl, m, relay):
    relay.set(rate="1M")
    text = ctl("sweep", m, "--workload=write", "--sizes=256k", "--time=2s")
    assert re.search(r"^ 256k .* few RPCs$", text, re.M)


def test_other_sizes_are_flagged(ctl, m):
    words = "--workload=write", "--sizes=32k", "--bs=8k", "--set=wcluster=on,off", *QUICK
    text = ctl("sweep", m, *words)
    assert re.search(r"wcluster=off .* 8k +(best, )?other sizes$", text, re.M)
    assert re.search(r"wcluster=on .* 32k( +best)?$", text, re.M)
    assert "too few runs" in text and "server's cache is not controlled" in " ".join(text.split())


def test_other_io_is_flagged(ctl, m, relay):
    relay.set(delay="5ms")
    words = "--workload=write", "--sizes=4k", "--set=wdepth=1", *QUICK
    with ctl.start("sweep", m, "--json=-", *words) as sweep:
        while sweep.poll() is None:
            open(m / "mine").close()
        assert json.load(sweep.stdout)["cells"][0]["disturbed_runs"]


def test_retransmissions_and_the_model_are_reported(ctl, m, relay, scratch):
    relay.fault("write", "cut_reply", 10)
    words = "--workload=write", "--sizes=64k", "--set=link_rtt=1ms", *QUICK
    files = [f"--{kind}={scratch / kind}" for kind in ("json", "csv", "html")]
    text = ctl("sweep", m, *words, *files)
    assert "retrans" in text
    assert "A model is on" in text and "A model is on" in (scratch / "html").read_text()
    assert json.loads((scratch / "json").read_text())["model_on"]
    (row,) = csv.DictReader((scratch / "csv").read_text().splitlines())
    assert row["model_on"] == "1" and int(row["retransmissions"]) > 0


def test_a_read_only_mount_is_swept_on_a_file(ctl, m, mount):
    readonly = mount("ro")
    assert "name a large file" in ctl.fails("sweep", readonly)
    (cell,) = ctl.report("sweep", readonly / "mine", "--sizes=8k", "--time=2s")["cells"]
    assert cell["workload"] == "read" and cell["runs"] and not cell["sizes_differ"]
    assert "name a directory" in ctl.fails("sweep", m / "mine", "--workload=rewrite")


def test_a_short_file_is_refused_or_noted(ctl, mnt):
    (mnt / "short").write_bytes(b"data")
    assert "at least 1M" in ctl.fails("tune", mnt / "short")
    (mnt / "short").write_bytes(noise(MIB))
    assert "too short" in ctl("sweep", mnt / "short", "--sizes=1M", "--repeats=1", "--time=30s")


def test_bad_requests_fail_before_any_io(ctl, m, relay, scratch):
    assert "from 1 to 1024" in ctl.fails("sweep", m, "--set=rdepth=4,9999")
    assert "free, and the scratch files need" in ctl.fails("sweep", m, "--file-size=9T")
    assert "cannot write" in ctl.fails("sweep", m, "--html", scratch / "missing/report")
    assert "--time" in ctl.fails("tune", m, "--time=soon", status=2)
    assert not relay.calls("mkdir")


def test_a_command_is_timed_and_stays_text(ctl, m, scratch):
    script = f'dd if={m}/mine of=/dev/null bs="$NFSCHUNKCTL_BS" status=none # <script>\033'
    files = [f"--{kind}={scratch / kind}" for kind in ("json", "csv", "html")]
    text = ctl("sweep", m, "--sizes=1M", "--repeats=2", *files, "--", "sh", "-c", script)
    (cell,) = json.loads((scratch / "json").read_text())["cells"]
    assert cell["command"] == ["sh", "-c", script] and seen(cell, "read")[MIB] == 6
    page = (scratch / "html").read_text()
    assert "<script" not in page and not re.search(r"(src|href)=|url\(", page)
    (row,) = csv.DictReader((scratch / "csv").read_text().splitlines())
    for output in text, html.unescape(page), row["command"]:
        assert "# <script>\\x1b'" in output
    assert "exit status 3" in ctl.fails("sweep", m, "--", "sh", "-c", "exit 3")
    assert "raise --time" in ctl.fails("sweep", m, "--time=200ms", "--", "sleep", "1000")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_every_way_out_puts_the_mount_back(ctl, m, relay, server, ending):
    relay.set(rate="4M")
    with ctl.start("sweep", m, "--sizes=4k,8k", "--time=60s", start_new_session=True) as sweep:
        wait_until(lambda: m.stats()["rpc.read.bytes"] > MIB)
        assert "locked" in ctl.fails("tune", m)
        (source,) = server.dir.glob(".nfschunkctl-*/source*")
        data = source.read_bytes()[:MIB]
        assert len(zlib.compress(data)) > len(data)
        os.killpg(sweep.pid, ending)
        sweep.communicate()  # The restoring child holds the pipes until it has finished.
    assert sweep.returncode == -ending


def test_a_second_interrupt_ends_it_during_an_outage(ctl, m, relay):
    before = m.settings()
    with ctl.start("sweep", m, "--sizes=4k", "--workload=write", "--time=60s") as sweep:
        wait_until(lambda: m.stats()["rpc.write.calls"])
        relay.command("freeze")
        wait_until(lambda: m.stats()["server.in_flight"])
        try:
            wait_until(lambda: sweep.send_signal(signal.SIGINT) or m.settings() == before)
        finally:
            relay.command("thaw")
        sweep.communicate()
    assert sweep.returncode == -signal.SIGINT


def test_a_failed_write_puts_the_mount_back(ctl, m, relay):
    relay.fault("write", "answer", data=replies.failure(replies.NOSPC), skip=3)
    assert "No space" in ctl.fails("sweep", m, "--workload=write", "--sizes=4k", *QUICK)
    assert m.stats()["cache.dirty_bytes"] == 0


@pytest.mark.parametrize("no_color", ["", "1"])
def test_only_a_terminal_gets_progress_and_shading(ctl, m, no_color):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    ctl("sweep", m, "--sizes=64k", *QUICK, stdout=theirs, stderr=theirs, env=environment)
    os.write(theirs, b"end")
    screen = b""
    while not screen.endswith(b"end"):
        screen += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert b"Sequential read" in screen
    assert [mark in screen for mark in (b"\033", b" left ", b"48;5;")] == [not no_color] * 3


@pytest.mark.unsanitized
def test_tune_avoids_slow_sizes_and_its_line_mounts(ctl, mount, relay, server, scratch):
    relay.set(delay="1ms", rate="4M", slow="16k,400ms")
    tuned = mount("rsize=64k,wsize=64k,dirty_age=9s", via=relay)
    findings = ctl.report("tune", tuned, "--apply", "--time=30s")["findings"]
    applied = tuned.settings()
    assert max(int(applied["rsize"]), int(applied["wsize"])) <= 16 * KIB
    assert not os.listdir(server.dir)
    assert " nfs " in findings["kernel_fstab"] and findings["kernel_read_ahead_kb"] >= 128
    source, _, _, options, _, _ = findings["fstab"].split()
    again = mount(options, source=source).settings()
    assert again == applied


@pytest.mark.unsanitized
def test_tune_changes_nothing_unless_asked(ctl, m):
    text = " ".join(ctl("tune", m / "mine", "--time=10s").split())
    assert "The limit is" in text and "per RPC" in text
    assert ("needs confirming there" in text) != ("keep your settings" in text.lower())
