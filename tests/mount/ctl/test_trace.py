"""nfschunkctl record, and the replay of what it saves."""
import collections
import os
import shutil
import signal
import stat
import sys
from pathlib import Path

import pytest

from harness.ctl import NOBODY, Ctl
from harness.tools import KIB, MIB, noise, opened, wait_until
from harness.trace import CREATES, FILE, FOLDER, READS, ROOT, SYMBOLIC_LINK, WRITES
from harness.trace import Op, Record, Replayer, decode, encode, events

pytestmark = pytest.mark.once

SAMPLE = Path(__file__).with_name("version-1.trace")

# What SAMPLE was recorded from, in a folder that fill() had filled.
EVERYTHING = """
import fcntl, os
assert not os.path.exists("secret-missing")
os.listdir("secret-old")
os.readlink("secret-pointer")
os.rename("secret-old", "secret-moved")
with open("secret-moved/secret-1", "rb") as file:
    file.read()
os.access("secret-moved/secret-2", os.R_OK)
os.truncate("secret-moved/secret-2", 77)
os.unlink("secret-moved/secret-0")
os.makedirs("secret-new/secret-empty")
fd = os.open("secret-new/secret-draft", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
fcntl.lockf(fd, fcntl.LOCK_EX, 10, 5)
os.pwrite(fd, b"secret text" * 100, 5000)
os.fsync(fd)
fcntl.lockf(fd, fcntl.LOCK_UN, 10, 5)
os.fchmod(fd, 0o640)
os.fchown(fd, 0, 0)
os.utime(fd, (1, 1))
os.close(os.dup(fd))
os.close(fd)
os.rename("secret-new/secret-draft", "secret-new/secret-final")
os.link("secret-new/secret-final", "secret-twin")
os.symlink("secret-target", "secret-symlink")
os.mknod("secret-node")
os.rmdir("secret-new/secret-empty")
os.statvfs(".")
"""


def fill(folder):
    (folder / "secret-old").mkdir()
    for i, size in enumerate([10, 300 * KIB, 5000]):
        (folder / f"secret-old/secret-{i}").write_bytes(noise(size))
    (folder / "secret-pointer").symlink_to("secret-target")


def shape(path):
    """A tree without its names."""
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return sorted((shape(child) for child in path.iterdir()), key=repr)
    return "link" if stat.S_ISLNK(status.st_mode) else status.st_size


@pytest.fixture
def ctl(build):
    return Ctl(build)


@pytest.fixture
def replayer(build):
    return Replayer(build)


@pytest.fixture
def trace(scratch):
    return scratch / "trace"


@pytest.fixture
def folder(scratch):
    (scratch / "folder").mkdir()
    return scratch / "folder"


def start_recorder(ctl, m, trace):
    recorder = ctl.start("record", m, "-o", trace)
    assert "Recording" in recorder.stderr.readline()
    return recorder


def stop(recorder):
    recorder.terminate()
    errors = recorder.communicate()[1]
    assert recorder.returncode == 0, errors
    return errors


@pytest.mark.parametrize("options", ["", "lookupcache=none"])
@pytest.mark.own_server
def test_a_replay_makes_the_same_calls(ctl, replayer, mount, server, relay, trace, options):
    def calls():
        return collections.Counter(call.procedure for call in relay.calls())

    server.reconfigure(locks=True)
    for name in "real", "scratch":
        (server.dir / name).mkdir()
    fill(server.dir / "real")
    options += ",rsize=32k,actimeo=600"
    m = mount(options.lstrip(","), via=relay, source=f"{server.source}/real")
    relay.forget()
    ctl("record", m, "-o", trace, "--", sys.executable, "-Ic", EVERYTHING, cwd=m)
    real = calls()
    assert b"secret" not in trace.read_bytes()
    assert {each.op for each in decode(trace)} == set(Op)

    replayer.prepare(trace, server.dir / "scratch")
    m = mount(options.lstrip(","), via=relay, source=f"{server.source}/scratch")
    relay.forget()
    replayer.run(trace, m)
    replayed = calls()
    assert shape(server.dir / "scratch/replay") == shape(server.dir / "real")
    # The replay has its own folder to find.
    for procedure in "lookup", "getattr", "access":
        assert abs(replayed.pop(procedure, 0) - real.pop(procedure, 0)) <= 3, procedure
    assert replayed == real


def test_what_was_open_or_cached_before_is_recorded(ctl, replayer, mnt, trace, folder):
    (mnt / "dir").mkdir()
    (mnt / "dir/cached").write_bytes(noise(64 * KIB))
    for _ in range(2):
        (mnt / "dir/cached").read_bytes()
    with opened(mnt / "dir/log", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, bytes(100))
        recorder = start_recorder(ctl, mnt, trace)
        os.write(fd, bytes(23))
        (mnt / "dir/cached").read_bytes()
        stop(recorder)
    assert [(each.offset, each.length) for each in events(trace, Op.WRITE)] == [(100, 23)]
    assert sum(each.length for each in events(trace, Op.READ)) == 64 * KIB
    replayer.prepare(trace, folder)
    assert shape(folder / "replay") == [[100, 64 * KIB]]
    replayer.run(trace, folder)
    assert shape(folder / "replay") == [[123, 64 * KIB]]


def test_pauses_are_kept_but_not_waits_for_the_mount(ctl, replayer, mount, relay, trace, folder):
    m = mount(via=relay)
    relay.set(delay="300ms")
    # The shell waits for a child that waits for the mount.
    ctl("record", m, "-o", trace, "--", "sh", "-c", ": >a; mkdir b; sleep 0.2; : >c", cwd=m)
    pauses = sum(each.pause for each in decode(trace)) / 1e6
    assert 0.2 <= pauses < 0.2 + 2 * 0.3
    replayer.prepare(trace, folder)
    assert replayer.run(trace, folder)[0] > 0.19


def test_processes_keep_their_order(ctl, replayer, mount, relay, trace):
    m = mount(via=relay)
    relay.set(delay="20ms")
    jobs = "for i in 1 2 3; do (mkdir $i && echo $i >$i/a && mv $i/a $i/b) & done; wait; rm -r 1 2"
    ctl("record", m, "-o", trace, "--", "sh", "-c", jobs, cwd=m)
    replayer.prepare(trace, m)
    replayer.run(trace, m)
    assert shape(m / "replay") == [[2]]
    assert len({each.thread for each in events(trace)}) > 3


def test_threads_of_a_replay_run_side_by_side(replayer, mount, relay, trace):
    found = [Record(Op.FOUND, FILE, path=ROOT, other=2 + i) for i in range(3)]
    paths = [Record(Op.PATH, path=ROOT, other=2 + i) for i in range(3)]
    changes = [Record(Op.TRUNCATE, thread=i, path=2 + i, offset=1) for i in range(3)]
    trace.write_bytes(encode(found + paths + changes))
    m = mount(via=relay)
    replayer.prepare(trace, m)
    relay.set(delay="400ms")
    replayer.run(trace, m)
    assert max(call.in_flight for call in relay.calls("setattr")) == 3


def test_one_recorder_at_a_time_and_a_killed_one_frees_the_mount(ctl, replayer, mnt, trace, folder):
    recorder = start_recorder(ctl, mnt, trace)
    second = folder / "second"
    assert "recorded already" in ctl.fails("record", mnt, "-o", second, "--", "true")
    assert not second.exists()
    recorder.kill()
    recorder.communicate()
    assert "trace" in replayer.refusal(trace, folder)
    ctl("record", mnt, "-o", second, "--", "touch", mnt / "file")
    assert events(second, Op.OPEN)


def test_other_users_may_not_record(ctl, mount, scratch, trace):
    m = mount("allow_other")
    ctl.program = shutil.copy(ctl.program, scratch)
    assert "only root and" in ctl.fails("record", m, "-o", trace, "--", "true", user=NOBODY)


def test_dropped_events_are_reported(ctl, replayer, mnt, trace, folder):
    recorder = start_recorder(ctl, mnt, trace)
    recorder.send_signal(signal.SIGSTOP)
    for _ in range(30000):  # With such a name, each takes over 300 bytes of the ring.
        os.path.exists(f"{mnt}/{'x' * 255}")
    recorder.send_signal(signal.SIGCONT)
    errors = stop(recorder)
    end = decode(trace)[-1]
    assert end.length > 0 and f"{end.length} events were dropped" in errors
    assert len(events(trace, Op.STAT)) + end.length >= 30000
    assert "dropped" in replayer.finish("prepare", trace, folder, 0)[1]


def test_the_trace_may_be_saved_on_the_mount_and_a_failure_is_told(ctl, mnt):
    command = "sh", "-c", "mkdir dir; exit 3"
    assert "status 3" in ctl.fails("record", mnt, "-o", mnt / "trace", "--", *command, cwd=mnt)
    assert events(mnt / "trace", Op.MKDIR) and not events(mnt / "trace", Op.OPEN, Op.WRITE)
    assert "cannot write" in ctl.fails("record", mnt, "-o", "/dev/full", "--", "true")
    assert "cannot run" in ctl.fails("record", mnt, "-o", mnt / "trace", "--", "/missing")
    assert "-o" in ctl.fails("record", mnt, status=2)


def test_a_trace_of_version_1_replays_again_and_again(replayer, folder):
    for _ in range(2):
        replayer.prepare(SAMPLE, folder)
        assert shape(folder / "replay") == ["link", [10, 300 * KIB, 5000]]
        replayer.run(SAMPLE, folder)
        assert shape(folder / "replay") == ["link", "link", 0, 6100, [300 * KIB, 77], [6100]]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


NAME = Record(Op.PATH, path=ROOT, other=2)
BAD_FILES = {
    "empty": (lambda good: b"", "not a trace"),
    "foreign": (lambda good: noise(1000), "not a trace"),
    "no end": (lambda good: good[:-40], "cut off"),
    "part of a record": (lambda good: good[:333], "cut off"),
    "part of the header": (lambda good: good[:18], "cut off"),
    "newer": (lambda good: encode([], version=2), "version 2"),
    "changed": (lambda good: flipped(good, 20 + 39), "wrong checksum"),
    "continued": (lambda good: good + good, "corrupt"),
    "no events": (lambda good: encode([]), "no events"),
    "unknown path": (lambda good: encode([Record(Op.UNLINK, path=2)]), "corrupt"),
    "removes the root": (lambda good: encode([Record(Op.RMDIR, path=ROOT)]), "corrupt"),
    "waits for nothing": (lambda good: encode([Record(Op.PAUSE, after=1)]), "corrupt"),
    "huge read": (lambda good: encode([Record(Op.READ, handle=1, length=2 * MIB)]), "corrupt"),
    "file in a link": (
        lambda good: encode(
            [Record(Op.FOUND, SYMBOLIC_LINK, path=ROOT, other=2), Record(Op.FOUND, path=2, other=3)]
        ),
        "corrupt",
    ),
    "fills the disk": (
        lambda good: encode(
            [Record(Op.PAUSE), Record(Op.FOUND, path=ROOT, other=2, offset=2**60, length=2**60)]
        ),
        "are free",
    ),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_refused_before_anything_is_made(replayer, trace, folder, fault):
    make, message = BAD_FILES[fault]
    trace.write_bytes(make(SAMPLE.read_bytes()))
    assert message in replayer.refusal(trace, folder)
    assert not os.listdir(folder)


def test_links_lead_a_replay_nowhere(replayer, trace, folder):
    (folder / "beside").mkdir()
    (folder / "beside/3").write_text("kept")
    (folder / "replay").mkdir()
    for name in "2", "nowhere":
        (folder / "replay" / name).symlink_to("../beside")
    records = [NAME, Record(Op.PATH, path=2, other=3), Record(Op.FOUND, FOLDER, path=ROOT, other=2)]
    records += [Record(Op.RMDIR, path=2), Record(Op.SYMLINK, path=2), Record(Op.TRUNCATE, path=3)]
    trace.write_bytes(encode(records))
    replayer.prepare(trace, folder)
    assert "1 of the 3 events" in replayer.finish("run", trace, folder, 0)[1]
    assert (folder / "beside/3").read_text() == "kept"


def test_an_interrupt_ends_a_long_pause(replayer, trace, folder):
    hour = 3600 * 10**6
    waits = [Record(Op.PAUSE, pause=hour), Record(Op.RMDIR, thread=1, path=2, after=1)]
    trace.write_bytes(encode([NAME, Record(Op.MKDIR, path=2), *waits]))
    process = replayer.start("run", trace, folder)
    wait_until((folder / "replay/2").exists)
    process.terminate()
    assert "interrupted" in process.communicate(timeout=60)[1]
    assert (folder / "replay/2").exists()


def test_a_million_events_replay_in_bounded_memory(replayer, trace, folder):
    opening = [NAME, Record(Op.OPEN, READS | WRITES | CREATES, handle=1, path=2)]
    # Four threads, of which each waits for the one before.
    work = [
        Record(op, thread=thread, handle=1, after=i == 0, offset=512 * i, length=512)
        for thread, op in enumerate([Op.WRITE, Op.READ] * 2)
        for i in range(250)
    ]
    peaks = []
    for thousands in 50, 1000:
        trace.write_bytes(encode(opening, work, thousands))
        replayer.prepare(trace, folder)
        peaks.append(replayer.run(trace, folder)[1])
    assert shape(folder / "replay") == [250 * 512]
    assert peaks[1] < peaks[0] + 2 * KIB
