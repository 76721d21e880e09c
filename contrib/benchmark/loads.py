"""What applications do. Each function is the whole of what gets timed, open and close included."""

import mmap
import os
import random
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from .rig import BLOCK, KIB, MIB, BenchError

PAGE = 4 * KIB

T = TypeVar("T")


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_parallel(work: Callable[[T], object], items: Iterable[T]) -> None:
    """One thread for each item. They spend their time in system calls, outside Python's lock."""
    todo = list(items)
    with ThreadPoolExecutor(len(todo)) as pool:
        list(pool.map(work, todo))


def page_aligned(length: int) -> mmap.mmap:
    """A buffer as cat, cp and dd have one."""
    return mmap.mmap(-1, length, mmap.MAP_PRIVATE)


def write_stream(path: Path, length: int, block_size: int = MIB) -> None:
    """Ends with fsync, so the server's COMMIT is inside the time."""
    block = page_aligned(block_size)
    block.write(BLOCK[:block_size])
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    try:
        for _ in range(length // block_size):
            os.write(descriptor, block)
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_stream(path: Path, length: int, block_size: int = MIB) -> None:
    buffer = page_aligned(block_size)
    total = 0
    with path.open("rb", buffering=0) as file:
        while count := file.readinto(buffer):
            total += count
    if total != length or buffer[:] != BLOCK[-block_size:]:
        raise BenchError(f"{path} read back wrong")


def random_pages(length: int, count: int) -> list[int]:
    """Distinct offsets, so that none is a cache hit, and the same in every round."""
    return [page * PAGE for page in random.Random(0).sample(range(1, length // PAGE), count)]


def read_page(descriptor: int, offset: int) -> None:
    start = offset % MIB
    if os.pread(descriptor, PAGE, offset) != BLOCK[start : start + PAGE]:
        raise BenchError(f"the page at {offset} read back wrong")


def read_pages(path: Path, offsets: list[int]) -> None:
    with path.open("rb", buffering=0) as file:
        for offset in offsets:
            read_page(file.fileno(), offset)


def create_files(folder: Path, count: int, length: int) -> None:
    for index in range(count):
        (folder / f"file{index}").write_bytes(BLOCK[:length])
