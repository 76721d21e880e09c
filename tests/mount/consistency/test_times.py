"""A time that stat has shown stays until somebody writes."""
import os
import time

import pytest
from harness.tools import KIB, background, opened, run


def times(status):
    return status.st_mtime_ns, status.st_ctime_ns


@pytest.mark.parametrize("mode", [os.O_WRONLY, os.O_RDWR])
@pytest.mark.parametrize("onlooker", [False, True])
def test_closing_moves_no_time(server, mount, app, mode, onlooker):
    mnt = mount("dirty_age=1h")
    fd = app.open(mnt / "f", mode | os.O_CREAT)
    app.write(fd, b"data")
    shown = times((mnt / "f").stat() if onlooker else app.fstat(fd))
    time.sleep(0.05)
    app.close(fd)
    assert times((mnt / "f").stat()) == shown
    assert (server.dir / "f").stat().st_mtime_ns // 1000 == shown[0] // 1000


@pytest.mark.once
def test_tar_finds_an_idle_open_file_unchanged(relay, mount, app):
    mnt = mount("dirty_age=300ms,pagecache=off", via=relay)
    app.create(mnt / "f", bytes(200 * KIB))
    slowly = ["--checkpoint=1", "--checkpoint-action=exec=sleep 0.03"]
    run(
        "tar", "-c", "-f", os.environ.get("SCRATCH", "/tmp") + "/times.tar", *slowly, "-C", mnt, "f"
    )


@pytest.mark.parametrize("flags", [os.O_WRONLY, os.O_RDWR | os.O_APPEND])
def test_a_stream_stays_exact_while_it_is_watched(relay, mount, flags):
    def stream():
        with opened(mnt / "f", flags) as fd:
            for _ in range(4096):
                os.write(fd, bytes(1000))

    mnt = mount("wsize=8k,dirty_age=1h,allow_other", via=relay)
    (mnt / "f").touch()
    writer = background(stream)
    looks = 0
    while not writer.done():
        looks += (mnt / "f").stat().st_size > 0
    writer.result()
    assert looks > 10
    assert {call.count for call in relay.calls("write")} == {8192}
