"""Calls that run twice, because the first reply was lost and the duplicate cache missed."""
import errno
import os

import pytest

from harness import replies
from harness.relay import ALWAYS
from harness.tools import fails_with, wait_until


def create(path):
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL))


# The procedure, what causes it, and the names that it adds and removes.
OPERATIONS = {
    "create": (lambda root: create(root / "new"), {"new"}),
    "mkdir": (lambda root: os.mkdir(root / "new"), {"new"}),
    "symlink": (lambda root: os.symlink("target", root / "new"), {"new"}),
    "mknod": (lambda root: os.mkfifo(root / "new"), {"new"}),
    "link": (lambda root: os.link(root / "file", root / "new"), {"new"}),
    "remove": (lambda root: os.unlink(root / "file"), {"file"}),
    "rmdir": (lambda root: os.rmdir(root / "dir"), {"dir"}),
    "rename": (lambda root: os.rename(root / "file", root / "new"), {"file", "new"}),
}
PROCEDURES = [
    pytest.param(name, marks=[pytest.mark.since_v3] if name == "mknod" else [])
    for name in OPERATIONS
]


@pytest.fixture
def root(server, relay, mount):
    (server.dir / "file").touch()
    (server.dir / "dir").mkdir()
    relay.command("new_xids")
    return mount("timeo=3,actimeo=3600", via=relay).path


@pytest.mark.parametrize("loss", ["cut_call", "cut_reply"])
@pytest.mark.parametrize("procedure", PROCEDURES)
def test_a_replay_gives_no_false_error(server, relay, root, procedure, loss):
    operation, changed = OPERATIONS[procedure]
    relay.fault(procedure, loss, 10)
    operation(root)
    assert set(os.listdir(server.dir)) == set(os.listdir(root)) == {"file", "dir"} ^ changed
    first, *_, last = relay.transmissions(procedure)
    assert first.xid == last.xid
    if server.version == 4:
        assert last.status == 0, "the slot did not keep the call from running twice"
    elif loss == "cut_reply" and procedure != "create":
        assert first.status == 0 and last.status != 0, "the server did not run the call twice"


def foreign(make):
    def make_as_another_user(path):
        make(path)
        os.lchown(path, 1234, 1234)

    return make_as_another_user


def old_directory(path):
    os.mkdir(path)
    os.utime(path, (1000, 1000))


@pytest.mark.parametrize(
    "procedure, rival",
    [
        pytest.param("create", create, marks=pytest.mark.since_v3, id="exclusive creates"),
        pytest.param("mkdir", create, id="another type"),
        pytest.param("mkdir", foreign(os.mkdir), id="another owner"),
        pytest.param("mkdir", old_directory, id="older"),
        pytest.param("symlink", lambda path: os.symlink("elsewhere", path), id="another target"),
        pytest.param("link", create, id="another file"),
    ],
)
def test_a_replay_that_lost_a_race_is_not_forgiven(relay, mount, root, app, procedure, rival):
    other = mount()
    relay.fault(procedure, "drop_call", times=ALWAYS)
    app.begin(run_operation, procedure, root)
    wait_until(lambda: relay.faulted())
    rival(other / "new")
    relay.command("heal")
    relay.command("cut")
    with fails_with(errno.EEXIST):
        app.result()


def test_a_replay_that_has_moved_another_file_aside_leaves_nothing(server, relay, mount, root):
    with open(root / "file"):
        other = mount()
        create(other / "new")
        os.rename(other / "new", other / "file")
        relay.fault("rename", "cut_reply", 10)
        os.unlink(root / "file")
    wait_until(lambda: os.listdir(server.dir) == ["dir"])


def run_operation(procedure, root):
    OPERATIONS[procedure][0](root)


@pytest.mark.parametrize("procedure", ["mkdir", "remove", "rename"])
def test_a_call_that_was_sent_once_is_not_forgiven(relay, root, procedure):
    code = errno.EEXIST if procedure == "mkdir" else errno.ENOENT
    relay.fault(procedure, "replace", data=replies.failure(code), times=ALWAYS)
    with fails_with(code):
        run_operation(procedure, root)
