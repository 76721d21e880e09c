"""A COMMIT speaks for the whole file, and its refusal for one user only."""
import os

import pytest

from harness import replies
from harness.relay import ALWAYS, FILE_SYNC
from harness.tools import KIB, noise, opened, same, wait_until
from harness.users import ALICE, BOB

pytestmark = [pytest.mark.since_v3, pytest.mark.own_server]
PART = 16 * KIB
PERM, ACCES = 1, 13


@pytest.mark.parametrize("status", [PERM, ACCES])
def test_each_user_sends_their_bytes_again_stable(server, relay, mount, app, status):
    (server.dir / "f").touch()
    (server.dir / "f").chmod(0o666)
    server.dir.chmod(0o777)
    mnt = mount("allow_other,wsize=4k,dirty_age=1h", via=relay)
    data = noise(2 * PART)
    relay.fault("commit", "answer", data=replies.failure(status), times=ALWAYS)

    def write_second_part():
        with opened(mnt / "f", os.O_WRONLY) as fd:
            os.pwrite(fd, data[PART:], PART)
            os.fsync(fd)

    app.setgid(ALICE.gid)
    app.setuid(ALICE.uid)
    fd = app.open(str(mnt / "f"), os.O_WRONLY)
    app.write(fd, data[:PART])
    wait_until(lambda: mnt.stats()["cache.unstable_bytes"] == PART)
    BOB.do(write_second_part)
    app.fsync(fd)
    app.close(fd)

    assert mnt.stats()["cache.lost_bytes"] == 0
    stable = {(call.offset, call.uid) for call in relay.calls("write") if call.stable == FILE_SYNC}
    assert stable == {(at, (ALICE, BOB)[at // PART].uid) for at in range(0, len(data), 4 * KIB)}
    same((server.dir / "f").read_bytes(), data)
