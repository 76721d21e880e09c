"""nfschunkctl reproduce. Rates depend on the machine, so only what was sent is checked."""
import json
import signal
import subprocess

import pytest
from harness.tools import run, wait_until


@pytest.mark.once
def test_the_1995_cliff_goes_over_the_wire_and_the_mount_is_put_back(
    mount, relay, server, build, scratch
):
    m = mount("profile=wifi,wsize=1234,link_rtt=1ms", via=relay)
    before = m.settings()
    outputs = ["--json", scratch / "out.json", "--html", scratch / "out.html"]
    text = run(build / "nfschunkctl", "reproduce", "sco-1995", m, "--brief", *outputs)
    assert m.settings() == before
    assert not list(server.dir.iterdir())
    assert "model is on" in text and "--full" in text
    assert "write, bs=512, posted" in (scratch / "out.html").read_text()

    assert sum(call.count == 1025 for call in relay.calls("write")) == 40
    figures = json.loads((scratch / "out.json").read_text())["findings"]["figures"]
    assert [(f["size"], f["block_size"], f["posted"], f["basis"]) for f in figures] == [
        (8192, 102400, 150, "fitted"),
        (8192, 512, 28, "predicted"),
        (2048, 1025, 28, "predicted"),
        (2048, 1024, 52, "predicted"),
    ]
    assert all(figure["measured"] > 0 for figure in figures)


@pytest.mark.once
def test_an_interrupted_run_reports_no_figure_that_it_did_not_measure(mnt, server, build):
    before = mnt.settings()
    command = [build / "nfschunkctl", "reproduce", "sun-1989", mnt, "--full", "--json", "-"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    wait_until(lambda: mnt.stats()["model.on"] and mnt.stats()["rpc.read.calls"])
    process.send_signal(signal.SIGINT)
    findings = json.loads(process.communicate()[0])["findings"]
    assert [figure["measured"] for figure in findings["figures"]] == [None] * 6
    assert findings["ratios"] == []
    assert mnt.settings() == before
    assert not list(server.dir.iterdir())


@pytest.mark.once
def test_settings_and_repeats_are_the_users_and_the_post_is_credited(mnt, build):
    words = "--brief", "--set=disk_sync_time=0", "--set=disk_write_rate=0", "--repeats=2"
    command = [build / "nfschunkctl", "reproduce", "sco-1995", mnt, "--json=-", *words]
    report = json.loads(run(*command))
    assert "Babkin" in report["findings"]["source"]
    for cell in report["cells"]:
        assert cell["settings"]["disk_sync_time"] == "0" and len(cell["runs"]) == 2
    for bad in "--set=rsize=4k", "--set=vers=2", "--set=rdepth", "--repeats=0":
        assert subprocess.run([*command, bad], capture_output=True).returncode == 2


@pytest.mark.v2
def test_a_real_v2_mount_runs_the_v2_half(mnt, build):
    report = run(build / "nfschunkctl", "reproduce", "linux-1999", mnt, "--json", "-")
    figures = json.loads(report)["findings"]["figures"]
    assert [figure["name"] for figure in figures if figure["measured"]] == ["v2 write", "v2 read"]


@pytest.mark.once
def test_an_unknown_experiment_gets_the_list(build):
    command = [build / "nfschunkctl", "reproduce", "wan", "/"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "sco-1995, sun-1989, linux-1999 or xfs-2001" in done.stderr
