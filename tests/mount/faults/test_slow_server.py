"""A WRITE that is slow inside the server, and is sent again meanwhile, never lands late."""
import os
import time

import pytest

from harness.server import SUPPORT
from harness.tools import KIB, MIB, noise, opened, run, same

pytestmark = [pytest.mark.since_v3]
ANYONE = ("setpriv", "--bounding-set=-net_bind_service")


def build_shim(name, scratch):
    shim = scratch / f"{name}.so"
    run("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", shim, SUPPORT / f"rig/{name}.c")
    return str(shim)


@pytest.fixture
def slow(server, scratch, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LD_PRELOAD", build_shim("slow_write", scratch))
        server.restart()


def overwrite(mnt, server, first, then=lambda fd: os.pwrite(fd, b"B" * 20, 0)):
    """Returns the file once the slow WRITE has certainly ended."""
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        began = time.monotonic()
        os.write(fd, first.ljust(20))
        os.fsync(fd)
        then(fd)
        os.fsync(fd)
    time.sleep(max(0, began + 2 - time.monotonic()))
    return (server.dir / "f").read_bytes()


@pytest.mark.own_server
@pytest.mark.parametrize("options", ["retrans=2", "retrans=0", "nconnect=4"])
def test_a_write_that_outlasts_timeo_is_not_repeated_over_the_next(slow, server, mount, options):
    mnt = mount(f"timeo=5,{options}")
    assert overwrite(mnt, server, b"slow 1500") == b"B" * 20
    assert mnt.stats()["rpc.write.retrans"] >= 1


@pytest.mark.tcp
@pytest.mark.own_server
@pytest.mark.parametrize(
    "options, prefix", [("", ()), ("nconnect=4", ()), ("", ANYONE)], ids=["one", "four", "anyone"]
)
def test_a_write_that_outlasts_its_connection_is_not_either(slow, server, mount, options, prefix):
    mnt = mount(options, prefix=prefix)
    assert overwrite(mnt, server, b"reset 1500") == b"B" * 20
    assert mnt.stats()["rpc.write.retrans"] >= 1


@pytest.mark.tcp
@pytest.mark.own_server
def test_nor_when_the_notifier_starts_late(slow, server, mount, scratch):
    """It inherits the daemon's sockets, and their ports are taken until it closes them."""
    prefix = (
        "env",
        f"LD_PRELOAD={build_shim('slow_fork', scratch)}",
        f"ASAN_OPTIONS={os.environ['ASAN_OPTIONS']}:verify_asan_link_order=0",
    )
    assert overwrite(mount(prefix=prefix), server, b"reset 1500") == b"B" * 20


@pytest.mark.tcp
@pytest.mark.own_server
def test_nor_over_a_truncation(slow, server, mount):
    assert overwrite(mount(), server, b"reset 1500", lambda fd: os.ftruncate(fd, 0)) == b""


@pytest.mark.own_server
@pytest.mark.v3
def test_a_late_reply_is_used(slow, server, mount):
    mnt = mount("soft,timeo=14")
    (mnt / "f").write_bytes(b"slow 3000")
    assert (server.dir / "f").read_bytes() == b"slow 3000"
    stats = mnt.stats()
    assert (stats["server.connects"], stats["rpc.write.timeouts"]) == (1, 0)
    assert stats["rpc.write.retrans"] >= 1


@pytest.mark.tcp
@pytest.mark.parametrize("fragment", [0, 5000])
@pytest.mark.v3
def test_replies_to_both_copies_spoil_nothing(server, relay, mount, fragment):
    """Fragments put the mount on the built-in transport."""
    relay.set(fragment=fragment)
    (server.dir / "first").write_bytes(bytes(64 * KIB))
    mnt = mount("timeo=2,retrans=20,pagecache=off", via=relay)
    (mnt / "first").read_bytes()
    connects = mnt.stats()["server.connects"]
    for procedure in "write", "read":
        relay.fault(procedure, "hold_reply", 500, times=12)
    data = noise(8 * MIB + 1)
    (mnt / "f").write_bytes(data)
    same((server.dir / "f").read_bytes(), data)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), data)
    time.sleep(0.6)
    same((mnt / "f").read_bytes(), data)
    stats = mnt.stats()
    assert stats["rpc.write.retrans"] and stats["rpc.read.retrans"]
    assert stats["server.connects"] == connects
