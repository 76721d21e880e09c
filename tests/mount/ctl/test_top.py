"""nfschunkctl top, and the answers that stats does not count as errors."""
import contextlib
import fcntl
import os
import pty
import re
import shutil
import subprocess
import termios

import pytest

from harness import replies
from harness.ctl import NOBODY, Ctl
from harness.locker import is_free, lock
from harness.tools import KIB, opened, wait_until
from harness.users import BOB

pytestmark = pytest.mark.once


@pytest.fixture
def ctl(build):
    return Ctl(build)


@contextlib.contextmanager
def rewriting(path):
    """A dd that writes to the file until the end of the block."""
    source = subprocess.Popen(
        ["sh", "-c", "while head -c 8192 /dev/zero; do sleep 0.02; done"], stdout=subprocess.PIPE
    )
    writer = subprocess.Popen(["dd", f"of={path}", "bs=8k", "oflag=sync"], stdin=source.stdout)
    source.stdout.close()
    try:
        wait_until(path.exists)
        yield writer
    finally:
        writer.kill()
        writer.wait()
        source.wait()


def test_top_names_the_busiest_and_no_name_reaches_the_terminal(ctl, mount):
    mnt = mount("wsize=4k")
    (mnt / "dir").mkdir()
    with rewriting(mnt / "dir" / "a\033[2J\nb") as writer:
        text = ctl("top", mnt, "--interval=400ms", "--count=2")
    assert text.count(f" on {mnt}\n") == 2 and "\033" not in text
    assert re.search(r"^ write .*B/s +4k ", text, re.M)
    assert re.search(rf"B/s .* {writer.pid} dd$", text, re.M)
    assert re.search(r"B/s .* /dir/a\\x1b\[2J\\x0ab$", text, re.M)
    assert "nfschunkctl" not in text


def test_a_terminal_is_redrawn_and_filled_no_further_than_its_size(ctl, mnt):
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 80))
    with rewriting(mnt / ("long" * 50 + "end")):
        ctl(
            "top",
            mnt,
            "400ms",
            2,
            stdout=slave,
            env={**os.environ, "TERM": "xterm", "NO_COLOR": ""},
        )
    os.close(slave)
    text = b""
    with contextlib.suppress(OSError), open(master, "rb", buffering=0) as screen:
        while piece := screen.read(KIB):
            text += piece
    _, *screens = text.decode().split("\033[H\033[J")
    assert len(screens) == 2 and "longend" in "".join(screens)
    for screen in screens:
        heading, *lines = re.sub("\033\\[\\d+m", "", screen).splitlines()
        assert len(lines) < 23 and max(map(len, lines)) <= 80


def test_other_users_see_no_names(ctl, mount, scratch):
    mnt = mount("allow_other")
    ctl.program = shutil.copy(ctl.program, scratch)
    with rewriting(mnt / "secret"):
        assert "secret" in ctl("top", mnt, "700ms", 1)
        text = ctl("top", mnt, "700ms", 1, user=NOBODY)
        with pytest.raises(PermissionError):
            BOB.do(mnt.get, "activity")
    assert re.search(r"^ write .*B/s", text, re.M) and "Only root" in text
    assert "secret" not in text and " dd" not in text


def test_a_busy_file_keeps_its_row_among_more_than_there_is_room_for(server, mnt):
    names = [f"{number:03}{'x' * 250}" for number in range(150)]
    for name in names:
        (server.dir / name).touch()
    assert mnt.get("activity") == ""
    with open(mnt / "busy", "wb", buffering=0) as busy:
        for name in names:
            busy.write(bytes(KIB))
            (mnt / name).read_bytes()
        rows = [row.split(" ") for row in mnt.get("activity").split("\0") if row.startswith("file")]
    assert len(rows) == 64
    assert [int(row[5]) for row in rows if row[7] == "/busy"] == [150 * KIB]


def test_mistakes_are_named(ctl, mnt):
    assert "name a path" in ctl.fails("top", status=2)
    assert "bad interval" in ctl.fails("top", mnt, "--interval=0", status=2)
    assert "bad count" in ctl.fails("top", mnt, "--count=0", status=2)


def test_a_missing_name_is_no_error(ctl, mnt):
    with pytest.raises(FileNotFoundError):
        os.stat(mnt / "missing")
    stats = mnt.stats()
    assert (stats["rpc.lookup.errors"], stats["rpc.lookup.negative"]) == (0, 1)
    text = ctl("stats", mnt)
    assert re.search(r"^ lookup .* 0$", text, re.M) and "no such name: 1" in text


@pytest.mark.parametrize("flags, errors", [(0, 0), (os.O_EXCL, 1)])
def test_a_taken_name_is_an_error_only_where_the_open_fails(mount, relay, flags, errors):
    mnt, other = mount(via=relay), mount()
    (other / "f").touch()
    relay.fault("lookup", "answer", data=replies.failure(replies.NOENT))
    with pytest.raises(FileExistsError) if flags else contextlib.nullcontext():
        os.close(os.open(mnt / "f", os.O_CREAT | os.O_WRONLY | flags))
    stats = mnt.stats()
    assert (stats["rpc.create.errors"], stats["rpc.create.negative"]) == (errors, 1 - errors)


@pytest.mark.own_server
def test_a_lock_that_another_holds_is_no_error(server, mount):
    server.reconfigure(locks=True)
    first, second = mount(), mount()
    with opened(first / "f", os.O_RDWR | os.O_CREAT) as held, opened(second / "f", os.O_RDWR) as fd:
        lock(held, "ofd", fcntl.F_WRLCK)
        assert not is_free(fd, "ofd")
    stats = second.stats()
    assert (stats["rpc.lock.errors"], stats["rpc.lock.negative"]) == (0, 1)
