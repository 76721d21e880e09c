"""Many writers and many open directories stay within the memory that is promised."""
import os
import resource
import time

import pytest
from harness.application import Application
from harness.tools import MIB, background, noise, same, wait_until

pytestmark = [pytest.mark.once, pytest.mark.own_server]
BUDGET = 16 * MIB


@pytest.fixture
def mnt(relay, mount, sanitized):
    """A sanitizer's own memory hides the peak."""
    mnt = mount(f"cache_size={BUDGET}", via=relay)
    yield mnt
    assert sanitized or mnt.memory("VmHWM") <= BUDGET + 32 * MIB


def test_300_writers_in_an_outage(server, relay, mnt):
    block = noise(MIB)
    files = [os.open(mnt / str(number), os.O_WRONLY | os.O_CREAT) for number in range(300)]
    relay.command("freeze")
    try:
        writers = [background(os.write, fd, b"%04d" % fd + block[4:]) for fd in files]
        wait_until(lambda: mnt.stats()["app.write.calls"] >= 300, 60)
    finally:
        relay.command("thaw")
    for number, (fd, writer) in enumerate(zip(files, writers)):
        assert writer.result(60) == MIB
        os.close(fd)
        same((server.dir / str(number)).read_bytes(), b"%04d" % fd + block[4:])


def write_for_ever(fd):
    while True:
        os.write(fd, bytes(MIB))


def test_writers_killed_one_after_another_in_an_outage(relay, mnt):
    writers = [Application() for _ in range(80)]
    files = [each.create(mnt / str(number)) for number, each in enumerate(writers)]
    relay.command("freeze")
    try:
        for writer, fd in zip(writers, files):
            before = mnt.stats()["app.write.calls"]
            writer.begin(write_for_ever, fd)
            wait_until(lambda: mnt.stats()["app.write.calls"] > before)
            time.sleep(0.01)
            writer.process.kill()
        for writer in writers:
            writer.kill()
    finally:
        relay.command("thaw")


@pytest.mark.unsanitized
def test_3000_open_directories(server, mnt):
    (server.dir / "d").mkdir()
    names = {f"file-{number}" for number in range(450)}
    for name in names:
        (server.dir / "d" / name).touch()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    listings = [os.scandir(mnt / "d") for _ in range(3000)]
    firsts = [next(listing).name for listing in listings]
    for first, listing in list(zip(firsts, listings))[::100]:
        assert sorted([first, *(entry.name for entry in listing)]) == sorted(names)
    for listing in listings:
        listing.close()
