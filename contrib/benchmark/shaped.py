"""Links of any shape, and an endless stream over one whose rate can be taken at any time."""

import itertools
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .clients import FuseMount, nfschunkfs
from .rig import GIB, KIB, RELAY_PORT, SOURCE, BenchError, Link, Rig, relay, run

LOSSY = SOURCE / "tests/support/rig/lossy"

_serial = itertools.count(1)


@dataclass(frozen=True)
class Shape:
    """`loss` makes it UDP without a relay. `profile` takes the daemon's own model, and so does
    `loss` with a round trip, since the relay carries no UDP."""

    megabytes: float = 0  # A second; 0 for no limit.
    rtt_ms: float = 0
    toll_ms: float = 0
    cliff: int = 0
    penalty_ms: float = 0
    sync_ms: float = 0
    loss: float | None = None  # In percent of the packets.
    profile: str = ""

    def __str__(self) -> str:
        if self.profile:
            return f"profile={self.profile}"
        if self.loss is not None and not self.rtt_ms:
            rate = f"{self.megabytes:g} MB/s, " if self.megabytes else ""
            return f"UDP, {rate}{self.loss:g}% lost"
        parts = [
            f"{self.megabytes:g} MB/s" if self.megabytes else "unlimited",
            f"{self.rtt_ms:g} ms",
            self.toll_ms and f"toll {self.toll_ms:g} ms",
            self.penalty_ms and f"{self.penalty_ms:g} ms above {self.cliff // KIB}k",
            self.sync_ms and f"sync {self.sync_ms:g} ms",
            self.loss and f"{self.loss:g}% lost, modelled",
        ]
        return ", ".join(str(part) for part in parts if part)

    def model_options(self) -> list[str]:
        if self.profile:
            return [f"profile={self.profile}"]
        if not self.loss or not self.rtt_ms:
            return []
        return [
            f"link_bandwidth={round(self.megabytes * 8000)}kbit",
            f"link_rtt={round(self.rtt_ms * 1000)}us",
            f"link_loss={self.loss:g}%",
            f"server_rpc_time={round(self.toll_ms * 1000)}us",
            "server_transfer_max=32k",
        ]

    def commands(self) -> list[str]:
        return [
            f"rate={round(self.megabytes * 1e6)}",
            f"delay={round(self.rtt_ms * 1000)}us",
            f"toll={round(self.toll_ms * 1000)}us",
            f"slow={self.cliff},{round(self.penalty_ms * 1000)}us",
            f"sync={round(self.sync_ms * 1000)}us",
        ]

    def seconds_for(self, size: int) -> float:
        """Roughly, one RPC's time on the link."""
        rate = self.megabytes * 1e6 or (2e5 if self.profile else 1e9)
        fixed = self.toll_ms + self.sync_ms + self.penalty_ms * (size > self.cliff)
        return size / rate + fixed / 1000


Reshape = Callable[[Shape], None]


@contextmanager
def lossy_way(rig: Rig, serial: int) -> Iterator[tuple[Rig, Reshape]]:
    address = f"127.0.{serial // 200 + 1}.{serial % 200 + 1}"

    def reshape(shape: Shape) -> None:
        run(LOSSY, round(10 * (shape.loss or 0)), address)
        queue = shape.megabytes and f"tbf rate {shape.megabytes}mbps burst 16k limit 4m"
        run(*f"tc qdisc replace dev lo root {queue or 'noqueue'}".split())

    yield replace(rig, host=address, options=f"proto=udp,mountproto=tcp,{rig.options}"), reshape


@contextmanager
def relayed_way(rig: Rig, serial: int) -> Iterator[tuple[Rig, Reshape]]:
    with relay(rig.build, Link(), RELAY_PORT + serial) as process:
        yield replace(rig, port=RELAY_PORT + serial), lambda shape: tell(process, shape)


def tell(process: "subprocess.Popen[bytes]", shape: Shape) -> None:
    assert process.stdin and process.stdout
    for command in shape.commands():
        process.stdin.write(f"{command}\n".encode())
        process.stdin.flush()
        if process.stdout.readline() != b"ok\n":
            raise BenchError(f"the relay refused {command}")


@contextmanager
def way_for(rig: Rig, shape: Shape) -> Iterator[tuple[Rig, Reshape]]:
    """Each has its own address or port and its own mount point, so several can be in use."""
    serial = next(_serial)
    rig = replace(rig, scratch=rig.scratch / f"way{serial}")
    rig.scratch.mkdir()
    if shape.model_options() or shape == Shape():
        yield rig, lambda _: None
    else:
        with (relayed_way if shape.loss is None else lossy_way)(rig, serial) as way:
            yield way


@dataclass
class EndlessStream:
    mount: FuseMount
    direction: str
    reshape: Reshape
    began: float
    load: "subprocess.Popen[bytes]"

    def set_size(self, size: int) -> None:
        os.setxattr(self.mount.path, f"user.nfschunkfs.{self.direction[0]}size", b"%d" % size)

    def size(self) -> int:
        return self.mount.stats()[f"auto.{self.direction[0]}size"]

    def next_reply(self) -> tuple[float, int]:
        """Its time and the bytes up to it. Where RPCs are few, only such moments give a rate."""
        key = f"rpc.{self.direction}.bytes"
        before = self.mount.stats()[key]
        deadline = time.monotonic() + 1.5
        while (moved := self.mount.stats()[key]) == before and time.monotonic() < deadline:
            time.sleep(0.004)
        return time.monotonic(), moved

    def rate(self, seconds: float) -> float:
        """In MB/s."""
        start, before = self.next_reply()
        time.sleep(seconds)
        end, after = self.next_reply()
        return (after - before) / (end - start) / 1e6

    def pause(self) -> None:
        self.load.send_signal(signal.SIGSTOP)
        moved = -1
        while moved != (moved := self.mount.stats()[f"rpc.{self.direction}.bytes"]):
            time.sleep(0.05)

    def resume(self) -> None:
        self.load.send_signal(signal.SIGCONT)

    def spurt(self, seconds: float) -> float:
        """The rate of a paused stream that runs for that long, once it is under way."""
        self.resume()
        time.sleep(0.1)
        rate = self.rate(seconds)
        self.pause()
        return rate


@contextmanager
def endless_stream(rig: Rig, shape: Shape, direction: str, size: str) -> Iterator[EndlessStream]:
    options = [f"{direction[0]}size={size}", "stable=file" if shape.sync_ms else ""]
    # Filling a large cache at the start would disturb the streams beside it.
    options += ["cache_size=64M"] if 0 < shape.megabytes <= 30 or shape.loss else []
    options += shape.model_options()
    with rig.file(0) as name, way_for(rig, shape) as (way, reshape):
        os.truncate(rig.export / name, 1024 * GIB if direction == "read" else 0)
        with nfschunkfs(way, rig.build, ",".join(filter(None, options))) as mount:
            reshape(shape)
            load = [sys.executable, "-Bm", "benchmark.endless", direction, f"{mount.path}/{name}"]
            with subprocess.Popen(load, cwd=SOURCE / "contrib", stdout=subprocess.PIPE) as process:
                try:
                    assert process.stdout and process.stdout.readline()
                    yield EndlessStream(mount, direction, reshape, time.monotonic(), process)
                    if process.poll() is not None:
                        raise BenchError(f"the stream on {shape} ended early")
                finally:
                    # What is still dirty need not take the slow way.
                    reshape(Shape(loss=0))
                    for setting in b"model=off", b"wsize=0", b"wdepth=auto", b"stable=off":
                        key, value = setting.split(b"=")
                        os.setxattr(mount.path, b"user.nfschunkfs." + key, value)
                    process.kill()
            while (stats := mount.stats())["cache.dirty_bytes"] + stats["cache.unstable_bytes"]:
                time.sleep(0.02)
