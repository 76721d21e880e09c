"""Names that another client has just removed or replaced."""
import errno
import os
import socket
import threading
import time

import pytest
from harness.tools import background, fails_with, run

each_mount = pytest.mark.parametrize("options", ["", "allow_other", "lookupcache=positive"])


def bind(path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))


MAKERS = {
    "open": lambda path: os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)),
    "mkdir": os.mkdir,
    "link": lambda path: os.link(path.with_name("source"), path),
    "symlink": lambda path: os.symlink("source", path),
    "mkfifo": os.mkfifo,
    "bind": bind,
}


@each_mount
def test_a_name_is_free_as_soon_as_it_is_removed(mount, options):
    one, two = mount("lookupcache=none"), mount(options)
    for pause in 0, 1.1:  # Before and after the kernel's own entries have expired.
        names = {way: f"{way}-{pause}/lock" for way in MAKERS}
        for name in names.values():
            (one / name).parent.mkdir()
            (one / name).with_name("source").touch()
        for way, name in names.items():
            MAKERS[way](one / name)
            with fails_with(errno.EEXIST, errno.EADDRINUSE):
                MAKERS[way](two / name)
        time.sleep(pause)
        for way, name in names.items():
            (os.rmdir if way == "mkdir" else os.unlink)(one / name)
            MAKERS[way](two / name)


@each_mount
def test_a_removed_directory_can_be_made_again(server, mount, options):
    one, two = mount("lookupcache=none"), mount(options)
    for _ in range(3):
        run("sh", "-c", "mkdir -p d/e && echo x >d/e/f", cwd=two)
        assert (server.dir / "d/e/f").read_text() == "x\n"
        run("rm", "-r", one / "d")


@pytest.mark.once
@pytest.mark.parametrize("options", ["", "allow_other"])
def test_other_lookups_are_still_answered_from_the_cache(server, relay, mount, options):
    (server.dir / "d").mkdir()
    (server.dir / "d/f").touch()
    mnt = mount(f"actimeo=3600,{options}", via=relay)
    (mnt / "d/f").stat()
    relay.forget()
    time.sleep(1.1)
    (mnt / "d/f").stat()
    (mnt / "d/f").read_bytes()
    assert relay.calls("lookup") == []


@pytest.mark.parametrize("options", ["", "allow_other", "noac"])
def test_an_open_finds_a_file_that_keeps_being_replaced(relay, mount, options):
    def publish():
        for version in range(150):
            (one / "next").write_bytes(bytes(version))
            os.rename(one / "next", one / "current")
            started.set()
            time.sleep(0.02)

    one, two = mount(), mount(options, via=relay)
    relay.set(delay="4ms")
    started = threading.Event()
    publisher = background(publish)
    started.wait(30)
    try:
        while not publisher.done():
            os.close(os.open(two / "current", os.O_RDONLY))
            os.stat(two / "current")
    finally:
        publisher.result()
