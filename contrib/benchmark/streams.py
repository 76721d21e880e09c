"""Sequential reads and writes, against the ceiling, a minimal client, nfs-cp and the kernel."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import loads
from .clients import KERNEL, OURS, TUNED_READ_AHEAD_KB, Client, FuseMount
from .clients import cpu_seconds_of, kernel, minimal, nfs_clients, nullfs, our_clients
from .results import CPU, DAEMON_CPU, RSS, Sample, Table, Target, Trial, interleave
from .rig import GIB, KIB, MIB, Rig, discard, fill, require_length, run

RATE = "MB/s"
CEILING = "ceiling"
OF_CEILING = "x ceiling"
DIRECT = f"{OURS} pagecache=off"
MINIMAL = "minimal"
MINIMAL_CACHED = "minimal, with the page cache"
TUNED = f"{KERNEL} read_ahead_kb={TUNED_READ_AHEAD_KB}"


def cpu_seconds() -> float:
    """Of this process, which is the application, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def rate_sample(length: int, work: Callable[[], float]) -> Sample:
    """`work` returns the seconds that it took."""
    cpu_before = cpu_seconds()
    seconds = work()
    return {RATE: length / seconds / 1e6, CPU: (cpu_seconds() - cpu_before) / length * 1e9}


def mounted_sample(client: Client, length: int, load: Callable[[Path], None]) -> Sample:
    with client() as mount:
        work = partial(loads.timed, partial(load, mount.path))
        if not isinstance(mount, FuseMount):
            # The kernel's client works in threads whose time can't be told from the server's.
            return {RATE: rate_sample(length, work)[RATE]}
        cpu_before = cpu_seconds_of(mount.pid)
        sample = rate_sample(length, work)
        sample[DAEMON_CPU] = (cpu_seconds_of(mount.pid) - cpu_before) / length * 1e9
        sample[CPU] += sample[DAEMON_CPU]
        sample[RSS] = mount.memory("VmHWM") / MIB
        return sample


@dataclass(frozen=True)
class Stream:
    rig: Rig
    length: int
    source: str | None = None  # The file to read. Without one, each trial writes a new file.
    block_size: int = MIB  # The application's.

    def load(self, client: Client, name: str) -> Sample:
        work = loads.read_stream if self.source else loads.write_stream
        sample = mounted_sample(
            client, self.length, lambda root: work(root / name, self.length, self.block_size)
        )
        require_length(self.rig.export / name, self.length)
        return sample

    def through(self, client: Client) -> Sample:
        with self.rig.file(0) as empty:
            return self.load(client, self.source or empty)

    def raw_arguments(self, name: str, size: int, depth: int) -> list[str]:
        rig, mode = self.rig, "read" if self.source else "write"
        words = (mode, rig.port, rig.mount_port, rig.export, name, self.length, size, depth)
        return [str(word) for word in words]

    def ceiling(self, size: int, depth: int) -> Sample:
        with self.rig.file(0) as empty:
            program = self.rig.build / "contrib/benchmark/ceiling"
            arguments = self.raw_arguments(self.source or empty, size, depth)
            return rate_sample(self.length, lambda: float(run(program, *arguments)))

    def minimal(self, size: int, depth: int, cached: bool) -> Sample:
        with self.rig.file(0) as empty:
            name = self.source or empty
            arguments = self.raw_arguments(name, size, depth)
            return self.load(partial(minimal, self.rig, arguments, cached), name)

    def best_depth(self, size: int, trial: Callable[[int, int], Sample]) -> int:
        """Doubles the depth until two steps in a row bring nothing. This warms the server too."""
        depth = best = (1 if size == MIB else 16) * max(1, round(self.rig.link.rtt_ms))
        best_rate = 0.0
        while depth <= 4 * best and depth * size <= self.length:
            rate = trial(size, depth)[RATE]
            if rate > best_rate:
                best, best_rate = depth, rate
            depth *= 2
        return best

    def nfs_cp(self) -> Sample:
        """It needs a local file at the other end, and sends one RPC of 1 MiB at a time."""
        rig = self.rig
        length = min(self.length, round(512 / max(rig.link.rtt_ms, 2)) * MIB)
        local = rig.scratch / "copy"
        with rig.name() as name:
            url = f"nfs://127.0.0.1{rig.export}/{name}"
            url += f"?nfsport={rig.port}&mountport={rig.mount_port}"
            fill(rig.export / name if self.source else local, length)
            ends = (url, str(local)) if self.source else (str(local), url)
            sample = rate_sample(length, lambda: loads.timed(lambda: run("nfs-cp", *ends)))
            require_length(local if self.source else rig.export / name, length)
        discard(local)
        return sample

    def compare(self, size: int, clients: dict[str, Client]) -> Table:
        raw: dict[str, Callable[[int, int], Sample]] = {CEILING: self.ceiling}
        raw[MINIMAL] = partial(self.minimal, cached=False)
        if self.source:
            raw[MINIMAL_CACHED] = partial(self.minimal, cached=True)
        depths = {name: self.best_depth(size, trial) for name, trial in raw.items()}
        trials: dict[str, Trial] = {name: partial(raw[name], size, depths[name]) for name in raw}
        trials |= {name: partial(self.through, client) for name, client in clients.items()}
        if size == MIB:
            trials["nfs-cp"] = self.nfs_cp
        table = interleave(trials, self.rig.rounds)
        table.add_ratio(OF_CEILING, RATE, CEILING)
        table.note = f"{self.length // MIB} MiB a trial; best depths: "
        table.note += "; ".join(f"{name} {depth}" for name, depth in depths.items())
        return table


def stream_length(rig: Rig, size: int) -> int:
    """A stream lasts a hundred round trips or more, so that its rate is not that of its start."""
    length = rig.scaled(GIB if size == MIB else 64 * MIB)
    return 3 * length if rig.link.rtt_ms > 5 and not rig.in_guest else length


def add_targets(table: Table, rig: Rig, size: int, row: str, share: float, minimal: str) -> None:
    table.targets.append(Target(row, OF_CEILING, share, minimal=minimal))
    if rig.other_build and size == MIB:
        column = "x other's CPU" + row.removeprefix(OURS)
        table.add_ratio(column, DAEMON_CPU, f"{row}, other build", [row, minimal])
        table.targets.append(Target(row, column, at_most=0.7, minimal=minimal))
    if rig.other_version:
        column, other = "x v3" + row.removeprefix(OURS), f"{row} vers={rig.other_version}"
        table.add_ratio(column, RATE, row, [other])
        table.targets.append(Target(other, column, at_least=0.95))


def write(rig: Rig, size: int = MIB) -> Table:
    table = Stream(rig, stream_length(rig, size)).compare(size, nfs_clients(rig, f"wsize={size}"))
    add_targets(table, rig, size, OURS, 0.95 if size == MIB else 0.9, MINIMAL)
    return table


def read(rig: Rig, size: int = MIB, block_size: int = MIB) -> Table:
    options = f"rsize={size}"
    clients = nfs_clients(rig, options) | our_clients(rig, f"{options},pagecache=off", DIRECT)
    if rig.in_guest:
        clients[TUNED] = partial(kernel, rig, options, TUNED_READ_AHEAD_KB)
    length = stream_length(rig, size)
    with rig.file(length) as source:
        table = Stream(rig, length, source, block_size).compare(size, clients)
    cached, direct = (0.9, 0.9) if size < MIB else (0.7, 0.9 if block_size == MIB else 0.8)
    add_targets(table, rig, size, OURS, cached, MINIMAL_CACHED)
    add_targets(table, rig, size, DIRECT, direct, MINIMAL)
    if rig.in_guest:
        table.add_ratio("x kernel", RATE, KERNEL)
        table.add_ratio("x tuned kernel", RATE, TUNED)
    return table


def cat(rig: Rig) -> Table:
    """A read larger than the kernel client's readahead does the work of one, so this case, with
    the block size of cat and cp, is the one that shows that client's default."""
    table = read(rig, block_size=128 * KIB)
    if rig.in_guest and rig.link.rtt_ms == 20:
        table.targets.append(Target(OURS, "x kernel", at_least=5))
        table.targets.append(Target(OURS, "x tuned kernel", 1, minimal=MINIMAL_CACHED))
    return table


def write_4k(rig: Rig) -> Table:
    return write(rig, 4 * KIB)


def read_4k(rig: Rig) -> Table:
    return read(rig, 4 * KIB)


def small_writes(rig: Rig) -> Table:
    stream = Stream(rig, rig.scaled(32 * MIB), block_size=512)
    trials: dict[str, Trial] = {
        "empty FUSE filesystem": lambda: mounted_sample(
            partial(nullfs, rig),
            stream.length,
            lambda root: loads.write_stream(root / "sink", stream.length, stream.block_size),
        )
    }
    for name, client in nfs_clients(rig).items():
        trials[name] = partial(stream.through, client)
    table = interleave(trials, rig.rounds)
    table.add_ratio("x empty", RATE, "empty FUSE filesystem")
    table.targets = [Target(OURS, "x empty", at_least=0.9)]
    return table
