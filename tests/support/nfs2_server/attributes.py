"""fattr and sattr. Where RFC 1094 is silent, this does what Linux's NFSv2 server did."""

import os
import stat
from collections import namedtuple

from xdr import uints

UNSET = MOST = 0xFFFFFFFF
# As the microseconds of a time to set, this asks for the server's time.
NOW = 1_000_000
BLOCK_SIZE = 4096
TYPES = {
    stat.S_IFREG: 1,
    stat.S_IFDIR: 2,
    stat.S_IFBLK: 3,
    stat.S_IFCHR: 4,
    stat.S_IFIFO: 4,  # Told from a device by its mode, and by an rdev that is unset.
    stat.S_IFLNK: 5,
    stat.S_IFSOCK: 6,
}

Changes = namedtuple("Changes", "mode uid gid size atime atime_us mtime mtime_us")


def sattr(reader):
    return Changes(*(None if value == UNSET else value for value in reader.uints(8)))


def fattr(file):
    now = file.stat()
    kind = stat.S_IFMT(now.st_mode)
    rdev = now.st_rdev if kind in (stat.S_IFBLK, stat.S_IFCHR) else UNSET
    words = [TYPES[kind], now.st_mode, now.st_nlink, now.st_uid, now.st_gid, min(now.st_size, MOST)]
    words += [BLOCK_SIZE, rdev, now.st_blocks, now.st_dev, now.st_ino]
    for time in now.st_atime_ns, now.st_mtime_ns, now.st_ctime_ns:
        words += divmod(time // 1000, 1_000_000)
    return uints(*(word & MOST for word in words))


def nanoseconds(seconds, microseconds, unchanged):
    return unchanged if None in (seconds, microseconds) else seconds * 10**9 + microseconds * 1000


def apply(file, changes):
    if changes.size is not None:
        with file.open(os.O_WRONLY) as stream:
            stream.truncate(changes.size)
    if (changes.uid, changes.gid) != (None, None):
        os.chown(file.path, *(-1 if id is None else id for id in (changes.uid, changes.gid)))
    now = file.stat()
    if changes.mode is not None and not stat.S_ISLNK(now.st_mode):
        os.chmod(file.path, stat.S_IMODE(changes.mode))
    if NOW in (changes.atime_us, changes.mtime_us):
        os.utime(file.path)
    elif (changes.atime, changes.mtime) != (None, None):
        atime = nanoseconds(changes.atime, changes.atime_us, now.st_atime_ns)
        mtime = nanoseconds(changes.mtime, changes.mtime_us, now.st_mtime_ns)
        os.utime(file.path, ns=(atime, mtime))
