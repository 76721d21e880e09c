"""A second server, which shares no code with nfs-ganesha: rclone's, built on go-nfs."""
import os
import socket
import subprocess

import pytest
from harness.tools import KIB, noise, run, same, wait_until

pytestmark = [pytest.mark.once, pytest.mark.own_server, pytest.mark.rclone]
PORT = 4049


class Rclone:
    source = "127.0.0.1:/"

    def __init__(self, scratch):
        self.dir = scratch / "served"
        self.dir.mkdir()
        command = ["rclone", "serve", "nfs", self.dir, "--addr", f"127.0.0.1:{PORT}"]
        command += ["--vfs-cache-mode", "full", "--vfs-write-back", "0", "--config", "/dev/null"]
        self.process = subprocess.Popen([*command, "--cache-dir", scratch / "rclone"])
        wait_until(self.listens)

    def listens(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0


@pytest.fixture
def server(scratch):
    server = Rclone(scratch)
    yield server
    server.process.kill()
    server.process.wait()


@pytest.fixture
def mount(mount):
    return lambda options="": mount(f"port={PORT},mountport={PORT},{options}")


@pytest.mark.parametrize("options", ["", "nordirplus"])
@pytest.mark.parametrize("count", [0, 3, 1500])
def test_a_listing_has_every_name_once(server, mount, options, count):
    names = [f"file-{number}" for number in range(count)]
    for name in names:
        (server.dir / name).touch()
    assert sorted(run("ls", "-f", mount(options)).split()) == sorted([".", "..", *names])


def test_a_listing_that_unlinks_as_it_goes_leaves_nothing(server, mount):
    for number in range(1000):
        (server.dir / f"file-{number}").touch()
    for entry in os.scandir(mount()):
        os.unlink(entry.path)
    assert os.listdir(server.dir) == []


@pytest.mark.parametrize("sizes", ["", "rsize=4k,wsize=4k"])
def test_a_tree_goes_in_and_comes_back(server, mount, scratch, sizes):
    tree = scratch / "tree"
    (tree / "sub").mkdir(parents=True)
    for name, size in ("empty", 0), ("small", 100), ("sub/large", 300 * KIB + 1):
        (tree / name).write_bytes(noise(size))
    one = mount(sizes)
    run("cp", "-r", tree, one / "new")
    os.rename(one / "new/small", one / "new/moved")
    os.rename(tree / "small", tree / "moved")
    run("diff", "-r", tree, mount(sizes) / "new")
    wait_until(lambda: (server.dir / "new/sub/large").exists())
    wait_until(lambda: (server.dir / "new/sub/large").stat().st_size == 300 * KIB + 1)
    same((server.dir / "new/sub/large").read_bytes(), noise(300 * KIB + 1))
    run("rm", "-r", one / "new")
    assert os.listdir(one) == []


def test_exclusive_creation_works(mnt):
    with open(mnt / "lock", "x"), pytest.raises(FileExistsError):
        open(mnt / "lock", "x")
