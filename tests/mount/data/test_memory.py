"""The daemon keeps to its budget, and keeps going at the smallest one."""
import errno
import os
import resource

import pytest

from harness.tools import KIB, MIB, background, noise, opened, same, wait_until

pytestmark = pytest.mark.once
OVERHEAD = 32 * MIB


@pytest.fixture
def bounded(relay, mount, sanitized):
    """Mounts with a budget, and checks the peak afterwards. A sanitizer's own memory hides it."""
    made = []

    def make(budget, options=""):
        made.append((mount(f"cache_size={budget},{options}", via=relay), budget))
        return made[-1][0]

    yield make
    for mnt, budget in made:
        assert mnt.stats()["cache.bytes"] <= budget
        print(f"peak RSS: {mnt.memory('VmHWM') / MIB:.1f} MiB")
        assert sanitized or mnt.memory("VmHWM") <= budget + OVERHEAD


def write_stream(path, block, count):
    with opened(path, os.O_WRONLY | os.O_CREAT) as fd:
        for _ in range(count):
            os.write(fd, block)


def check_stream(path, block, count):
    with opened(path, os.O_RDONLY) as fd:
        for _ in range(count):
            same(os.read(fd, len(block)), block)
        assert os.read(fd, 1) == b""


@pytest.mark.parametrize("budget, options", [(MIB, ""), (16 * MIB, "pagecache=off")])
def test_64_streams_on_a_slow_link(server, relay, bounded, budget, options):
    mnt = bounded(budget, options)
    relay.set(delay="5ms", rate="100M")
    blocks = [noise(MIB, seed) for seed in range(64)]
    for work, root in (write_stream, mnt), (check_stream, mnt), (check_stream, server.dir):
        streams = [background(work, root / str(n), block, 2) for n, block in enumerate(blocks)]
        for stream in streams:
            stream.result()
        mnt.drop_caches()


@pytest.mark.parametrize("options", ["", "rsize=4k,wsize=4k"])
def test_a_stream_of_ten_times_the_budget(server, bounded, options):
    mnt = bounded(16 * MIB, options)
    block = noise(MIB + 1)
    write_stream(mnt / "f", block, 160)
    check_stream(server.dir / "f", block, 160)
    check_stream(mnt / "f", block, 160)


@pytest.mark.parametrize("stride", [2, 70 * KIB])
def test_scattered_single_bytes(server, bounded, stride):
    mnt = bounded(MIB, "dirty_age=1h")
    offsets = [number * 7919 % 20000 * stride for number in range(20000)]
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        for offset in offsets:
            os.pwrite(fd, b"x", offset)
    with opened(server.dir / "f", os.O_RDONLY) as fd:
        assert {os.pread(fd, 2, offset) for offset in offsets} == {b"x\0", b"x"}


def test_idle_files_with_unsent_data_starve_nobody(server, bounded):
    mnt = bounded(MIB, "dirty_age=1h")
    block = noise(300 * KIB)
    idle = [os.open(mnt / str(number), os.O_WRONLY | os.O_CREAT) for number in range(50)]
    for fd in idle:
        os.write(fd, block)
    write_stream(mnt / "f", block, 10)
    check_stream(mnt / "f", block, 10)
    for number, fd in enumerate(idle):
        os.close(fd)
        check_stream(server.dir / str(number), block, 1)


@pytest.mark.unsanitized
@pytest.mark.parametrize("release", ["cache_size", "drop_caches"])
def test_resident_memory_follows_the_budget_up_and_down(server, mount, release):
    budget = 96 * MIB
    paths = []
    for size in 16 * KIB, 64 * KIB, 256 * KIB:
        for number in range(budget // size):
            paths.append(f"{size}-{number}")
            with opened(server.dir / paths[-1], os.O_WRONLY | os.O_CREAT) as fd:
                os.ftruncate(fd, size)
    mnt = mount(f"cache_size={budget},pagecache=off")
    for path in paths:
        (mnt / path).read_bytes()
    assert mnt.stats()["cache.bytes"] > budget * 0.9
    assert mnt.memory("VmHWM") <= budget + OVERHEAD
    with open(f"/proc/{mnt.pid}/maps") as maps:
        assert len(maps.readlines()) < 500
    if release == "cache_size":
        mnt.set(cache_size=MIB)
    else:
        mnt.drop_caches()
    wait_until(lambda: mnt.memory("VmRSS") <= MIB + OVERHEAD, 5)


@pytest.mark.unsanitized
@pytest.mark.v3
def test_the_memory_of_deep_writing_is_given_back(relay, mount):
    mnt = mount("cache_size=256M,wdepth=128,pagecache=off", via=relay)
    block = noise(MIB)
    relay.fault("write", "hold_reply", 3000, times=80)
    with opened(mnt / "f", os.O_WRONLY | os.O_CREAT) as fd:
        for number in range(80):
            os.write(fd, block)
            (mnt / str(number)).touch()  # Its node outlives what the heap has around it.
    assert mnt.memory("VmHWM") > 80 * MIB
    mnt.set(cache_size=MIB)
    wait_until(lambda: mnt.memory("VmRSS") <= MIB + OVERHEAD, 5)


@pytest.mark.unsanitized
def test_running_out_of_memory_is_an_error_and_not_a_crash(server, mount):
    mnt = mount("cache_size=1G,pagecache=off,timeo=5")
    block = noise(MIB)
    write_stream(mnt / "before", block, 2)
    limit = mnt.memory("VmData") + 4 * MIB
    resource.prlimit(mnt.pid, resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))
    try:
        write_stream(mnt / "during", block, 100)
        check_stream(server.dir / "during", block, 100)
        check_stream(mnt / "during", block, 100)
    except OSError as error:
        assert error.errno in (errno.ENOMEM, errno.EIO)
    resource.prlimit(mnt.pid, resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
    write_stream(mnt / "after", block, 20)
    check_stream(server.dir / "after", block, 20)
