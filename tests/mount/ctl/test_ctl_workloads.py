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
