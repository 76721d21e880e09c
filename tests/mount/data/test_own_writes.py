"""What a mount has just written costs no READ, and a tiny file no COMMIT."""
import os

import pytest

from harness.relay import FILE_SYNC, UNSTABLE, extents
from harness.tools import KIB, noise, opened

pytestmark = pytest.mark.since_v3


@pytest.mark.parametrize("pagecache", ["auto", "off"])
def test_a_hole_before_unsent_data_is_not_read(server, relay, mount, pagecache):
    mnt = mount(f"dirty_age=1h,pagecache={pagecache}", via=relay)
    with opened(mnt / "f", os.O_RDWR | os.O_CREAT) as fd:
        os.pwrite(fd, b"head", 100)
        os.pwrite(fd, b"tail", 9000)
        expected = bytes(100) + b"head" + bytes(8896) + b"tail"
        assert os.pread(fd, 10000, 0) == expected
    assert not relay.calls("read")
    assert extents(relay.calls("write")) == [(100, 4), (9000, 4)]
    assert (server.dir / "f").read_bytes() == expected


def test_a_hole_that_another_client_has_filled_is_read_after_the_next_open(mount):
    one, two = mount("dirty_age=1h,actimeo=600"), mount()
    with opened(one / "f", os.O_RDWR | os.O_CREAT) as fd:
        os.pwrite(fd, b"mine", 4)
        assert os.pread(fd, 8, 0) == bytes(4) + b"mine"
        with opened(two / "f", os.O_WRONLY) as theirs:
            os.write(theirs, b"them")
    assert (one / "f").read_bytes() == b"themmine"


def test_an_open_during_our_write_sees_what_another_client_put_in_the_hole(relay, mount, app):
    one, two = mount("wsize=4k,dirty_age=1h,pagecache=off", via=relay), mount()
    fd = app.create(one / "f")
    relay.fault("write", "hold_call", 1000)
    app.pwrite(fd, noise(4096), 8192)
    with opened(two / "f", os.O_WRONLY) as theirs:
        os.write(theirs, b"them")
    with opened(one / "f", os.O_RDONLY) as ours:
        assert os.pread(ours, 4, 0) == b"them"
    app.close(fd)


def test_a_small_file_is_read_back_from_the_cache(relay, mount):
    mnt, other = mount(via=relay), mount()
    (mnt / "f").write_bytes(noise(5000))
    assert (mnt / "f").read_bytes() == noise(5000)
    assert not relay.calls("read")
    (other / "f").write_bytes(noise(5000, 1))
    assert (mnt / "f").read_bytes() == noise(5000, 1)


@pytest.mark.parametrize("stride, stable", [(KIB, FILE_SYNC), (64 * KIB, UNSTABLE)])
def test_only_a_tiny_file_is_written_stable_in_pieces(relay, mount, stride, stable):
    mnt = mount("dirty_age=1h", via=relay)
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        for piece in range(4):
            os.pwrite(fd, b"piece", piece * stride)
    assert [call.stable for call in relay.calls("write")] == [stable] * 4
    assert len(relay.calls("commit")) == (stable == UNSTABLE)
