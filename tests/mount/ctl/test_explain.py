"""nfschunkctl explain: each limit, with a cause that the daemon is not told of."""
import json
import os
import signal
import tarfile

import pytest

from harness.ctl import Ctl
from harness.relay import ALWAYS
from harness.server import SUPPORT
from harness.tools import KIB, MIB, background, run, wait_until

pytestmark = pytest.mark.once


@pytest.fixture
def ctl(build):
    return Ctl(build)


@pytest.fixture
def explain(ctl):
    def expecting(limit, mnt, *command):
        report = json.loads(ctl("explain", mnt, "--json", *(("--", *command) if command else ())))
        print(report["limit"], report["account"], report["advice"], sep="\n")
        assert report["limit"] == limit
        assert sum(report["seconds"].values()) == pytest.approx(report["elapsed_seconds"])
        return report

    return expecting


@pytest.fixture
def archive(scratch):
    (scratch / "small").write_bytes(bytes(3000))
    with tarfile.open(scratch / "small.tar", "w") as tar:
        for number in range(8):
            tar.add(scratch / "small", f"tree/{number}")
    return scratch / "small.tar"


def writing(mnt, size, count, *flags):
    return "dd", "if=/dev/zero", f"of={mnt / 'out'}", f"bs={size}", f"count={count}", *flags


def reading(path, *flags):
    return "dd", f"if={path}", "of=/dev/null", *(flags or ["bs=1M"])


@pytest.mark.parametrize("link", ["relay", "model"])
def test_an_untar_is_round_trips(explain, mount, relay, archive, link):
    mnt = mount(via=relay)
    relay.set(delay="30ms") if link == "relay" else mnt.set(link_rtt="30ms")
    report = explain("round trips", mnt, "tar", "xf", archive, "-C", mnt)
    assert "round trips made one after another" in report["account"]
    assert all(name in report["account"] for name in ("CREATE", "SETATTR", "WRITE"))
    assert "rsize and wsize don't matter here" in report["advice"]
    assert report["procedures"]["create"]["calls"] == 8
    assert report["round_trip_seconds"] > 0.02
    assert report["model_on"] == (link == "model")


def test_a_shallow_stream_is_round_trips_that_a_setting_helps(explain, server, mount, relay):
    (server.dir / "in").write_bytes(bytes(MIB))
    relay.set(delay="30ms")
    mnt = mount("rsize=16k,rdepth=2", via=relay)
    report = explain("round trips", mnt, *reading(mnt / "in"))
    assert "rdepth=auto" in report["advice"] and "larger rsize" in report["advice"]


def test_a_full_link_is_bandwidth_however_long(explain, server, mount, relay):
    (server.dir / "in").write_bytes(bytes(2 * MIB))
    relay.set(delay="20ms", rate="2M")
    mnt = mount("rsize=32k,wsize=128k", via=relay)
    assert "READs of 32k" in explain("bandwidth", mnt, *reading(mnt / "in"))["account"]
    assert "WRITEs of 128k" in explain("bandwidth", mnt, *writing(mnt, "1M", 2))["account"]


def test_a_modelled_link_can_be_full_too(explain, mount):
    mnt = mount("link_rtt=20ms,link_bandwidth=16Mbit,wsize=64k")
    explain("bandwidth", mnt, *writing(mnt, "1M", 2))


def test_o_sync_is_synchronous_writes(explain, mount, relay):
    relay.set(delay="20ms")
    mnt = mount(via=relay)
    report = explain("synchronous writes", mnt, *writing(mnt, "4k", 40, "oflag=sync"))
    assert "O_SYNC" in report["advice"]


def test_large_rpcs_are_blamed_only_once_smaller_ones_were_faster(explain, mount, relay):
    relay.set(slow="64k,100ms")
    mnt = mount("wsize=128k", via=relay)
    assert "other values of wsize" in explain("bandwidth", mnt, *writing(mnt, "1M", 2))["advice"]
    mnt.set(wsize="32k")
    run(*writing(mnt, "1M", 1, "conv=notrunc"))
    assert "wsize=32k" in explain("large RPCs", mnt)["advice"]


@pytest.mark.own_server
@pytest.mark.v3
def test_lost_fragments_are_loss(explain, server, mount):
    (server.dir / "in").write_bytes(bytes(512 * KIB))
    mnt = mount("proto=udp,rsize=8k,timeo=2")
    run(SUPPORT / "rig/lossy", 40)
    try:
        report = explain("loss", mnt, *reading(mnt / "in"))
    finally:
        run(SUPPORT / "rig/lossy", "off")
    assert "smaller rsize" in report["advice"] and "proto=tcp" in report["advice"]


@pytest.mark.v3
def test_dropped_calls_are_loss(explain, mount, relay):
    mnt = mount("timeo=7", via=relay)
    relay.fault("mkdir", "drop_call")
    explain("loss", mnt, "mkdir", mnt / "directory")


def test_a_slow_procedure_is_the_server_and_not_the_link(explain, mount, relay, archive):
    relay.set(delay="2ms")
    relay.fault("create", "hold_reply", 150, times=ALWAYS)
    mnt = mount(via=relay)
    report = explain("server", mnt, "tar", "xf", archive, "-C", mnt)
    assert "By procedure: CREATE" in report["account"]


def test_slow_small_reads_are_the_server_and_not_bandwidth(explain, server, mount, relay):
    (server.dir / "in").write_bytes(bytes(80 * KIB))
    relay.fault("read", "hold_reply", 40, times=ALWAYS)
    mnt = mount(via=relay)
    explain("server", mnt, *reading(mnt / "in", "bs=4k", "iflag=direct"))


def test_a_silent_server_is_named_while_it_lasts(ctl, mount, relay):
    mnt = mount(via=relay)
    os.listdir(mnt)
    mnt.reset_stats()
    relay.command("freeze")
    making = background(os.mkdir, mnt / "directory")
    try:
        wait_until(lambda: ctl("explain", mnt).startswith("Limit: server\n"))
    finally:
        relay.command("thaw")
    making.result()


def test_a_sleeping_command_is_the_application(explain, mnt):
    report = explain("application", mnt, "sh", "-c", f"echo > {mnt}/f; sleep 1; cat {mnt}/f")
    assert report["seconds"]["application"] >= 1


def test_time_unused_is_idle_and_does_not_hide_later_work(explain, mount, relay):
    relay.set(delay="30ms")
    mnt = mount(via=relay)
    explain("idle", mnt)
    explain("idle", mnt, "sleep", "1")
    for number in range(6):
        (mnt / str(number)).mkdir()
    assert explain("round trips", mnt)["unused_seconds"] >= 1


def test_the_command_keeps_its_output_and_status_and_the_mount_its_state(ctl, mnt):
    (mnt / "f").write_bytes(b"data")
    settings = mnt.settings()
    failing = "--", "sh", "-c", "echo --json; exit 7"
    output, errors = ctl.finish(("explain", mnt, "--json", *failing), 7, {})
    assert json.loads(output)["exit_status"] == 7 and errors.startswith("--json\n")
    output, errors = ctl.finish(("explain", mnt, *failing), 7, {})
    assert output.startswith("--json\nLimit: idle\n") and "exit status 7" in errors
    assert (mnt.settings(), mnt.stats()["app.write.bytes"]) == (settings, 4)

    assert "signal" in ctl.fails("explain", mnt, "--", "sh", "-c", "kill $$", status=143)
    assert "cannot run" in ctl.fails("explain", mnt, "--", mnt / "missing", status=127)
    assert "after '--'" in ctl.fails("explain", mnt, "true", status=2)
    assert "no command" in ctl.fails("explain", mnt, "--", status=2)
    assert "were reset" in ctl("explain", mnt, "--", ctl.program, "set", mnt, "action=reset_stats")


def test_ctrl_c_ends_the_command_and_still_explains(ctl, mnt):
    process = ctl.start(
        *("explain", mnt, "--", "sh", "-c", "echo ready; exec sleep 60"),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stdout.readline() == "ready\n"
    os.killpg(process.pid, signal.SIGINT)
    assert "Limit: idle" in process.communicate()[0]
    assert process.returncode == -signal.SIGINT
