"""MOUNT version 1 (RFC 1094, appendix A). It keeps no list of mounts."""

import errno
import os

from files import File
from nfs import OK, path, status
from rpc import NULL, Procedure, Program
from xdr import linked_list, opaque, uints


def mount_program(export):
    def mnt(caller, directory):
        directory = os.path.realpath(directory)
        if os.path.commonpath([export.path, directory]) != export.path:
            return uints(errno.EACCES)
        try:
            return OK + File(os.open(directory, os.O_PATH | os.O_DIRECTORY)).handle()
        except OSError as failure:
            return status(failure)

    everyone = linked_list([])
    procedures = {
        0: NULL,
        1: Procedure(mnt, [path]),
        2: Procedure(lambda caller: linked_list([])),  # DUMP
        3: Procedure(lambda caller, directory: b"", [path]),  # UMNT
        4: NULL,  # UMNTALL
        5: Procedure(lambda caller: linked_list([opaque(export.path) + everyone])),  # EXPORT
    }
    return Program(100005, 1, procedures)
