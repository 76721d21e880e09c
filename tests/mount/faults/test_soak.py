"""
Verified I/O from several processes while connections are cut and the server crashes.

    tests/mount/run BUILD faults/test_soak.py -s --cuts 1000 --kills 50 --time-limit 1800
"""
import contextlib
import fcntl
import os
import random
import time
from collections import Counter

import pytest

from harness.application import FORK, Application
from harness.tools import MIB, opened, same, wait_until

FILE_SIZE = 4 * MIB
STOP = FORK.Event()


@contextlib.contextmanager
def disk_lock(scratch, how):
    """A crash unmounts the server's disk, so nobody may be looking at it."""
    with opened(scratch / "disk.lock", os.O_RDONLY | os.O_CREAT) as fd:
        fcntl.flock(fd, how)
        yield


class FileWorker:
    """Keeps a file equal to a byte array."""

    def __init__(self, ours, theirs, scratch, flags):
        self.ours, self.theirs, self.scratch, self.flags = ours, theirs, scratch, flags
        self.model = bytearray()
        self.tally = Counter()

    def run(self, seed):
        self.draw = random.Random(seed)
        self.fd = os.open(self.ours, os.O_RDWR | os.O_CREAT | self.flags)
        steps = [self.write] * 20 + [self.read] * 10 + [self.truncate, self.sync, self.reopen]
        while not STOP.is_set():
            self.draw.choice(steps)()
            assert os.fstat(self.fd).st_size == len(self.model)
        os.close(self.fd)
        return self.tally, bytes(self.model)

    def extent(self):
        longest = self.draw.choice([100, 10_000, 300_000])
        return self.draw.randrange(FILE_SIZE), self.draw.randrange(1, longest)

    def write(self):
        offset, length = self.extent()
        data = self.draw.randbytes(length)
        assert os.pwrite(self.fd, data, offset) == length
        self.model += bytes(max(0, offset - len(self.model)))
        self.model[offset : offset + length] = data
        self.tally["bytes written"] += length

    def read(self):
        offset, length = self.extent()
        expected = self.model[offset : offset + length]
        same(os.pread(self.fd, length, offset), expected)
        self.tally["bytes read"] += len(expected)

    def truncate(self):
        size = self.draw.randrange(FILE_SIZE)
        os.ftruncate(self.fd, size)
        self.model = self.model[:size].ljust(size, b"\0")

    def sync(self):
        os.fsync(self.fd)
        self.check_server()

    def reopen(self):
        os.close(self.fd)
        self.check_server()
        self.fd = os.open(self.ours, os.O_RDWR | self.flags)

    def check_server(self):
        with disk_lock(self.scratch, fcntl.LOCK_SH):
            same(self.theirs.read_bytes(), self.model)
        self.tally["files compared on the server"] += 1


def change_names(root):
    """Every step fails if it, or the one before, is wrongly refused or wrongly forgiven."""
    rounds = 0
    while not STOP.is_set():
        directory = root / str(rounds)
        directory.mkdir()
        with open(directory / "a", "x") as file:
            file.write(str(rounds))
        os.link(directory / "a", directory / "b")
        os.rename(directory / "b", directory / "c")
        os.symlink("c", directory / "d")
        os.mkfifo(directory / "e")
        assert sorted(os.listdir(directory)) == list("acde")
        assert (directory / "d").read_text() == str(rounds)
        for name in "acde":
            os.unlink(directory / name)
        directory.rmdir()
        rounds += 1
    return Counter({"rounds of name changes": rounds}), None


def cut(relay, draw, check):
    relay.forget()
    names = ["mkdir", "link", "rename", "symlink", "remove", "rmdir", "create", "setattr"]
    procedure = draw.choice(["any", "write", "read", draw.choice(names)])
    relay.fault(procedure, draw.choice(["cut_call", "cut_reply"]), draw.getrandbits(24))
    wait_until(lambda: check() or relay.faulted(), 60)
    (victim,) = relay.faulted()
    wait_until(
        lambda: check()
        or any(c.connection > victim.connection for c in relay.transmissions(victim.procedure)),
        60,
    )


def kill(server, relay, scratch):
    # The server finishes what it has begun: no client can mend half of a CREATE. It still loses
    # those replies, its duplicate cache and all uncommitted data.
    relay.command("freeze")
    time.sleep(0.05)
    with disk_lock(scratch, fcntl.LOCK_EX):
        server.crash()
    server.start()
    relay.command("cut")
    relay.command("thaw")


def retune(mnt, draw, largest):
    mnt.set(
        rsize=draw.choice([1234, 8192, largest, "auto"]),
        wsize=draw.choice([1234, 8192, largest, "auto"]),
        cache_size=draw.choice(["1M", "8M", "64M"]),
        action="drop_caches",
    )


@pytest.mark.tcp  # Over UDP an early retransmission replaces the call that a cut was meant for.
@pytest.mark.own_server
def test_no_byte_is_lost(request, realm, server, relay, mount, scratch):
    option = request.config.option
    draw = random.Random(option.seed)
    mnt = mount("timeo=10", via=relay)
    largest = int(mnt.settings()["rsize"])
    # Kerberos signs the XID. The duplicate cache misses all the same, by the relay's new ports.
    if not realm:
        relay.command("new_xids")
    (mnt / "names").mkdir()

    STOP.clear()
    apps = [Application() for _ in range(5)]
    for number, app in enumerate(apps):
        request.addfinalizer(app.kill)
        if number == 0:
            app.begin(change_names, mnt / "names")
        else:
            flags = os.O_DIRECT if number % 2 else 0
            worker = FileWorker(mnt / str(number), server.dir / str(number), scratch, flags)
            app.begin(worker.run, f"{option.seed}/{number}")

    def check_workers():
        for app in apps:
            assert not app.done(), app.result()

    faults = ["cut"] * option.cuts + ["kill"] * option.kills
    for fault in draw.sample(faults, len(faults)):
        if fault == "cut":
            cut(relay, draw, check_workers)
        else:
            kill(server, relay, scratch)
        if draw.random() < 0.2:
            retune(mnt, draw, largest)

    STOP.set()
    results = [app.result() for app in apps]
    stats = mnt.stats()
    mnt.unmount()
    server.crash()
    for number, (_, model) in enumerate(results[1:], 1):
        same((server.dir / str(number)).read_bytes(), model)
    assert os.listdir(server.dir / "names") == []
    assert stats["cache.lost_bytes"] == 0

    print(f"\n{option.cuts} cuts, {option.kills} kills, seed {option.seed}")
    tally = sum((tally for tally, _ in results), Counter())
    tally["bytes sent again after a crash"] = stats["cache.rewritten_bytes"]
    tally["calls sent again"] = sum(n for key, n in stats.items() if key.endswith(".retrans"))
    for name, number in tally.items():
        print(f"{number:15,} {name}")
