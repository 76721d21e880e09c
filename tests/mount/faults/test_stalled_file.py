"""The server sits on the calls for one file, and other files go on."""
import os

import pytest

from harness.tools import KIB, MIB, noise, same, wait_until

pytestmark = pytest.mark.once
HELD_FOR = 600_000


@pytest.mark.parametrize(
    "options, calls",
    [("rsize=4k", 64), ("rsize=4k,rdepth=2", 2), ("rsize=1M,cache_size=1M", 1)],
)
def test_stalled_reads_leave_depth_and_memory_to_others(server, relay, mount, app, options, calls):
    data = noise(2 * MIB)
    for name in "stalled", "other":
        (server.dir / name).write_bytes(data)
    mnt = mount(f"pagecache=off,{options}", via=relay)
    if server.version == 4:
        calls = min(calls, mnt.stats()["server.slots"] - 2)  # All that one file may have.
    relay.fault("read", "hold_reply", HELD_FOR, times=calls)
    app.begin(os.read, app.open(str(mnt / "stalled"), os.O_RDONLY), MIB - 8 * KIB)
    wait_until(lambda: len(relay.faulted()) == calls)

    same((mnt / "other").read_bytes(), data)
    (mnt / "new").write_bytes(data)
    same((server.dir / "new").read_bytes(), data)
    assert not app.done()
    assert mnt.stats()["rpc.read.retrans"] == 0
    relay.command("cut")
    same(app.result(), data[: MIB - 8 * KIB])
