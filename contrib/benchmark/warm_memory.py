"""Keeps the cost of fresh memory out of the trials.

A virtual machine may give free memory back to its host in blocks of 2 MiB, and the next to touch
such a block waits several times longer than for a page fault. Whose trial that hits is chance.
"""

import ctypes
import fcntl
import mmap
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .rig import KIB, MIB

STRIDE = 512 * KIB
PIPE_SIZE = MIB
PAGES_IN_PIPE = PIPE_SIZE // mmap.PAGESIZE

libc = ctypes.CDLL(None, use_errno=True)


def pin(addresses: range, stack: ExitStack) -> None:
    """In a pipe, since the kernel would compact pages that are merely mapped or locked."""
    reader, writer = os.pipe()
    stack.callback(os.close, reader)
    with open(writer, "wb") as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        for address in addresses:
            iovec = (ctypes.c_size_t * 2)(address, 1)
            if libc.vmsplice(writer, iovec, ctypes.c_size_t(1), 0) < 0:
                raise OSError(ctypes.get_errno(), "vmsplice")


@contextmanager
def warm_memory(length: int) -> Iterator[None]:
    """Touches so much once, and frees it apart from a page in every stride."""
    length = min(length, os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE // 2)
    with ExitStack() as stack:
        with mmap.mmap(-1, length, mmap.MAP_PRIVATE) as memory:
            memory.madvise(mmap.MADV_NOHUGEPAGE)
            for offset in range(0, length, mmap.PAGESIZE):
                memory[offset] = 1
            start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
            kept = range(start, start + length, STRIDE)
            for first in range(0, len(kept), PAGES_IN_PIPE):
                pin(kept[first : first + PAGES_IN_PIPE], stack)
        yield
