"""Sequential reads and writes, against the ceiling, nfs-cp and the kernel's client."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import loads
from .clients import KERNEL, OURS, TUNED_READ_AHEAD_KB, Client, FuseMount
from .clients import kernel, nfs_clients, nullfs, our_clients
from .results import CPU, RSS, Sample, Table, Target, Trial, interleave
from .rig import GIB, KIB, MIB, Rig, discard, fill, require_length, run

RATE = "MB/s"
CEILING = "ceiling"
OF_CEILING = "x ceiling"
DIRECT = f"{OURS} pagecache=off"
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
        cpu_before = mount.cpu_seconds()
        sample = rate_sample(length, work)
        sample[CPU] += (mount.cpu_seconds() - cpu_before) / length * 1e9
        sample[RSS] = mount.memory("VmHWM") / MIB
        return sample


@dataclass(frozen=True)
class Stream:
    rig: Rig
    length: int
    source: str | None = None  # The file to read. Without one, each trial writes a new file.
    block_size: int = MIB  # The application's.

    def through(self, client: Client) -> Sample:
        if self.source:
            source = self.source
            return mounted_sample(
                client,
                self.length,
                lambda root: loads.read_stream(root / source, self.length, self.block_size),
            )
        with self.rig.file(0) as name:
            sample = mounted_sample(
                client,
                self.length,
                lambda root: loads.write_stream(root / name, self.length, self.block_size),
            )
            require_length(self.rig.export / name, self.length)
            return sample

    def ceiling(self, size: int, depth: int) -> Sample:
        rig = self.rig
        with rig.file(0) as empty:
            program = rig.build / "contrib/benchmark/ceiling"
            mode, name = ("read", self.source) if self.source else ("write", empty)
            arguments = (mode, rig.port, rig.mount_port, rig.export, name, self.length, size, depth)
            return rate_sample(self.length, lambda: float(run(program, *arguments)))

    def best_depth(self, size: int) -> int:
        """Doubles the depth until two steps in a row bring nothing. This warms the server too."""
        depth = best = (1 if size == MIB else 16) * max(1, round(self.rig.link.rtt_ms / 2))
        best_rate = 0.0
        while depth <= 4 * best and depth * size <= self.length:
            rate = self.ceiling(size, depth)[RATE]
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
        depth = self.best_depth(size)
        trials: dict[str, Trial] = {CEILING: partial(self.ceiling, size, depth)}
        trials |= {name: partial(self.through, client) for name, client in clients.items()}
        if size == MIB:
            trials["nfs-cp"] = self.nfs_cp
        table = interleave(trials, self.rig.rounds)
        table.add_ratio(OF_CEILING, RATE, CEILING)
        table.note = f"{self.length // MIB} MiB a trial; the ceiling's best depth was {depth}"
        return table


def stream_length(rig: Rig, size: int) -> int:
    return rig.scaled(GIB if size == MIB else 64 * MIB)


def write(rig: Rig, size: int = MIB) -> Table:
    table = Stream(rig, stream_length(rig, size)).compare(size, nfs_clients(rig, f"wsize={size}"))
    table.targets = [Target(OURS, OF_CEILING, at_least=0.9 if size == MIB else 0.85)]
    return table


def read(rig: Rig, size: int = MIB, block_size: int = MIB) -> Table:
    options = f"rsize={size}"
    clients = nfs_clients(rig, options) | our_clients(rig, f"{options},pagecache=off", DIRECT)
    if rig.in_guest:
        clients[TUNED] = partial(kernel, rig, options, TUNED_READ_AHEAD_KB)
    length = stream_length(rig, size)
    with rig.file(length) as source:
        table = Stream(rig, length, source, block_size).compare(size, clients)
    cached, direct = (0.6, 0.8) if size == MIB else (0.85, 0.85)
    table.targets = [Target(OURS, OF_CEILING, cached), Target(DIRECT, OF_CEILING, direct)]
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
    table.targets = [Target(OURS, "x empty", at_least=0.8)]
    return table
