"""An application that reads or writes one file until it is killed.

It is a process of its own, since a fork beside an open written file would wait for its flush.
"""

import itertools
import os
import sys
from pathlib import Path

from .loads import page_aligned
from .rig import BLOCK, MIB

# Larger than what may be dirty, so that no write replaces one that is still unsent.
WRITTEN_FILE = 160 * MIB


def write(path: Path) -> None:
    with path.open("r+b", buffering=0) as file:
        for offset in itertools.cycle(range(0, WRITTEN_FILE, MIB)):
            os.pwrite(file.fileno(), BLOCK, offset)


def read(path: Path) -> None:
    buffer = page_aligned(MIB)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            if file.tell() % (64 * MIB) == 0:
                os.posix_fadvise(file.fileno(), 0, file.tell(), os.POSIX_FADV_DONTNEED)


if __name__ == "__main__":
    print("ready", flush=True)
    (read if sys.argv[1] == "read" else write)(Path(sys.argv[2]))
