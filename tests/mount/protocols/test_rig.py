"""The rig does what the other tests rely on. The client here is libnfs's, not ours."""
import os

import pytest

from harness.tools import MIB, noise, opened, run, same

pytestmark = [pytest.mark.once, pytest.mark.own_server]


def test_a_crash_destroys_what_was_not_synced(server):
    for name in "synced", "overwritten":
        with opened(server.dir / name, os.O_WRONLY | os.O_CREAT) as fd:
            os.write(fd, b"old")
            os.fsync(fd)
    with opened(server.dir / "overwritten", os.O_WRONLY) as fd:
        os.write(fd, b"new")
    (server.dir / "unsynced").write_bytes(b"new")
    server.crash()
    contents = {path.name: path.read_bytes() for path in server.dir.iterdir()}
    assert contents == {"synced": b"old", "overwritten": b"old", "unsynced": b""}


@pytest.mark.v3
def test_the_relay_carries_and_logs_another_clients_calls(server, relay, scratch):
    data = noise(5 * MIB + 3)
    (scratch / "in").write_bytes(data)
    relay.set(delay="1ms", rate="500M")
    url = f"nfs://127.0.0.1{server.dir}/f?nfsport={relay.port}&mountport={server.mountport}"
    run("nfs-cp", scratch / "in", url + "&uid=0&gid=77")
    same((server.dir / "f").read_bytes(), data)
    writes = relay.calls("write")
    assert sum(call.count for call in writes) == len(data)
    assert max(call.offset + call.count for call in writes) == len(data)
    assert {(call.uid, call.gid, call.status) for call in writes} == {(0, 77, 0)}
    relay.set(fragment=1000)
    run("nfs-cp", url, scratch / "out")
    same((scratch / "out").read_bytes(), data)
