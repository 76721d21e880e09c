"""Ten times the work should take ten times as long, and a cached file little memory."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import loads
from .clients import OURS, nfschunkfs
from .results import Sample, Table, Target, interleave
from .rig import MIB, BenchError, Rig, populate, run

# Above this, growth is more than noise on a linear time.
MOST_GROWTH = 12
STREAM_LENGTH = 32 * MIB
FILES_PER_FOLDER = 1000


def tenfold(rig: Rig, unit: str, amount: int, trial: Callable[[int], Sample]) -> Table:
    """`trial` gives the seconds of each of its phases."""
    small, large = f"{amount} {unit}", f"{10 * amount} {unit}"
    trials = {small: partial(trial, amount), large: partial(trial, 10 * amount)}
    table = interleave(trials, rig.rounds)
    for phase in list(table.rows[small][0]):
        growth = phase.removesuffix(" s") + " growth"
        table.add_ratio(growth, phase, small)
        table.targets.append(Target(large, growth, at_most=MOST_GROWTH))
    return table


def write_then_read(rig: Rig, streams: int, length: int) -> Sample:
    """The server's copy and the page cache's must fit in the memory that was warmed."""

    def seconds(load: Callable[[Path, int], None]) -> float:
        with nfschunkfs(rig, rig.build) as mount:
            paths = [mount.path / name / f"file{index}" for index in range(streams)]
            return loads.timed(lambda: loads.in_parallel(lambda path: load(path, length), paths))

    with rig.folder() as name:
        return {"write s": seconds(loads.write_stream), "read s": seconds(loads.read_stream)}


def file_size(rig: Rig) -> Table:
    return tenfold(rig, "MiB", rig.scaled(128), lambda mib: write_then_read(rig, 1, mib * MIB))


def stream_count(rig: Rig) -> Table:
    length = rig.scaled(STREAM_LENGTH)
    return tenfold(rig, "streams", 4, lambda streams: write_then_read(rig, streams, length))


def file_count(rig: Rig) -> Table:
    def trial(files: int) -> Sample:
        with rig.folder() as name:
            with nfschunkfs(rig, rig.build) as mount:
                folder = mount.path / name
                sample = {"create s": loads.timed(lambda: loads.create_files(folder, files, 100))}
            with nfschunkfs(rig, rig.build):
                sample["ls -l s"] = loads.timed(lambda: run("ls", "-l", folder))
                sample["remove s"] = loads.timed(lambda: shutil.rmtree(folder))
        return sample

    return tenfold(rig, "files", rig.scaled(2000), trial)


def node_memory(rig: Rig) -> Table:
    """All of the daemon's growth is counted, so the name and directory caches are in it too."""
    folders = rig.scaled(1000)
    with rig.folder() as name:
        for index in range(folders):
            populate(rig.export / name / str(index), FILES_PER_FOLDER, 0)
        with nfschunkfs(rig, rig.build) as mount:
            before = mount.memory("VmRSS")
            for index in range(folders):
                for entry in os.scandir(mount.path / name / str(index)):
                    entry.stat()
            growth = mount.memory("VmRSS") - before
            nodes = mount.stats()["cache.nodes"]
    if nodes < folders * FILES_PER_FOLDER:
        raise BenchError(f"the kernel kept only {nodes} nodes: this case needs more free memory")
    sample = {"nodes": nodes, "bytes/node": growth / nodes}
    return Table({OURS: [sample]}, [Target(OURS, "bytes/node", at_most=512)])
