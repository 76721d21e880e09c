"""The cache times, cto and lookupcache change on a mount that is in use."""
import errno

import pytest

from harness.ctl import Ctl
from harness.tools import fails_with

pytestmark = pytest.mark.once


def test_a_shorter_actimeo_ends_what_the_kernel_has_cached(mount):
    one, two = mount(), mount("actimeo=3600")
    (one / "f").write_bytes(b"1")
    assert (two / "f").stat().st_size == 1
    (one / "f").write_bytes(b"123")
    assert (two / "f").stat().st_size == 1
    two.set(actimeo=0)
    assert (two / "f").stat().st_size == 3


def test_cto_changes_live(mount):
    one, two = mount(), mount("actimeo=3600,nocto")
    (one / "f").write_bytes(b"old")
    assert (two / "f").read_bytes() == b"old"
    (one / "f").write_bytes(b"newer")
    assert (two / "f").read_bytes() == b"old"
    two.set(cto="on")
    assert (two / "f").read_bytes() == b"newer"


def test_lookupcache_changes_live(mount):
    one, two = mount(), mount("actimeo=3600")
    assert not (two / "f").exists()
    (one / "f").touch()
    assert not (two / "f").exists()
    two.set(lookupcache="positive")
    assert (two / "f").exists()


def test_a_bad_cache_time_is_refused(mnt):
    with fails_with(errno.EINVAL):
        mnt.set(actimeo="soon")
    assert mnt.get("acregmin") == "3"


def test_a_sweep_varies_them_and_puts_them_back(build, mount):
    mnt = mount("acregmin=5")
    before = mnt.settings()
    (mnt / "f").write_bytes(b"data")
    axes = ["--set=actimeo=0,600", "--set=cto=on,off"]
    report = Ctl(build).report(
        "sweep", mnt, "--sizes=4k", "--repeats=1", *axes, "--", "cat", mnt / "f"
    )
    tried = {(cell["settings"]["acdirmax"], cell["settings"]["cto"]) for cell in report["cells"]}
    assert tried == {("0", "on"), ("0", "off"), ("600", "on"), ("600", "off")}
    assert mnt.settings() == before
