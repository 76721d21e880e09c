"""Real programs on a default mount."""
import os
import sqlite3
import stat
from contextlib import closing

import pytest

from harness.tools import MIB, noise, run


@pytest.fixture
def tree(scratch):
    root = scratch / "tree"
    (root / "a/b").mkdir(parents=True)
    for number in range(40):
        (root / f"a/{number}").write_bytes(noise(number * 777, number))
    (root / "big").write_bytes(noise(3 * MIB))
    (root / "a/b/read-only").write_text("text")
    (root / "a/b/read-only").chmod(0o444)
    (root / "a/b").chmod(0o2750)
    os.chown(root / "a/1", 12, 34)
    os.link(root / "a/2", root / "hard")
    os.symlink("a/3", root / "soft")
    os.mkfifo(root / "fifo")
    for number, path in enumerate(root.rglob("*")):
        os.utime(path, (0, 1_500_000_000 + number), follow_symlinks=False)
    return root


def describe(root):
    def facts(path):
        found = path.lstat()
        if stat.S_ISLNK(found.st_mode):
            return os.readlink(path)
        content = hash(path.read_bytes()) if stat.S_ISREG(found.st_mode) else None
        return found.st_mode, found.st_uid, found.st_gid, found.st_nlink, found.st_mtime, content

    return {str(path.relative_to(root)): facts(path) for path in root.rglob("*")}


@pytest.mark.parametrize(
    "copy",
    [
        'cp -a "$0" "$1"',
        'mkdir "$1" && tar -c -C "$0" . | tar -x -p -C "$1"',
        'rsync -aH "$0/" "$1"',
    ],
    ids=["cp", "tar", "rsync"],
)
def test_copying_a_tree_in_and_out(server, mnt, scratch, tree, copy):
    run("sh", "-c", copy, tree, mnt / "copy")
    assert describe(server.dir / "copy") == describe(tree)
    mnt.drop_caches()
    run("sh", "-c", copy, mnt / "copy", scratch / "back")
    assert describe(scratch / "back") == describe(tree)
    run("rm", "-r", mnt / "copy")
    assert os.listdir(server.dir) == []


def test_git(server, mnt, tree, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-C"]
    run("cp", "-r", tree, mnt / "repo")
    for command in "init", "add .", "commit -m one", "rm -r a", "commit -m two", "gc":
        run(*git, mnt / "repo", *command.split())
    run(*git, mnt, "clone", "repo", "clone")
    run(*git, mnt / "clone", "checkout", "HEAD~")
    assert run(*git, mnt / "clone", "status", "--porcelain") == ""
    run("diff", "-r", tree / "a", server.dir / "clone/a", "-x", "b")
    run(*git, server.dir / "repo", "fsck", "--strict")


def test_compile_and_run(mnt):
    for word in "one", "two":
        (mnt / "a.c").write_text(f'#include <stdio.h>\nint main(void) {{ puts("{word}"); }}\n')
        run("cc", "-c", "a.c", cwd=mnt)
        run("cc", "-o", "a", "a.o", cwd=mnt)
        assert run(mnt / "a") == f"{word}\n"


def test_sqlite_in_wal_mode(server, mnt):
    with closing(sqlite3.connect(mnt / "db", isolation_level=None)) as db:
        assert db.execute("pragma journal_mode=wal").fetchone() == ("wal",)
        db.execute("create table t(n, padding)")
        for number in range(100):
            db.execute("insert into t values(?, randomblob(3000))", [number])
        assert run("sqlite3", mnt / "db", "delete from t where n < 50; select changes()") == "50\n"
        assert db.execute("select count(*) from t").fetchone() == (50,)
    query = "pragma integrity_check; select sum(n) from t"
    assert run("sqlite3", server.dir / "db", query) == f"ok\n{sum(range(50, 100))}\n"


@pytest.mark.parametrize(
    "job",
    [
        "--rw=write --bs=128k",
        "--rw=randwrite --bsrange=512-64k --numjobs=3",
        "--rw=randwrite --bs=4k --ioengine=mmap",
        "--rw=randwrite --bs=16k --ioengine=libaio --iodepth=16 --direct=1",
    ],
    ids=["sequential", "random", "mmap", "aio"],
)
def test_fio_verifies(server, mnt, scratch, job):
    fio = ["fio", "--name=job", "--size=8M", "--verify=crc32c", "--verify_fatal=1", *job.split()]
    run(*fio, f"--directory={mnt}", "--end_fsync=1", cwd=scratch)
    run(*fio, f"--directory={server.dir}", "--verify_only", "--direct=0", cwd=scratch)


@pytest.mark.once
def test_bonnie(server, mnt):
    report = run("bonnie++", "-q", "-f", "-u0", "-d", mnt, "-r16", "-s32", "-n1:100:0:4")
    assert ",32M," in report
    assert os.listdir(server.dir) == []
