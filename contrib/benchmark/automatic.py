"""rsize=auto and wsize=auto against the best fixed size, and how long small calls wait."""

import math
import os
import random
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from . import loads
from .results import Sample, Table, Target
from .rig import KIB, MIB, Rig, run
from .shaped import LOSSY, EndlessStream, Shape, endless_stream

OF_BEST = "x best"
DIRECTIONS = ("read", "write")
# Streams on slow links take little CPU, so several run at once. Lossy ones come in bursts, and
# would overflow the server's socket together.
MANY, FEW = 5, 2

PUNISHING = Shape(20, 2, cliff=32 * KIB, penalty_ms=20)
TOLLED = Shape(20, 2, toll_ms=5)
SYNCHRONOUS = Shape(20, 2, sync_ms=8)
OFFICE = Shape(12.5, 10)

T = TypeVar("T")


def several(at_once: int, work: Callable[[T], list[Sample]], jobs: list[T]) -> list[list[Sample]]:
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(work, jobs))


def is_lossy(shape: Shape) -> bool:
    return bool(shape.loss) or shape.profile == "linux-1999-v3"


def sizes_for(stream: EndlessStream, shape: Shape) -> list[int]:
    settings = os.getxattr(stream.mount.path, "user.nfschunkfs.settings").decode()
    most = int(settings.split(f"server.{stream.direction[0]}size_max=")[1].split()[0])
    least = KIB if shape.loss or shape.profile else 4 * KIB
    return [size for size in (KIB << step for step in range(11)) if least <= size <= most]


def settle(shape: Shape, size: int) -> None:
    time.sleep(0.4 + 14 * shape.rtt_ms / 1000 + 5 * shape.seconds_for(size))


def best_size(rig: Rig, shape: Shape, direction: str) -> int:
    rates: dict[int, float] = {}
    with endless_stream(rig, shape, direction, "4k") as stream:
        for size in sizes_for(stream, shape):
            stream.set_size(size)
            settle(shape, size)
            rates[size] = stream.rate(3 if is_lossy(shape) else 0.7)
            if is_lossy(shape) and rates[size] < max(rates.values()) / 2:
                break  # Larger ones would only stall.
    return max(rates, key=rates.__getitem__)


def watch_time(shape: Shape) -> float:
    """A modelled disk stalls a stream for seconds at each COMMIT, so that takes many of them."""
    return 48 if shape.profile else 20 if is_lossy(shape) else 5


def learn(stream: EndlessStream, shape: Shape) -> None:
    time.sleep(max(stream.began + (10 if is_lossy(shape) else 5) - time.monotonic(), 0))


def fixed_rate(rig: Rig, shape: Shape, direction: str, size: int) -> float:
    """Anew, since the best of several owes some of its figure to luck."""
    with endless_stream(rig, shape, direction, str(size)) as stream:
        settle(shape, 2 * size)
        if shape.profile:  # Its first seconds are faster, until a COMMIT is due.
            learn(stream, shape)
        return stream.rate(watch_time(shape))


def sample_of(stream: EndlessStream, rate: float, best: int, best_rate: float) -> Sample:
    return {
        "best KiB": best / KIB,
        "best MB/s": best_rate,
        "auto KiB": stream.size() / KIB,
        "auto MB/s": rate,
        OF_BEST: rate / best_rate,
    }


def one_after_the_other(rig: Rig, shape: Shape, direction: str, best: int) -> Sample:
    best_rate = fixed_rate(rig, shape, direction, best)
    with endless_stream(rig, shape, direction, "auto") as stream:
        learn(stream, shape)
        return sample_of(stream, stream.rate(watch_time(shape)), best, best_rate)


def in_turns(rig: Rig, shape: Shape, direction: str, best: int) -> Sample:
    """Where the CPU is the limit, whose speed drifts by more than what is to be measured."""
    with endless_stream(rig, shape, direction, str(best)) as fixed:
        settle(shape, 2 * best)
        fixed.pause()
        with endless_stream(rig, shape, direction, "auto") as auto:
            learn(auto, shape)
            auto.pause()
            turns = [(auto.spurt(0.25), fixed.spurt(0.25)) for _ in range(20)]
            rate, best_rate = map(statistics.fmean, zip(*turns))
            return sample_of(auto, rate, best, best_rate)


def from_the_start(rig: Rig, job: tuple[Shape, str]) -> list[Sample]:
    shape, direction = job
    best = best_size(rig, shape, direction)
    measure = in_turns if shape == Shape(rtt_ms=shape.rtt_ms) else one_after_the_other
    return [measure(rig, shape, direction, best) for _ in range(rig.rounds)]


def jobs_for(shapes: Iterable[Shape]) -> list[tuple[Shape, str]]:
    return [(s, way) for s in shapes for way in DIRECTIONS if way == "write" or not s.sync_ms]


def table_of(rows: dict[str, list[Sample]], at_least: float) -> Table:
    worst = min(rows, key=lambda row: statistics.median(s[OF_BEST] for s in rows[row]))
    return Table(rows, [Target(worst, OF_BEST, at_least)], "The target is shown for the worst row.")


def compare(rig: Rig, shapes: Sequence[Shape], at_least: float, at_once: int = MANY) -> Table:
    jobs = jobs_for(shapes)
    results = several(at_once, partial(from_the_start, rig), jobs)
    if any(shape.loss is not None for shape in shapes):
        run(LOSSY, "off")
    return table_of({f"{way}, {s}": found for (s, way), found in zip(jobs, results)}, at_least)


def slow(rig: Rig) -> Table:
    return compare(rig, [Shape(2, 0), Shape(2, 50), OFFICE, Shape(30, 50)], 0.95)


def fast(rig: Rig) -> Table:
    return compare(rig, [Shape(118, 2), Shape(118, 50), Shape(0, 20), Shape()], 0.95, at_once=1)


def costs(rig: Rig) -> Table:
    return compare(rig, [PUNISHING, TOLLED, SYNCHRONOUS], 0.9)


def loss(rig: Rig) -> Table:
    return compare(rig, [Shape(loss=percent) for percent in (0.5, 2, 1, 5)], 0.8, at_once=1)


def profiles(rig: Rig) -> Table:
    names = ("sco-1995", "sun-1989", "linux-1999-v2", "linux-1999-v3", "xfs-2001")
    return compare(rig, [Shape(profile=name) for name in names], 0.9)


def between(least: float, most: float) -> float:
    return float(f"{math.exp(random.uniform(math.log(least), math.log(most))):.2g}")


def drawn(rig: Rig) -> Table:
    def draw() -> Shape:
        return Shape(
            megabytes=between(2, 30),
            rtt_ms=between(0.5, 50),
            toll_ms=between(0.1, 20) * random.randrange(2),
            cliff=random.randrange(4, 16) * KIB << random.randrange(7),
            penalty_ms=between(1, 50) * random.randrange(2),
        )

    shapes = [draw() for _ in range(10)]
    return compare(rig, shapes, 0.9)


def drawn_loss(rig: Rig) -> Table:
    shapes = [Shape(between(2, 100), loss=round(between(0.5, 5), 1)) for _ in range(2)]
    return compare(rig, shapes, 0.8, at_once=1)


def drawn_model(rig: Rig) -> Table:
    def draw() -> Shape:
        toll_ms = between(0.1, 20) * random.randrange(2)
        return Shape(between(2, 30), between(0.5, 50), toll_ms, loss=between(0.5, 5))

    return compare(rig, [draw() for _ in range(5)], 0.8)


def there_and_back(rig: Rig, job: tuple[Shape, Shape, str]) -> list[Sample]:
    first, second, direction = job
    best = {shape: best_size(rig, shape, direction) for shape in (first, second)}
    samples = []
    with endless_stream(rig, first, direction, "auto") as stream:
        time.sleep(8)
        for shape in (second, first) * rig.rounds:
            time.sleep(2)  # The change is to come in mid-stream.
            stream.reshape(shape)
            time.sleep(15)
            rate = stream.rate(watch_time(shape))
            # Right after it, since the speed of the CPU drifts within minutes.
            stream.pause()
            best_rate = fixed_rate(rig, shape, direction, best[shape])
            samples.append(sample_of(stream, rate, best[shape], best_rate))
            stream.resume()
    return samples


def follow(rig: Rig, jobs: list[tuple[Shape, Shape, str]], at_once: int) -> Table:
    rows = {}
    results = several(at_once, partial(there_and_back, rig), jobs)
    for (first, second, way), found in zip(jobs, results):
        rows[f"{way}, {first} -> {second}"] = found[0::2]
        rows[f"{way}, {second} -> {first}"] = found[1::2]
    return table_of(rows, 0.9)


def changes(rig: Rig) -> Table:
    pairs = [(OFFICE, PUNISHING), (TOLLED, PUNISHING), (Shape(20, 2), TOLLED)]
    jobs = [(*pair, way) for pair in pairs for way in DIRECTIONS]
    jobs += [(SYNCHRONOUS, Shape(20, 2, cliff=32 * KIB, penalty_ms=20, sync_ms=0.01), "write")]
    return follow(rig, jobs, MANY)


def loss_changes(rig: Rig) -> Table:
    table = follow(rig, [(Shape(loss=0.5), Shape(loss=3), way) for way in DIRECTIONS], at_once=1)
    run(LOSSY, "off")
    return table


def small_calls(rig: Rig, job: tuple[str, int]) -> list[Sample]:
    direction, size = job
    trip = OFFICE.rtt_ms / 1000
    allowed = 2 * trip + 2 * OFFICE.seconds_for(size) if size else 3 * trip
    samples = []
    with endless_stream(rig, OFFICE, direction, str(size or "auto")) as stream:
        time.sleep(5)
        for _ in range(rig.rounds):
            with ThreadPoolExecutor(1) as pool:
                rate = pool.submit(stream.rate, 3)
                waits = []
                while not rate.done():
                    waits.append(loads.timed(partial(os.statvfs, stream.mount.path)))
                    time.sleep(random.uniform(0, trip))
            wait = statistics.median(waits)
            samples.append(
                {
                    "x link": rate.result() / OFFICE.megabytes,
                    "wait ms": 1000 * wait,
                    "x allowed": wait / allowed,
                }
            )
    return samples


def waits(rig: Rig) -> Table:
    sizes = (0, 4 * KIB, 8 * KIB, 32 * KIB, 64 * KIB, 128 * KIB, 256 * KIB, MIB)
    jobs = [(way, size) for way in DIRECTIONS for size in sizes]
    names = [f"{way}, {f'{size // KIB}k' if size else 'auto'}" for way, size in jobs]
    table = Table(dict(zip(names, several(FEW, partial(small_calls, rig), jobs))))
    worst = max(names, key=lambda row: statistics.median(table.values(row, "x allowed")))
    table.targets = [Target(f"{way}, auto", "x link", at_least=0.9) for way in DIRECTIONS]
    table.targets.append(Target(worst, "x allowed", at_most=1))
    table.note = f"{OFFICE}. The target for the wait is shown for the worst row."
    return table
