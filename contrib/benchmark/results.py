"""Interleaved rounds of measurements, and the table that they make."""

import math
import random
import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

# One measurement: a value for each of some columns.
Sample = dict[str, float]
Trial = Callable[[], Sample]

CPU = "CPU s/GB"
DAEMON_CPU = "daemon s/GB"
RSS = "peak RSS MiB"
COSTS = (CPU, DAEMON_CPU, RSS)


@dataclass
class Target:
    row: str
    column: str
    at_least: float | None = None
    at_most: float | None = None
    minimal: str | None = None  # If that row misses too, it is enough to come within 5% of it.

    def holds_for(self, value: float) -> bool:
        if self.at_least is not None:
            return value >= self.at_least
        assert self.at_most is not None
        return value <= self.at_most


@dataclass
class Table:
    """Sample N of every row comes from round N."""

    rows: dict[str, list[Sample]]
    targets: list[Target] = field(default_factory=list)
    note: str = ""

    def values(self, row: str, column: str) -> list[float]:
        return [sample[column] for sample in self.rows[row] if column in sample]

    def add_ratio(self, column: str, of: str, base_row: str, rows: Iterable[str] = ()) -> None:
        """Divides within each round, so that a slow spell of the machine cancels out."""
        for row in rows or self.rows.keys() - {base_row}:
            for sample, base in zip(self.rows[row], self.rows[base_row]):
                sample[column] = sample[of] / base[of]

    def verdict(self, target: Target) -> str:
        median = statistics.median(self.values(target.row, target.column))
        least = target.at_least is not None
        bound = f"at least {target.at_least:g}" if least else f"at most {target.at_most:g}"
        text = f"{target.row}, {target.column}: {number(median)}, target {bound}"
        met = target.holds_for(median)
        minimal = self.values(target.minimal, target.column) if target.minimal else []
        if not met and minimal and not target.holds_for(statistics.median(minimal)):
            ours = self.values(target.row, target.column)
            share = statistics.median(mine / its for mine, its in zip(ours, minimal))
            met = share >= 0.95 if least else share <= 1.05
            text += f"; {number(share)} of {target.minimal}, which misses it too"
        return f"{'met' if met else 'MISSED'}: {text}"

    def cell(self, row: str, column: str) -> str:
        values = self.values(row, column)
        if not values:
            return "-"
        low, median, high = map(number, (min(values), statistics.median(values), max(values)))
        return median if low == high or column in COSTS else f"{median} ({low}-{high})"

    def __str__(self) -> str:
        seen = dict.fromkeys(column for samples in self.rows.values() for column in samples[0])
        columns = sorted(seen, key=lambda column: column in COSTS)
        grid = [["", *columns]]
        grid += [[row, *(self.cell(row, column) for column in columns)] for row in self.rows]
        widths = [max(map(len, cells)) for cells in zip(*grid)]
        lines = ["   ".join(map(str.ljust, cells, widths)).rstrip() for cells in grid]
        lines += filter(None, [self.note, *map(self.verdict, self.targets)])
        return "\n".join(f"  {line}" for line in lines)


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(decimals, 0), 3)}f}"


def interleave(trials: Mapping[str, Trial], rounds: int) -> Table:
    """Each round has its own order, as a trial can gain from the memory that the last one freed."""
    names = list(trials)
    table = Table({name: [] for name in names})
    for _ in range(rounds):
        for name in random.sample(names, len(names)):
            table.rows[name].append(trials[name]())
    return table
