"""Malformed and lying replies: none crashes the daemon, hangs a call, or passes for data."""
import contextlib
import errno
import itertools
import os
import random

import pytest

from harness import replies
from harness.relay import ALWAYS
from harness.replies import NO_ATTRIBUTES, accepted, success, words
from harness.tools import KIB, background, fails_with, noise, opened, same

pytestmark = pytest.mark.v3
DATA = noise(40 * KIB)


@pytest.fixture
def mnt(server, relay, mount):
    """Once a test is over, the mount must work again."""
    (server.dir / "f").write_bytes(DATA)
    os.symlink("f", server.dir / "link")
    mnt = mount("rsize=8k,wsize=8k,pagecache=off,timeo=2,retrans=1", via=relay)
    yield mnt
    relay.command("heal")
    relay.set(fragment=0)
    mnt.drop_caches()
    same((mnt / "f").read_bytes(), DATA)


BAD_READS = {
    "more than was asked for": replies.read(bytes(12000)),
    "count above the data": replies.read(bytes(100), count=8192),
    "data ends early": success(NO_ATTRIBUTES, words(8192, 0, 8192), bytes(100)),
    "huge length": success(NO_ATTRIBUTES, words(8192, 0, 0xFFFFFFFF)),
    "nothing, for ever": replies.read(b""),
    "no results": accepted(b""),
    "only a status": success(),
    "unknown status": replies.failure(12345),
    "garbage arguments": accepted(b"", 4),
}


@pytest.mark.parametrize("lie", BAD_READS)
def test_a_bad_read_reply_is_an_error(relay, mnt, lie):
    relay.fault("read", "answer", data=BAD_READS[lie], times=ALWAYS)
    with opened(mnt / "f", os.O_RDONLY) as fd, fails_with(errno.EIO, errno.EREMOTEIO):
        os.read(fd, 8192)


@pytest.mark.parametrize(
    "lie", [replies.write(9000), replies.write(0), success()], ids=["too much", "none", "short"]
)
def test_a_bad_write_reply_is_an_error(relay, mnt, lie):
    relay.fault("write", "answer", data=lie, times=ALWAYS)
    with fails_with(errno.EIO):
        (mnt / "new").write_bytes(bytes(8192))


def test_a_server_that_ignores_file_sync_is_not_believed(relay, mnt):
    mnt.set(stable="file")
    relay.fault("write", "replace", data=replies.write(8192, committed=0))
    with contextlib.suppress(OSError):
        (mnt / "new").write_bytes(bytes(8192))
        assert relay.calls("commit") or len(relay.calls("write")) > 1


BAD_LOOKUPS = {
    "overlong handle": replies.lookup(bytes(100)),
    "empty handle": replies.lookup(b""),
    "huge handle": success(words(0x7FFFFFFF)),
    "unknown type": replies.lookup(b"made up", replies.attributes(kind=99)),
    "negative size": replies.lookup(b"made up", replies.attributes(size=2**63)),
}


@pytest.mark.parametrize("lie", BAD_LOOKUPS)
def test_a_bad_lookup_reply_is_an_error(relay, mnt, lie):
    relay.fault("lookup", "answer", data=BAD_LOOKUPS[lie], times=ALWAYS)
    with pytest.raises(OSError) as caught:
        (mnt / "f").stat()
    assert caught.value.errno != errno.ENOENT


@pytest.mark.parametrize(
    "target", [b"x" * 5000, b"f\0hidden", b""], ids=["overlong", "with a null", "empty"]
)
def test_a_bad_link_target_is_an_error(relay, mnt, target):
    lie = success(NO_ATTRIBUTES, replies.opaque(target))
    relay.fault("readlink", "answer", data=lie, times=ALWAYS)
    with fails_with(errno.EIO, errno.ENAMETOOLONG):
        os.readlink(mnt / "link")


def answer_listings(relay, entries, eof, times=ALWAYS):
    for procedure in "readdir", "readdirplus":
        lie = replies.listing(entries, eof, plus=procedure == "readdirplus")
        relay.fault(procedure, "answer", data=lie, times=times)


@pytest.mark.parametrize(
    "name",
    [b"../escape", b"a/b", b"", b"a\0b", b"x" * 2000],
    ids=["dots and slash", "slash", "empty", "null", "overlong"],
)
def test_an_impossible_name_is_never_listed(relay, mnt, name):
    answer_listings(relay, [(b"good", 1), (name, 2)], eof=True)
    try:
        assert os.listdir(mnt) == ["good"]
    except OSError as error:
        assert error.errno == errno.EIO


@pytest.mark.parametrize(
    "entries", [[], [(b"a", 1)], [(b"a", 1), (b"b", 2)], [(b"a", 0)]], ids=["0", "1", "2", "start"]
)
def test_a_listing_that_loops_ends_in_an_error(relay, mnt, entries):
    answer_listings(relay, entries, eof=False)
    with os.scandir(mnt) as listing, fails_with(errno.EIO, errno.ELOOP):
        list(itertools.islice(listing, 10000))


def test_a_listing_that_loops_over_several_replies_ends_in_an_error(relay, mnt):
    for turn in range(200):
        answer_listings(relay, [(b"%d" % (turn % 3), 1 + turn % 3)], eof=False, times=1)
    with fails_with(errno.EIO, errno.ELOOP):
        os.listdir(mnt)


@pytest.mark.tcp
@pytest.mark.parametrize("fragment", [1, 20, 1000, 8200])
def test_fragmented_records_give_the_data(relay, mnt, fragment):
    with open(mnt / "f", "rb") as file:
        relay.set(fragment=fragment)
        same(file.read(), DATA)
    assert mnt.log().count("built-in transport") == 1
    assert mnt.stats()["server.bad_replies"] == mnt.stats()["server.outages"] == 0


@pytest.mark.tcp
def test_a_server_that_fragments_every_reply_can_be_mounted(server, relay, mount):
    relay.set(fragment=12)
    (mount(via=relay) / "f").write_bytes(DATA)
    same((server.dir / "f").read_bytes(), DATA)


@pytest.mark.tcp
def test_a_fragmented_record_above_any_transfer_is_refused(relay, mnt):
    relay.fault("read", "inflate", 2048 * KIB, times=ALWAYS)
    relay.set(fragment=4096)
    with opened(mnt / "f", os.O_RDONLY) as fd, fails_with(errno.EIO):
        os.read(fd, 8192)


@pytest.mark.tcp
def test_a_long_read_reply_that_ends_early_stalls_nothing(server, relay, mount):
    (server.dir / "f").write_bytes(DATA)
    mnt = mount("rsize=8k,pagecache=off,readahead=0", via=relay)
    lie = success(NO_ATTRIBUTES, words(8192, 0, 8192), bytes(2000))
    relay.fault("read", "answer", data=lie)
    same(background((mnt / "f").read_bytes).result(30), DATA)


def test_an_error_in_a_read_reply_leaves_the_connection(relay, mnt):
    relay.fault("read", "answer", data=accepted(words(replies.IO, 0)), times=ALWAYS)
    with opened(mnt / "f", os.O_RDONLY) as fd, fails_with(errno.EIO):
        os.read(fd, 8192)
    assert mnt.stats()["server.connects"] == 1


def test_rejected_credentials_are_not_retried_for_ever(relay, mnt):
    relay.fault("mkdir", "answer", data=replies.denied(5), times=ALWAYS)
    with fails_with(errno.EACCES):
        (mnt / "d").mkdir()


def test_a_reply_to_no_call_is_ignored(relay, mnt):
    relay.fault("read", "patch", 0, data=words(0x12345678))
    same((mnt / "f").read_bytes(), DATA)


def test_one_bad_reply_fails_no_other_call(server, relay, mnt):
    relay.set(delay="5ms")
    relay.fault("readlink", "answer", data=success(words(1)), times=ALWAYS)
    with opened(mnt / "new", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, DATA * 10)
        with fails_with(errno.EIO):
            os.readlink(mnt / "link")
    same((server.dir / "new").read_bytes(), DATA * 10)


def test_garbled_replies_crash_nothing(pytestconfig, server, relay, mount):
    draw = random.Random(pytestconfig.option.seed)
    mnt = mount("rsize=8k,wsize=8k,actimeo=0,soft,timeo=2,retrans=1", via=relay)
    for round in range(150):
        value = draw.choice([0, 1, 2, 65, 0x7FFFFFFF, 0xFFFFFFFF, draw.getrandbits(32)])
        at = replies.STATUS_AT + 4 * draw.randrange(50)
        relay.fault("any", "patch", at, data=words(value), skip=draw.randrange(14))
        directory = mnt / str(round)
        with contextlib.suppress(OSError):
            directory.mkdir()
            (directory / "f").write_bytes(DATA[:10000])
            os.symlink("f", directory / "link")
            mnt.drop_caches()
            with opened(directory / "link", os.O_RDONLY | os.O_NONBLOCK) as fd:
                os.read(fd, 20000)
            os.listdir(directory)
        relay.command("heal")
    assert len(relay.faulted()) > 100
    assert mnt.unmount(status=None) in (0, 3)
