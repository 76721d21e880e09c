"""What users stored with, or wrote for, version 0.1.0 still works.

That version made or accepted each file in released/. Add files for later ones; never change these.
"""
import csv
import json
import re
from pathlib import Path

import pytest

from harness.ctl import Ctl
from harness.daemons import invoke

pytestmark = pytest.mark.once

RELEASED = Path(__file__).with_name("released")
# The command that made sweep.json and sweep.csv.
SWEEP = "--sizes=4k,8k,16k --set=link_seed=1 --workload=copy --file-size=256k --repeats=3".split()


def words(name):
    return (RELEASED / name).read_text().split()


def fields(value, path=""):
    """The path and the type of each value. The elements of a list share a path."""
    if isinstance(value, dict):
        return {field for key in value for field in fields(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {(path, list)} | {field for item in value for field in fields(item, f"{path}[]")}
    return {(path, type(value))}


def test_a_profile_gives_the_same_values(build, mount):
    profile = f"profile={RELEASED / 'office.profile'}"
    mounted, retuned = mount(profile), mount()
    Ctl(build)("set", retuned, profile)
    for mnt in mounted, retuned:
        assert set(words("office.values")) <= set(mnt.get("settings").splitlines())


def test_a_sweep_writes_every_field_and_column(build, mnt, scratch):
    report = Ctl(build).report("sweep", mnt, *SWEEP, "--csv", scratch / "csv")
    released = json.loads((RELEASED / "sweep.json").read_text())
    assert report["format_version"] == released["format_version"]
    # Whether any cells tie is a matter of chance.
    assert fields(released) - fields(report) <= {(".findings.copy.tied_cells[]", int)}

    old = list(csv.DictReader((RELEASED / "sweep.csv").read_text().splitlines()))
    new = list(csv.DictReader((scratch / "csv").read_text().splitlines()))
    assert list(new[0])[: len(old[0])] == list(old[0])
    for before, now in zip(old, new, strict=True):
        for column in before:
            if re.search("second|source|mountpoint", column):
                assert bool(now[column]) == bool(before[column]), column
            else:
                assert now[column] == before[column], column


def test_every_statistic_and_setting_exists(mnt):
    (mnt / "f").write_bytes(b"data")
    mnt.drop_caches()
    (mnt / "f").read_bytes()
    keys = {re.sub(r"\.\d+$", ".N", key) for key in mnt.stats()}
    assert not set(words("statistics.txt")) - keys
    assert not set(words("settings.txt")) - set(mnt.settings())


def test_every_mount_option_is_accepted(build, scratch):
    helper = scratch / "mount.nfschunkfs"
    helper.symlink_to(build / "nfschunkfs")
    for option in words("options.txt") + [w for w in words("office.values") if w != "model=on"]:
        done = invoke(helper, "-f", "127.0.0.1:/export", scratch, "-o", option)
        assert done.returncode == 0, done.stderr
