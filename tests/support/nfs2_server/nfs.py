"""The procedures of NFS version 2 (RFC 1094). Each returns what follows the status NFS_OK."""

import bisect
import errno
import os
import stat
import zlib
from functools import partial

import attributes
from attributes import BLOCK_SIZE, MOST, fattr, sattr
from files import HANDLE_SIZE, acting_as, error
from rpc import NULL, Procedure, Program
from xdr import Garbage, Reader, linked_list, opaque, uints

MOST_DATA = 8192
OK = uints(0)
# EXDEV and EINVAL are not in the RFC, but servers send them and clients know them.
SAME_AS_ERRNO = {1, 2, 5, 6, 13, 17, 18, 19, 20, 21, 22, 27, 28, 30}
STATUSES = {errno.ENAMETOOLONG: 63, errno.ENOTEMPTY: 66, errno.EDQUOT: 69, errno.ESTALE: 70}


def status(failure):
    if failure.errno in SAME_AS_ERRNO:
        return uints(failure.errno)
    return uints(STATUSES.get(failure.errno, errno.EIO))


class Handle(bytes):
    """An argument that reaches its procedure as a File."""


def handle(reader):
    return Handle(reader.fixed(HANDLE_SIZE))


def path(reader, most=1024):
    text = reader.opaque(most)
    if b"\0" in text:
        raise Garbage("a name with a null byte")
    return text


def filename(reader):
    name = path(reader, 255)
    if b"/" in name:
        raise Garbage("a name with a slash")
    return name


def diropres(file):
    return file.handle() + fattr(file)


def setattr_(file, changes):
    attributes.apply(file, changes)
    return fattr(file)


def lookup(directory, name):
    return diropres(directory.child(name))


def readlink(file):
    return opaque(os.readlink(b"", dir_fd=file.descriptor))


def read(file, offset, count, unused):
    with file.open(os.O_RDONLY) as stream:
        data = os.pread(stream.fileno(), count, offset)
    return fattr(file) + opaque(data)


def write(file, unused, offset, unused_too, data):
    if offset + len(data) > MOST:
        raise error(errno.EFBIG)
    with file.open(os.O_WRONLY | os.O_DSYNC) as stream:
        # The reply has no count, so a short write must go on until it fails.
        while data:
            written = os.pwrite(stream.fileno(), data, offset)
            data, offset = data[written:], offset + written
    return fattr(file)


def made(directory, name, changes):
    """Sets the times of a new file, and its owner if root asks. Its mode is already right."""
    file = directory.child(name)
    if file.stat().st_uid != 0:
        changes = changes._replace(uid=None, gid=None)
    attributes.apply(file, changes._replace(mode=None, size=None))
    return file


def create(directory, name, changes):
    """The type bits of the mode make special files, with the device's number as the size."""
    kind, device = stat.S_IFMT(changes.mode or 0) or stat.S_IFREG, changes.size
    if kind == stat.S_IFCHR and device is None:
        kind = stat.S_IFIFO
    try:
        mode = kind | stat.S_IMODE(changes.mode or 0)
        os.mknod(name, mode, device or 0, dir_fd=directory.descriptor)
        file = made(directory, name, changes)
    except FileExistsError:
        # There is no exclusive create in this version.
        file = directory.child(name)
        if not kind == stat.S_IFMT(file.stat().st_mode) == stat.S_IFREG:
            raise
    if kind == stat.S_IFREG and changes.size not in (None, file.stat().st_size):
        with file.open(os.O_WRONLY) as stream:
            stream.truncate(changes.size)
    return diropres(file)


def remove(directory, name):
    os.unlink(name, dir_fd=directory.descriptor)


def rename(directory, name, new_directory, new_name):
    os.rename(name, new_name, src_dir_fd=directory.descriptor, dst_dir_fd=new_directory.descriptor)


def link(file, directory, name):
    os.link(file.path, name, dst_dir_fd=directory.descriptor, follow_symlinks=True)


def symlink(directory, name, target, changes):
    os.symlink(target, name, dir_fd=directory.descriptor)
    made(directory, name, changes)


def mkdir(directory, name, changes):
    os.mkdir(name, stat.S_IMODE(changes.mode or 0), dir_fd=directory.descriptor)
    return diropres(made(directory, name, changes))


def rmdir(directory, name):
    os.rmdir(name, dir_fd=directory.descriptor)


def list_entries(directory):
    """(cookie, encoded entry), in order. Cookies come from a hash of the name, so they hold while
    other names come and go, and across a restart."""
    inodes = {entry.name: entry.inode() for entry in os.scandir(os.fsencode(directory.path))}
    inodes[b"."] = directory.stat().st_ino
    inodes[b".."] = directory.child(b"..").stat().st_ino
    entries, cookie = [], 0
    for hashed, name in sorted((zlib.crc32(name) >> 2, name) for name in inodes):
        cookie = max(hashed, cookie + 1)
        entries.append((cookie, uints(inodes[name] & MOST) + opaque(name) + uints(cookie)))
    return entries


def readdir(listings, directory, cookie, count):
    """`listings` keeps each directory that is part-way read, or reading would be quadratic."""
    key = directory.handle()
    entries = listings.pop(key, None)
    if not (entries and cookie):
        entries = list_entries(directory)
    first = end = bisect.bisect(entries, cookie, key=lambda entry: entry[0])
    room = min(count, MOST_DATA) - 8  # The end of the list, and the flag for the last reply.
    while end < len(entries) and (room := room - 4 - len(entries[end][1])) >= 0:
        end += 1
    if end < len(entries):
        listings[key] = entries
    return linked_list(entry for _, entry in entries[first:end]) + uints(end == len(entries))


def statfs(file):
    space = os.statvfs(file.descriptor)
    counts = space.f_blocks, space.f_bfree, space.f_bavail
    blocks = (min(count * space.f_frsize // BLOCK_SIZE, MOST) for count in counts)
    return uints(MOST_DATA, BLOCK_SIZE, *blocks)


def nfs_program(export):
    def run(action, caller, *arguments):
        try:
            found = [export.find(each) if isinstance(each, Handle) else each for each in arguments]
            with acting_as(caller):
                return OK + (action(*found) or b"")
        except OSError as failure:
            return status(failure)

    def repeatable(action, *decoders):
        return Procedure(partial(run, action), decoders)

    def once(action, *decoders):
        return Procedure(partial(run, action), decoders, repeatable=False)

    uint = Reader.uint
    procedures = {
        0: NULL,
        1: repeatable(fattr, handle),
        2: once(setattr_, handle, sattr),
        4: repeatable(lookup, handle, filename),
        5: repeatable(readlink, handle),
        6: repeatable(read, handle, uint, partial(uint, most=MOST_DATA), uint),
        8: once(write, handle, uint, uint, uint, partial(Reader.opaque, most=MOST_DATA)),
        9: once(create, handle, filename, sattr),
        10: once(remove, handle, filename),
        11: once(rename, handle, filename, handle, filename),
        12: once(link, handle, handle, filename),
        13: once(symlink, handle, filename, path, sattr),
        14: once(mkdir, handle, filename, sattr),
        15: once(rmdir, handle, filename),
        16: repeatable(partial(readdir, {}), handle, uint, uint),
        17: repeatable(statfs, handle),
    }
    return Program(100003, 2, procedures)
