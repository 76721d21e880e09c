"""nfschunkctl's list, get, set and stats."""
import collections
import json
import os
import re
import shutil

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.ctl import NOBODY, Ctl
from harness.daemons import end_of
from harness.tools import KIB, MIB, noise, run
from harness.users import User, fuse_device

pytestmark = pytest.mark.once


@pytest.fixture
def ctl(build):
    return Ctl(build)


def make_traffic(m):
    with open(m / "file", "wb", buffering=0) as file:
        for _ in range(100):
            file.write(noise(1000))
    m.drop_caches()
    (m / "file").read_bytes()
    os.listdir(m)


def test_any_path_in_the_mount_names_it(ctl, mnt):
    (mnt / "dir").mkdir()
    (mnt / "dir/file").touch()
    ctl("set", mnt / "dir/file", "rsize=4k", "wsize=1234")
    assert ctl("get", ".", "wsize", "rsize", cwd=mnt / "dir") == "1234\n4096\n"
    assert ctl("get", mnt) == mnt.get("settings")
    assert json.loads(ctl("get", mnt, "--json")) == mnt.settings()


@pytest.mark.parametrize(
    "bad, cause",
    [("wsize=2M", "from 512 to 1M"), ("stable=yes", "off, data or file"), ("vers=2", "live")],
)
def test_set_is_all_or_nothing(ctl, mnt, bad, cause):
    before = mnt.settings()
    assert cause in ctl.fails("set", mnt, "rsize=4k", bad)
    assert mnt.settings() == before


def test_set_works_where_setxattr_cannot(ctl, mount):
    m = mount("ro")
    with pytest.raises(OSError):
        m.set(rsize=4096)
    ctl("set", m, "rsize=4k", "action=reset_stats", "action=drop_caches")
    assert m.settings()["rsize"] == "4096"
    assert m.stats()["rpc.fsinfo.calls"] == 0


def test_other_users_may_look_but_not_retune(ctl, mount, server, scratch):
    server.dir.chmod(0o1777)
    m = mount("allow_other,rsize=8k")
    ctl.program = shutil.copy(ctl.program, scratch)
    assert ctl("get", m, "rsize", user=NOBODY) == "8192\n"
    assert "root" in ctl.fails("set", m, "rsize=4k", user=NOBODY)
    assert "root" in ctl.fails("sweep", m, "--time=1s", user=NOBODY)
    assert m.settings()["rsize"] == "8192"
    assert not os.listdir(server.dir)


def test_the_user_who_mounted_needs_no_root(ctl, build, server, scratch):
    """The export is sticky and root's, so setxattr would refuse this user."""
    user = User(NOBODY, NOBODY)
    server.dir.chmod(0o1777)
    point = scratch / "point"
    point.mkdir()
    user.own(point, 0o755)
    daemon, program = (shutil.copy(path, scratch) for path in (build / "nfschunkfs", ctl.program))
    with fuse_device(scratch, 0o666):
        run(*user.prefix, daemon, server.source, point)
    with end_of(point):
        try:
            run(*user.prefix, program, "set", point, "rsize=1234")
            text = run(*user.prefix, program, "sweep", point, "--sizes=8k", "--file-size=64k")
            assert text.count("Best: ") == 2
            assert run(*user.prefix, program, "get", point, "rsize") == "1234\n"
        finally:
            run(*user.prefix, "fusermount3", "-uz", point)
    assert not os.listdir(server.dir)


def test_mistakes_are_named(ctl, mnt, scratch):
    assert "not in an nfschunkfs mount" in ctl.fails("get", scratch)
    assert "No such file" in ctl.fails("stats", mnt / "missing")
    assert "no setting 'size'" in ctl.fails("get", mnt, "size")
    assert "NAME=VALUE" in ctl.fails("set", mnt, "rsize", status=2)
    assert "line break" in ctl.fails("set", mnt, "rsize=4k\nwsize=4k")
    assert "bad count" in ctl.fails("stats", mnt, 1, 0, status=2)
    assert "'--jsno'" in ctl.fails("stats", "--jsno", status=2)
    assert "unknown command" in ctl.fails("swoop", status=2)
    with open("/dev/full", "w") as full:
        assert "No space" in ctl.fails("get", mnt, stdout=full)


def test_list_shows_each_mount(ctl, mount, server):
    first, second = mount("rsize=4k"), mount("ro,link_rtt=1ms")
    listed = {entry["mountpoint"]: entry for entry in json.loads(ctl("list", "--json"))}
    assert listed[str(first)]["source"] == server.source
    assert [listed[str(m)]["read_only"] for m in (first, second)] == [False, True]
    text = ctl("list")
    assert re.search(rf"{first} +{server.source} +4k ", text)
    assert re.search(rf"{second} .* ro, model on", text)


def test_counters_equal_the_wire_in_every_format(ctl, mount, relay, scratch):
    m = mount("rsize=4096,wsize=1234", via=relay)
    ctl("set", m, "action=reset_stats")
    relay.forget()
    make_traffic(m)
    stats = json.loads(ctl("stats", m, "--json"))["stats"]
    prometheus = list(text_string_to_metric_families(ctl("stats", m, "--prometheus")))
    (scratch / "mountstats").write_text(ctl("stats", m, "--mountstats"))
    wire = collections.Counter(call.procedure for call in relay.calls())
    assert wire["write"] == 82 and wire["read"] == 25

    def by_label(name, *labels):
        samples = [s for family in prometheus for s in family.samples if s.name == name]
        return {tuple(s.labels[label] for label in labels): s.value for s in samples if s.value}

    calls = {key.split(".")[1]: n for key, n in stats.items() if re.match(r"rpc\..*\.calls", key)}
    assert {name: n for name, n in calls.items() if n} == wire
    for name in "nfschunkfs_rpc_calls_total", "nfschunkfs_rpc_latency_seconds_count":
        assert by_label(name, "op") == {(op,): n for op, n in wire.items()}
    transfers = relay.calls("read") + relay.calls("write")
    sizes = collections.Counter((call.procedure, str(call.count)) for call in transfers)
    assert by_label("nfschunkfs_rpc_size_total", "op", "size") == sizes
    assert {(op, size): stats[f"rpc.{op}.size.{size}"] for op, size in sizes} == sizes

    stock = run("mountstats", "-f", scratch / "mountstats")
    del wire["open"], wire["close"]  # That format has only the procedures of NFSv3.
    assert {op.lower(): int(n) for op, n in re.findall(r"(\w+):\n\t(\d+) ops", stock)} == wire
    assert "client wrote 100000 bytes via NFS WRITE" in stock
    for mode in ["mountstats", "--nfs"], ["mountstats", "--xprt"], ["iostat"], ["nfsstat"]:
        assert run("mountstats", *mode, "-f", scratch / "mountstats").strip()


def test_text_shows_application_sizes_beside_rpc_sizes(ctl, mount):
    m = mount("wsize=4096")
    make_traffic(m)
    text = ctl("stats", m)
    assert re.search(r"ops/s +kB/s +kB/op +retrans +RTT ms +exe ms +queue ms +errors", text)
    assert re.search(r"^ *1000 +100 #{22}$", text, re.M)
    assert re.search(r"^ *4k {30,}24 #{22}$", text, re.M)
    assert "shorter than wsize: 1 " in text
    assert "\033" not in text and "model" not in text


def test_later_reports_cover_only_their_interval(ctl, mount):
    m = mount("wsize=64k")
    (m / "before").write_bytes(noise(MIB))
    with ctl.start("stats", "--json", "50ms", m) as watcher:
        reports = (json.loads(line)["stats"]["rpc.write.calls"] for line in watcher.stdout)
        assert next(reports) == 16
        (m / "during").write_bytes(noise(192 * KIB))
        seen = 0
        while seen < 3:
            seen += next(reports)
        assert seen == 3 and next(reports) == 0
        watcher.terminate()
    assert len(ctl("stats", m, "--json", "1ms", 3).splitlines()) == 3


def test_retransmissions_show(ctl, mount, relay):
    m = mount(via=relay)
    relay.fault("write", "cut_reply", 10)
    (m / "file").write_bytes(b"data")
    assert re.search(r"^ write .* 1 \(100.0%\) ", ctl("stats", m), re.M)


def test_it_all_works_during_an_outage(ctl, mount, relay):
    m = mount("actimeo=0", via=relay)
    relay.command("freeze")
    ctl("set", m, "rsize=4k")
    assert ctl("get", m, "rsize") == "4096\n"
    assert str(m) in ctl("stats", m) and str(m) in ctl("list")
    relay.command("thaw")


def test_a_strange_mount_point_stays_text(ctl, mnt, scratch):
    point = scratch / 'a "b"\\ \n\033[2J<i>'
    point.mkdir()
    run("mount", "--bind", mnt, point)
    try:
        assert json.loads(ctl("stats", point, "--json"))["mount"]["mountpoint"] == str(point)
        visible = str(point).replace("\n", "\\x0a").replace("\033", "\\x1b")
        assert visible in ctl("stats", point) and visible in ctl("list")
        families = list(text_string_to_metric_families(ctl("stats", "--prometheus")))
        assert visible in {sample.labels["mountpoint"] for sample in families[0].samples}
        assert len({family.name for family in families}) == len(families)
        (scratch / "mountstats").write_text(ctl("stats", point, "--mountstats"))
        assert "\\040" in run("mountstats", "-f", scratch / "mountstats")
    finally:
        run("umount", point)
