"""The model and its profiles on a real mount. Its timing is tested on a fake clock."""
import errno
import os
import subprocess
from collections import Counter

import pytest
from harness.relay import FILE_SYNC
from harness.tools import KIB, MIB, background, fails_with, noise, run, same, wait_until

pytestmark = pytest.mark.once

USER_PROFILE = "\ufeff# My link\r\nlink_rtt = 300 us  # measured\r\n\r\n WSize = 2k\r\nrdepth=3\r\n"


@pytest.mark.parametrize(
    "wsize, block, sent",
    [
        (2048, 1024, {2048: 6}),
        (2048, 1025, {1025: 12}),
        (2048, 1536, {1536: 12}),
        (8192, 512, {1024: 6}),
        (512, 1024, {512: 24}),
        (3000, 1400, {2800: 6}),
    ],
)
def test_the_1995_client_sends_what_its_two_rules_say(mount, relay, server, wsize, block, sent):
    m = mount(f"wsize={wsize},profile=sco-1995,disk_sync_time=1ms", via=relay)
    text = noise(6 * block).hex()
    run("dd", f"of={m / 'file'}", f"bs={block}", "iflag=fullblock", input=text)
    writes = relay.calls("write")
    assert Counter(call.count for call in writes) == sent
    assert {(call.stable, call.in_flight) for call in writes} == {(FILE_SYNC, 1)}
    assert (server.dir / "file").read_text() == text


def test_the_1995_client_reads_whole_blocks_one_at_a_time(mount, relay, server):
    (server.dir / "file").write_bytes(noise(64 * KIB))
    m = mount("profile=sco-1995,rsize=4096", via=relay)
    run("dd", f"if={m / 'file'}", "of=/dev/null", "bs=512", "count=20")
    assert [(call.count, call.in_flight) for call in relay.calls("read")] == [(4096, 1)] * 3


def test_losses_delay_calls_and_the_server_sees_each_once(mount, relay, server):
    m = mount("rsize=8k,wsize=8k,link_loss=5%,link_timeout=2ms,link_bandwidth=1Gbit", via=relay)
    data = noise(2 * MIB)
    (m / "file").write_bytes(data)
    m.drop_caches()
    same((m / "file").read_bytes(), data)
    same((server.dir / "file").read_bytes(), data)
    stats = m.stats()
    assert stats["model.lost_fragments"] >= stats["model.retrans"] > 50
    assert len(relay.transmissions("write")) == stats["rpc.write.calls"] == 256


def test_data_survives_changes_of_profile_under_way(mnt, server):
    data = noise(8 * MIB)
    mnt.set(profile="sun-1989")
    writer = background((mnt / "file").write_bytes, data)
    for profile in "wan", "linux-1999-v2", "sco-1995", "none":
        sent = mnt.stats()["rpc.write.calls"]
        wait_until(lambda: mnt.stats()["rpc.write.calls"] > sent or writer.done())
        mnt.set(profile=profile)
    writer.result(60)
    same((server.dir / "file").read_bytes(), data)


def test_turning_the_model_off_frees_a_stuck_writer(mount, server):
    m = mount()
    with open(m / "file", "wb", buffering=0) as file:
        m.set(link_timeout="60s", link_loss="100%")
        file.write(b"kept")
        syncing = background(os.fsync, file.fileno())
        wait_until(lambda: m.stats()["model.lost_fragments"])
        assert not syncing.done()
        assert "will all but stop" in m.log()
        m.set(link_loss=0)
        syncing.result(30)
    assert (server.dir / "file").read_bytes() == b"kept"


def test_settings_and_stats_say_when_a_model_is_on(mnt):
    plain = mnt.settings()
    assert (plain["model"], mnt.stats()["model.on"]) == ("off", 0)
    mnt.set(profile="xfs-2001\n")
    assert (mnt.settings()["model"], mnt.stats()["model.on"]) == ("on", 1)
    assert mnt.get("profile") == "xfs-2001"
    mnt.set(profile="none")
    assert mnt.settings() == plain
    mnt.reset_stats()
    (mnt / "file").write_bytes(b"x")
    assert mnt.stats()["model.calls"] == 0


def test_a_users_profile_loads_at_mount_time_and_through_nfschunkctl(mount, build, scratch):
    path = scratch / "my link.txt"
    path.write_bytes(USER_PROFILE.encode())
    mounted = mount(f"rdepth=5,profile={path}").settings()
    wanted = {"profile": "custom", "link_rtt": "300us", "wsize": "2048", "rdepth": "5"}
    assert wanted.items() <= mounted.items()

    m = mount("profile=sco-1995")
    with fails_with(errno.EINVAL):
        m.set(profile=path)
    run(build / "nfschunkctl", "set", m, "rdepth=5", f"profile={path}")
    assert m.settings() == mounted


def test_a_mistake_in_a_profile_is_named_and_mounts_nothing(build, server, scratch):
    (scratch / "bad").write_text("link_rtt = 1ms\nlink_loss = 2\n")
    (scratch / "point").mkdir()
    command = [build / "nfschunkfs", server.source, "point", "-o", "profile=bad"]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    assert done.returncode != 0
    assert "line 2: bad value '2' for link_loss: use a percentage" in done.stderr
    assert not os.path.ismount(scratch / "point")
