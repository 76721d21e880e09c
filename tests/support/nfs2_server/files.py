"""File handles and identities. Handles are the kernel's own, so they outlive this process."""

import ctypes
import errno
import os
import stat
import struct
from contextlib import contextmanager

HANDLE_SIZE = 32
# A struct file_handle: the length and the type, and then that many bytes.
HANDLE_HEADER = struct.Struct("Ii")
AT_EMPTY_PATH = 0x1000

libc = ctypes.CDLL(None, use_errno=True)


def error(number):
    return OSError(number, os.strerror(number))


def checked(result):
    if result < 0:
        raise error(ctypes.get_errno())
    return result


@contextmanager
def acting_as(caller):
    os.setgroups(caller.groups)
    libc.setfsgid(caller.gid)
    libc.setfsuid(caller.uid)
    try:
        yield
    finally:
        libc.setfsuid(0)
        libc.setfsgid(0)


class File:
    """An O_PATH descriptor, closed with the last reference to it."""

    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.path = f"/proc/self/fd/{descriptor}"

    def __del__(self):
        os.close(self.descriptor)

    def stat(self):
        return os.fstat(self.descriptor)

    def child(self, name):
        return File(os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=self.descriptor))

    def handle(self):
        room = HANDLE_HEADER.pack(HANDLE_SIZE - HANDLE_HEADER.size, 0)
        handle = ctypes.create_string_buffer(room, HANDLE_SIZE)
        mount_id = ctypes.byref(ctypes.c_int())
        checked(libc.name_to_handle_at(self.descriptor, b"", handle, mount_id, AT_EMPTY_PATH))
        return handle.raw

    def open(self, flags):
        """A server can't know how a file was opened, so it is lenient as RFC 1094 describes: the
        owner may always read and write, and who may execute may read."""
        attributes = self.stat()
        if not stat.S_ISREG(attributes.st_mode):
            raise error(errno.EISDIR if stat.S_ISDIR(attributes.st_mode) else errno.EINVAL)
        executes = flags == os.O_RDONLY and os.access(self.path, os.X_OK, effective_ids=True)
        uid = libc.setfsuid(-1)
        if uid == attributes.st_uid or executes:
            libc.setfsuid(0)
        try:
            return open(os.open(self.path, flags), "rb" if flags == os.O_RDONLY else "wb", 0)
        finally:
            libc.setfsuid(uid)


class Export:
    def __init__(self, directory):
        self.path = os.fsencode(os.path.realpath(directory))
        self.root = File(os.open(directory, os.O_RDONLY | os.O_DIRECTORY))
        os.umask(0)

    def find(self, handle):
        if HANDLE_HEADER.unpack_from(handle)[0] > HANDLE_SIZE - HANDLE_HEADER.size:
            raise error(errno.ESTALE)
        file = File(checked(libc.open_by_handle_at(self.root.descriptor, handle, os.O_PATH)))
        if file.stat().st_nlink == 0:
            raise error(errno.ESTALE)
        return file
