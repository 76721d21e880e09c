"""Programs that work through a tree of small files, in round trips for each file."""

import os
import random
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import loads
from .clients import Client, nfs_clients
from .results import Sample, Table, Target, interleave
from .rig import BenchError, Rig, run

FOLDERS = 10
FILES = 200
SMALLEST, LARGEST = 1000, 14000
# Each costs many round trips, and a compiler's time in the guest.
SOURCES = 10
INSERTS = 20
# So that the times of a tree that is to be read are not those of this instant.
AGE_SECONDS = 0.1


@dataclass(frozen=True)
class Work:
    """`run` takes the local copies, and a folder in the mount that `prepare` has filled."""

    run: Callable[[Path, Path], object]
    prepare: Callable[[Path, Path], object] | None = None
    options: str = ""
    items: int = FILES
    target: float | None = None
    needs: str = "sh"


def names() -> list[str]:
    return sorted(f"dir{index % FOLDERS}/file{index}" for index in range(FILES))


def make_local_copies(local: Path) -> None:
    draw = random.Random(1)
    for name in names():
        path = local / "tree" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(draw.randbytes(draw.randint(SMALLEST, LARGEST) // 2).hex())
    run("tar", "cf", local / "tree.tar", "-C", local, "tree")
    if shutil.which("git"):
        git = ["git", f"--git-dir={local}/git", f"--work-tree={local}/tree"]
        git += ["-c", "user.name=bench", "-c", "user.email=bench@localhost"]
        for command in "init -q", "add .", "commit -q -m tree", "repack -q -a -d":
            run(*git, *command.split())


def copy_tree(local: Path, folder: Path) -> None:
    shutil.copytree(local / "tree", folder / "tree")


def write_sources(_: Path, folder: Path) -> None:
    for index in range(SOURCES):
        (folder / f"unit{index}.c").write_text(f'#include "unit.h"\nint unit{index} = VALUE;\n')
    (folder / "unit.h").write_text("#define VALUE 1\n")
    objects = " ".join(f"unit{index}.o" for index in range(SOURCES))
    (folder / "Makefile").write_text(f"units.o: {objects}\n\tld -r -o $@ $^\n")


def search(_: Path, folder: Path) -> None:
    counts = run("grep", "-rc", ".", folder / "tree").splitlines()
    if sum(line.endswith(":1") for line in counts) != FILES:
        raise BenchError(f"grep did not read all {FILES} files")


def stat_each(_: Path, folder: Path) -> None:
    for name in names():
        os.lstat(folder / "tree" / name)


def insert_rows(_: Path, folder: Path) -> None:
    with closing(sqlite3.connect(folder / "db", isolation_level=None)) as database:
        database.execute("create table rows (number)")
        for number in range(INSERTS):
            database.execute("insert into rows values (?)", (number,))


def shell(command: str) -> Callable[[Path, Path], object]:
    return lambda local, folder: run("sh", "-c", command, "sh", local, folder)


TOOLS = {
    "tar x": Work(shell('tar xf "$1/tree.tar" -C "$2"'), target=3.5),
    "cp -r": Work(shell('cp -r "$1/tree" "$2"'), target=2.4),
    "grep -r": Work(search, copy_tree, target=1.3),
    "grep -r, nocto": Work(search, copy_tree, options="nocto", target=0.25),
    "stat": Work(stat_each, copy_tree, target=0.3),
    "rm -r": Work(shell('rm -r "$2/tree"'), copy_tree, target=1.25),
}
COPIES = {
    "rsync -a": Work(shell('rsync -a "$1/tree" "$2"'), needs="rsync"),
    "git clone": Work(shell('git clone -q "file://$1/git" "$2/tree"'), needs="git"),
}
APPLICATIONS = {
    "du": Work(shell('du "$2/tree"'), copy_tree),
    "make": Work(shell('make -s -C "$2"'), write_sources, items=SOURCES, needs="make"),
    "SQLite": Work(insert_rows, items=INSERTS),
}

TRIPS = "round trips/file"


@contextmanager
def local_copies(rig: Rig) -> Iterator[Path]:
    local = rig.scratch / "local"
    try:
        make_local_copies(local)
        yield local
    finally:
        shutil.rmtree(local)


def trial(rig: Rig, local: Path, work: Work, client: Client) -> Sample:
    with rig.folder() as name:
        if work.prepare:
            work.prepare(local, rig.export / name)
            time.sleep(AGE_SECONDS)
        with client() as mount:
            before = mount.traffic().calls
            seconds = loads.timed(lambda: work.run(local, mount.path / name))
            calls = mount.traffic().calls - before
    return {TRIPS: seconds * 1000 / rig.link.rtt_ms / work.items, "RPCs/file": calls / work.items}


def measure(rig: Rig, chosen: dict[str, Work]) -> Table:
    if not rig.link.rtt_ms:
        raise BenchError("round trips need a link with delay: give --rtt a value above 0")
    for work in chosen.values():
        if not shutil.which(work.needs):
            raise BenchError(f"{work.needs} is missing: install it")
    with local_copies(rig) as local:
        rows = {
            f"{title}: {name}": (work, client)
            for title, work in chosen.items()
            for name, client in nfs_clients(rig, work.options).items()
        }
        trials = {
            row: partial(trial, rig, local, work, client) for row, (work, client) in rows.items()
        }
        table = interleave(trials, rig.rounds)
    for row, (work, _) in rows.items():
        if work.target and not rig.in_guest:  # There the emulated CPU takes much of the time.
            table.targets.append(Target(row, TRIPS, at_most=work.target))
    return table


def tools(rig: Rig) -> Table:
    return measure(rig, TOOLS)


def copies(rig: Rig) -> Table:
    return measure(rig, COPIES)


def applications(rig: Rig) -> Table:
    table = measure(rig, APPLICATIONS)
    table.note = "For make a file is a source, and for SQLite an insert."
    return table
