"""A server that fails to resolve a handle, as nfs-ganesha does while ext4 reuses its inode."""
import errno
import os

import pytest

from harness import replies
from harness.relay import ALWAYS
from harness.replies import V4, words
from harness.tools import fails_with, opened


@pytest.fixture
def mnt(server, relay, mount):
    (server.dir / "file").write_bytes(b"old")
    (server.dir / "link").symlink_to("file")
    return mount("actimeo=0", via=relay)


def fail_handle(relay, procedure, **how):
    relay.fault(procedure, "patch", V4.SECOND_STEP_AT + 4, words(V4.SERVERFAULT), **how)


@pytest.mark.v3
@pytest.mark.parametrize("procedure", ["getattr", "access", "lookup", "readlink"])
def test_a_passing_io_error_does_not_fail_a_path(relay, mnt, procedure):
    relay.fault(procedure, "answer", data=replies.failure(replies.IO), times=2)
    assert (mnt / "link").read_bytes() == b"old"
    assert len(relay.faulted()) == 2


@pytest.mark.v3
def test_a_lasting_io_error_is_reported(relay, mnt):
    relay.fault("readlink", "answer", data=replies.failure(replies.IO), times=ALWAYS)
    with fails_with(errno.EIO):
        os.readlink(mnt / "link")
    assert len(relay.calls("readlink")) == 3


@pytest.mark.v4
@pytest.mark.parametrize("procedure", ["getattr", "open", "lookup", "readlink", "read"])
def test_a_passing_fault_in_a_handle_fails_nothing(relay, mnt, procedure):
    fail_handle(relay, procedure, times=2)
    assert (mnt / "link").read_bytes() == b"old"
    assert len(relay.faulted()) == 2


@pytest.mark.v4
def test_a_lasting_fault_in_a_handle_is_reported(relay, mnt):
    fail_handle(relay, "readlink", times=ALWAYS)
    with fails_with(errno.EREMOTEIO):
        os.readlink(mnt / "link")
    assert len(relay.calls("readlink")) == 3


@pytest.mark.v4
def test_a_fault_in_the_change_itself_is_not_retried(relay, mnt):
    relay.fault("setattr", "fail", V4.SERVERFAULT)
    with opened(mnt / "file", os.O_RDWR) as fd, fails_with(errno.EREMOTEIO):
        os.fchmod(fd, 0o600)
