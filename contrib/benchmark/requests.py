"""Small requests: what they cost in RPCs, how they overlap, and how long they wait."""

import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from . import loads
from .clients import OURS, Client, Mount, nfs_clients
from .results import Sample, Table, Target, interleave
from .rig import BLOCK, GIB, MIB, Rig, require_length, run

SMALL_FILE = 2000
READERS = 16
PROBES = 200


def compare(rig: Rig, trial: Callable[[Client], Sample], *targets: Target) -> Table:
    trials = {name: partial(trial, client) for name, client in nfs_clients(rig).items()}
    table = interleave(trials, rig.rounds)
    table.targets = list(targets)
    return table


def affordable(rig: Rig, most: int) -> int:
    """How many requests fit, one after the other, into about a second of round trips."""
    return min(rig.scaled(most), round(1000 / max(rig.link.rtt_ms, 0.001)))


def per_file(mount: Mount, label: str, files: int, work: Callable[[], object]) -> Sample:
    before = mount.traffic().calls
    seconds = loads.timed(work)
    calls = mount.traffic().calls - before
    return {f"{label} RPCs/file": calls / files, f"{label} files/s": files / seconds}


def random_reads(rig: Rig) -> Table:
    length = rig.scaled(GIB)
    each = affordable(rig, 500)
    offsets = loads.random_pages(length, each * READERS)

    def read_with(client: Client, readers: int) -> tuple[float, float]:
        shares = [offsets[reader::READERS] for reader in range(readers)]
        with client() as mount:
            reader = partial(loads.read_pages, mount.path / name)
            seconds = loads.timed(lambda: loads.in_parallel(reader, shares))
            reads = each * readers
            return reads / seconds, mount.traffic().bytes_read / (reads * loads.PAGE)

    def trial(client: Client) -> Sample:
        alone, fetched_alone = read_with(client, 1)
        together, fetched_together = read_with(client, READERS)
        return {
            "reads/s, 1 reader": alone,
            f"reads/s, {READERS} readers": together,
            "speed-up": together / alone,
            "bytes fetched/byte": max(fetched_alone, fetched_together),
        }

    targets = [Target(OURS, "bytes fetched/byte", at_most=1.1)]
    if rig.link.rtt_ms == 20:
        targets.append(Target(OURS, "speed-up", at_least=12))
    with rig.file(length) as name:
        return compare(rig, trial, *targets)


def create(rig: Rig) -> Table:
    files = affordable(rig, 2000)

    def trial(client: Client) -> Sample:
        with rig.folder() as name, client() as mount:
            folder = mount.path / name
            # Reaching the folder is no part of the cost of a file.
            loads.create_files(folder, 1, SMALL_FILE)
            (folder / "file0").rename(folder / "first")
            work = partial(loads.create_files, folder, files, SMALL_FILE)
            sample = per_file(mount, "create", files, work)
            require_length(rig.export / name / f"file{files - 1}", SMALL_FILE)
            return sample

    return compare(rig, trial, Target(OURS, "create RPCs/file", at_most=3))


def browse(rig: Rig) -> Table:
    files = affordable(rig, 2000)

    def cat(folder: Path) -> None:
        run("cat", *(folder / f"file{index}" for index in range(files)))

    def trial(client: Client) -> Sample:
        with client() as mount:
            listing = per_file(mount, "ls -l", files, lambda: run("ls", "-l", mount.path / name))
            return listing | per_file(mount, "cat", files, lambda: cat(mount.path / name))

    with rig.folder(files, SMALL_FILE) as name:
        return compare(
            rig,
            trial,
            Target(OURS, "ls -l RPCs/file", at_most=0.1),
            Target(OURS, "cat RPCs/file", at_most=2),
        )


@contextmanager
def bulk_write(path: Path, length: int) -> Iterator[Callable[[], float]]:
    """Writes round and round one file. Yields a function that gives the MB/s so far."""
    stop = threading.Event()
    blocks = 0

    def write() -> None:
        nonlocal blocks
        with path.open("wb", buffering=0) as file:
            while not stop.is_set():
                os.pwrite(file.fileno(), BLOCK, blocks * MIB % length)
                blocks += 1

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            time.sleep(0.5)  # The queues fill.
            start, before = time.perf_counter(), blocks
            yield lambda: (blocks - before) * MIB / (time.perf_counter() - start) / 1e6
        finally:
            stop.set()
        writer.result()


def percentiles(label: str, probes: list[Callable[[], object]]) -> Sample:
    cuts = statistics.quantiles([loads.timed(probe) * 1000 for probe in probes], n=100)
    return {f"{label} p50 ms": cuts[49], f"{label} p99 ms": cuts[98]}


def latency(rig: Rig) -> Table:
    """Every probe needs the server: each stat is of a new name, and each read of a new page."""
    length = rig.scaled(GIB)
    offsets = loads.random_pages(length, PROBES)

    def trial(client: Client) -> Sample:
        with rig.name() as target, client() as mount, ThreadPoolExecutor(2) as pool:
            names = [mount.path / folder / f"file{index}" for index in range(PROBES)]
            with (mount.path / source).open("rb", buffering=0) as file:
                reads = [partial(loads.read_page, file.fileno(), offset) for offset in offsets]
                with bulk_write(mount.path / target, length) as rate:
                    stats = pool.submit(percentiles, "stat", [name.stat for name in names])
                    pages = pool.submit(percentiles, "read", list(reads))
                    return stats.result() | pages.result() | {"write MB/s": rate()}

    with rig.folder(PROBES) as folder, rig.file(length) as source:
        return compare(rig, trial)
