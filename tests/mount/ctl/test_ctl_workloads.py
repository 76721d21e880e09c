"""The workloads of sweep and tune that are no streams, and what goes before a run."""
import csv
import json
import os

import pytest

from harness.ctl import Ctl
from harness.tools import KIB, noise

pytestmark = pytest.mark.once


@pytest.fixture
def ctl(build):
    return Ctl(build)


def test_small_files_count_every_procedure(ctl, mount, relay, server, scratch):
    m = mount(via=relay)
    files = [f"--{kind}={scratch / kind}" for kind in ("json", "csv")]
    text = ctl("sweep", m, "--workload=smallfiles", "--sizes=64k", "--repeats=2", *files)
    (cell,) = json.loads((scratch / "json").read_text())["cells"]
    assert cell["bytes_per_second"] is None and cell["seconds"]["median"] > 0
    assert [cell["rpcs_per_run"][name] for name in ("read", "create", "remove")] == [20] * 3
    assert len(relay.calls("create")) == 20 + 2 * 20
    (row,) = csv.DictReader((scratch / "csv").read_text().splitlines())
    assert float(row["rpcs_per_run"]) == sum(cell["rpcs_per_run"].values())
    assert "create 20" in row["procedures"] and "create 20" in " ".join(text.split())
    assert not os.listdir(server.dir)


def test_prepare_runs_before_each_run_and_is_not_counted(ctl, mnt):
    words = "--sizes=4k,8k", "--repeats=2", f"--prepare=mkdir {mnt}/out", "--", "rmdir", mnt / "out"
    for cell in ctl.report("sweep", mnt, *words)["cells"]:
        assert cell["rpcs_per_run"]["rmdir"] == 1 and "mkdir" not in cell["rpcs_per_run"]
    failure = ctl.fails("sweep", mnt, "--prepare=exit 4", "--", "true")
    assert "--prepare failed with exit status 4" in failure


def test_warm_runs_find_the_data_cached(ctl, mount, server):
    (server.dir / "file").write_bytes(noise(64 * KIB))
    m = mount()
    words = "--sizes=64k", "--repeats=2", "--", "cat", m / "file"
    cold, warm = ctl.report("sweep", m, *words), ctl.report("sweep", m, "--warm", *words)
    assert not cold["warm"] and cold["cells"][0]["rpcs_per_run"]["read"] == 1
    assert warm["warm"] and "read" not in warm["cells"][0]["rpcs_per_run"]


def test_runs_that_end_on_the_ramp_name_no_winner(ctl, mount, relay, server):
    (server.dir / "file").write_bytes(noise(1024 * KIB))
    m = mount(via=relay)
    relay.set(delay="50ms")
    report = ctl.report("sweep", m / "file", "--sizes=256k", "--repeats=1", "--time=60s")
    assert report["cells"][0]["ramp"] and report["findings"]["read"]["best_cell"] is None


def test_tune_finds_that_no_size_matters_to_a_command(ctl, mount, server, scratch):
    (server.dir / "file").write_bytes(noise(1000))
    m = mount("actimeo=0")
    words = "--apply", "--json", scratch / "json", "--time=9s", "--", "cat", m / "file"
    before = m.settings()
    text = ctl("tune", m, *words)
    assert "No size matters" in text and "Keep your settings" in text and " nfs " not in text
    findings = json.loads((scratch / "json").read_text())["findings"]
    assert findings["verdict"] == "keep" and findings["command"]["size_matters"] is False
    assert m.settings() == before and os.listdir(server.dir) == ["file"]


@pytest.mark.unsanitized
def test_tune_confirms_a_commands_gain_with_two_streams(ctl, mount, relay, server):
    (server.dir / "file").write_bytes(noise(64 * KIB))
    m = mount("actimeo=0,rsize=1k,wsize=1k,rdepth=1,wdepth=1", via=relay)
    relay.set(delay="2ms", rate="8M")
    report = ctl.report("tune", m, "--time=24s", "--", "cp", m / "file", m / "copy")
    assert report["findings"]["verdict"] == "change"
    assert report["findings"]["command"]["size_matters"]
    pairs = [cell for cell in report["cells"] if cell["streams"] == 2 and cell["runs"]]
    assert [cell["workload"] for cell in pairs] == ["read", "read", "write", "write"]


@pytest.mark.unsanitized
def test_tune_leaves_writing_alone_for_a_command_that_only_reads(ctl, mount, relay, server):
    (server.dir / "file").write_bytes(noise(64 * KIB))
    m = mount("actimeo=0,rsize=1k,wsize=1k,rdepth=1,wdepth=1", via=relay)
    relay.set(delay="2ms", rate="8M")
    before = m.settings()
    report = ctl.report("tune", m, "--apply", "--time=12s", "--", "cat", m / "file")
    assert report["findings"]["verdict"] == "change"
    changed = {name for name, value in m.settings().items() if value != before[name]}
    assert "rsize" in changed and not changed & {"wsize", "wdepth"}
    pairs = [cell for cell in report["cells"] if cell["streams"] == 2 and cell["runs"]]
    assert [cell["workload"] for cell in pairs] == ["read", "read"]


def test_bad_workloads_fail_before_any_io(ctl, mount, relay, scratch):
    m = mount(via=relay)
    (scratch / "foreign").write_bytes(noise(1000))
    for command in "sweep", "tune":
        assert "trace" in ctl.fails(command, m, "--trace", scratch / "foreign")
    assert "any one other" in ctl.fails("tune", m, "--workload=read", "--", "true", status=2)
    assert not relay.calls("mkdir")


def test_a_trace_is_replayed_in_the_scratch_folder_alone(ctl, mount, server, scratch):
    (server.dir / "file").write_bytes(noise(64 * KIB))
    m = mount("actimeo=0")
    trace = scratch / "trace"
    ctl("record", m, "-o", trace, "--", "sh", "-c", f"mkdir {m}/d && cat {m}/file > {m}/d/copy")
    report = ctl.report("sweep", m, "--sizes=4k,64k", "--repeats=2", "--trace", trace)
    assert [cell["rpcs_per_run"]["write"] for cell in report["cells"]] == [16, 1]
    assert all(cell["rpcs_per_run"]["mkdir"] == 1 for cell in report["cells"])
    assert "trace" in ctl.report("tune", m, "--time=3s", "--trace", trace)["findings"]
    assert sorted(os.listdir(server.dir)) == ["d", "file"]
