"""Several filesystems under one export."""
import os

import pytest
from harness.tools import run

pytestmark = [pytest.mark.once, pytest.mark.own_server]


@pytest.fixture
def crossing(server):
    """Each new tmpfs numbers its inodes from 1."""
    server.stop()
    for name in "a", "a/inner", "b":
        (server.dir / name).mkdir()
        run("mount", "-t", "tmpfs", name, server.dir / name)
        (server.dir / name / "d").mkdir()
        (server.dir / name / "d/f").write_text(name)
    (server.dir / "own").touch()
    server.start()
    assert (server.dir / "a/d").stat().st_ino == (server.dir / "b/d").stat().st_ino


@pytest.mark.parametrize("options", ["", "nordirplus"])
def test_files_of_different_filesystems_never_look_alike(server, crossing, mount, scratch, options):
    mnt = mount(options)
    paths = run("find", mnt).split()
    assert len(paths) == 11 == len({os.stat(path).st_ino for path in paths})
    for directory in "a/d", "a/inner/d", "b/d":
        (entry,) = os.scandir(mnt / directory)
        assert entry.inode() == os.stat(entry.path).st_ino
    run("du", mnt)
    run("cp", "-a", mnt, scratch / "copy")
    run("diff", "-r", server.dir, scratch / "copy")


def test_numbers_stay_the_servers_on_its_own_filesystem_and_last_elsewhere(server, crossing, mount):
    one, two = mount(), mount()
    assert (one / "own").stat().st_ino == (server.dir / "own").stat().st_ino
    first = [(one / name).stat().st_ino for name in ("a/d", "b/d")]
    assert [(two / name).stat().st_ino for name in ("b/d", "a/d")] == first[::-1]
