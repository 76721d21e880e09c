"""The daemon delivers what was written before it ends, or says what it could not deliver."""
import os
import signal
import subprocess

import pytest

from harness import replies
from harness.mount import is_mounted
from harness.relay import ALWAYS
from harness.tools import KIB, noise, run, same, wait_until

DATA = noise(100 * KIB + 1)
DATA_LOST = 3


@pytest.mark.own_server
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_and_commits(server, mount, app, number):
    mnt = mount("wsize=8k,dirty_age=1h")
    app.create(mnt / "f", DATA)
    mnt.process.send_signal(number)
    mnt.wait()
    assert not is_mounted(mnt.path)
    server.crash()
    same((server.dir / "f").read_bytes(), DATA)


@pytest.mark.own_server
@pytest.mark.parametrize("ending", ["unmount", "signal"])
def test_the_drain_outlasts_an_outage(server, mount, app, ending):
    mnt = mount("wsize=8k,dirty_age=1h,timeo=5")
    app.create(mnt / "f", DATA)
    server.crash()
    if ending == "unmount":
        app.kill()
        mnt.detach(mnt.path)
    else:
        mnt.process.terminate()
    wait_until(lambda: not is_mounted(mnt.path))
    with pytest.raises(subprocess.TimeoutExpired):
        mnt.process.wait(0.5)
    server.start()
    mnt.wait()
    server.crash()
    same((server.dir / "f").read_bytes(), DATA)


def test_a_second_signal_gives_up_and_names_the_loss(relay, mount, app):
    mnt = mount("wsize=8k,dirty_age=1h", via=relay)
    (mnt / "d").mkdir()
    fd = app.create(mnt / "d/two\nlines\x1b[2J")
    relay.command("freeze")
    app.write(fd, DATA)
    mnt.process.terminate()
    wait_until(lambda: "lines" in mnt.log())
    with pytest.raises(subprocess.TimeoutExpired):
        mnt.process.wait(0.5)
    pending = mnt.log()
    mnt.process.terminate()
    mnt.wait(DATA_LOST)
    (line,) = [line for line in mnt.log()[len(pending) :].splitlines() if "lines" in line]
    assert r"d/two\x0alines\x1b[2J" in line and f"{len(DATA)} written bytes" in line


@pytest.mark.parametrize("trouble", ["error", "soft timeout"])
def test_data_that_cannot_be_delivered_sets_the_exit_status(relay, mount, app, trouble):
    mnt = mount("soft,timeo=5,retrans=1,dirty_age=1h", via=relay)
    app.create(mnt / "precious", b"12345")
    if trouble == "error":
        relay.fault("write", "answer", data=replies.failure(replies.NOSPC), times=ALWAYS)
    else:
        relay.command("freeze")
    mnt.process.terminate()
    mnt.wait(DATA_LOST)
    assert any("precious" in line and " 5 written bytes" in line for line in mnt.log().splitlines())


def test_an_idle_mount_ends_at_once_in_an_outage(relay, mount):
    mnt = mount(via=relay)
    (mnt / "f").write_bytes(DATA)
    relay.command("freeze")
    run("fusermount3", "-u", mnt, timeout=20)
    mnt.wait()


def test_a_signal_frees_waiting_readers(server, relay, mount, app):
    (server.dir / "f").write_bytes(DATA)
    mnt = mount("prefetch=off", via=relay)
    fd = app.open(mnt / "f", os.O_RDONLY)
    relay.command("freeze")
    app.begin(os.read, fd, 100)
    wait_until(lambda: mnt.stats()["server.in_flight"])
    mnt.process.terminate()
    mnt.wait()
    with pytest.raises(OSError):
        app.result()


def test_a_removed_open_file_does_not_outlive_the_daemon(server, mount, app):
    mnt = mount()
    app.create(mnt / "f", DATA)
    (mnt / "f").unlink()
    mnt.process.terminate()
    mnt.wait()
    assert os.listdir(server.dir) == []
