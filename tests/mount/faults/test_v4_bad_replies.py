"""COMPOUND replies that cannot be true."""
import contextlib
import errno
import os
import random

import pytest

from harness.relay import ALWAYS
from harness.replies import V4, denied, words
from harness.tools import KIB, fails_with, noise, same

pytestmark = pytest.mark.v4
DATA = noise(8 * KIB)
# In a reply to SEQUENCE, PUTFH and a READ, WRITE or GETATTR.
SESSION_AT, SLOT_AT, OPERATION_AT = 44, 64, V4.SECOND_STEP_AT + 8
RESULTS_AT = OPERATION_AT + 8


@pytest.fixture
def mnt(server, relay, mount):
    (server.dir / "f").write_bytes(DATA)
    return mount("rsize=4k,wsize=4k,pagecache=off,actimeo=0", via=relay)


LIES = {
    "another session": ("read", SESSION_AT, words(0xBAD)),
    "another slot": ("read", SLOT_AT, words(200)),
    "too few results": ("read", 32, words(2)),
    "another operation": ("read", OPERATION_AT, words(38)),
    "nothing before the end": ("read", RESULTS_AT, words(0, 0)),
    "more than is there": ("read", RESULTS_AT + 4, words(2**31)),
    "nothing written": ("write", RESULTS_AT, words(0)),
    "more than was written": ("write", RESULTS_AT, words(4097)),
    "an unknown stability": ("write", RESULTS_AT + 4, words(3)),
    "an attribute unasked": ("getattr", RESULTS_AT + 4, words(0xFFFFFFFF)),
    "an unknown type": ("getattr", RESULTS_AT + 16, words(99)),
    "a size of 2^63": ("getattr", RESULTS_AT + 28, words(2**31)),
}


def copy(mnt):
    os.stat(mnt / "f")
    data = (mnt / "f").read_bytes()
    (mnt / "g").write_bytes(data)
    return data


@pytest.mark.parametrize("lie", LIES)
def test_one_lie_is_asked_again_and_lasting_ones_give_eio(server, relay, mnt, lie):
    procedure, at, data = LIES[lie]
    relay.fault(procedure, "patch", at, data)
    same(copy(mnt), DATA)
    assert mnt.stats()["server.bad_replies"] == 1

    mnt.drop_caches()
    relay.fault(procedure, "patch", at, data, times=ALWAYS)
    with fails_with(errno.EIO):
        copy(mnt)
    relay.command("heal")
    same(copy(mnt), DATA)
    same((server.dir / "g").read_bytes(), DATA)


def test_rejected_credentials_give_eacces_and_spoil_no_slot(relay, mnt):
    relay.fault("mkdir", "answer", data=denied(5))
    with fails_with(errno.EACCES):
        (mnt / "d").mkdir()
    (mnt / "d").mkdir()
    assert mnt.stats()["server.sessions"] == 1


def test_random_damage_never_harms_the_daemon(pytestconfig, server, relay, mount):
    draw = random.Random(pytestconfig.option.seed)
    mnt = mount("soft,timeo=5,retrans=1,actimeo=0", via=relay)
    for number in range(150):
        value = draw.choice([0, 1, 2, 255, 2**31, 2**32 - 1, draw.getrandbits(32)])
        relay.fault("any", "patch", 4 * draw.randrange(6, 90), words(value), draw.randrange(8))
        with contextlib.suppress(OSError):
            (mnt / str(number)).write_bytes(DATA)
            os.listdir(mnt)
            (mnt / str(number)).unlink()
    relay.command("heal")
    assert mnt.stats()["server.bad_replies"] > 10
    mnt.set(action="drop_caches")
    (mnt / "last").write_bytes(DATA)
    same((server.dir / "last").read_bytes(), DATA)
    assert mnt.unmount(None) in (0, 3)


def test_a_new_file_without_attributes_is_not_sought_by_its_name(server, relay, mnt):
    """By then the name may be another file's, to which the stateid does not belong."""
    relay.fault("create", "patch", 24, words(V4.DELAY, 0, 4))  # The reply ends with GETFH.
    (mnt / "g").write_bytes(DATA)
    procedures = [call.procedure for call in relay.calls()]
    assert procedures[procedures.index("create") + 1] == "getattr"
    same((server.dir / "g").read_bytes(), DATA)
