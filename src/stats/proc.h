/* The remote procedures, as the backend takes them and the statistics count them. */
#pragma once

#include "base/retransmit.h"

enum proc {
    PROC_NULL,
    PROC_GETATTR,
    PROC_SETATTR,
    PROC_LOOKUP,
    PROC_ACCESS,
    PROC_READLINK,
    PROC_READ,
    PROC_WRITE,
    PROC_CREATE,
    PROC_MKDIR,
    PROC_SYMLINK,
    PROC_MKNOD,
    PROC_REMOVE,
    PROC_RMDIR,
    PROC_RENAME,
    PROC_LINK,
    PROC_READDIR,
    PROC_READDIRPLUS,
    PROC_FSSTAT,
    PROC_FSINFO,
    PROC_PATHCONF,
    PROC_COMMIT, /* Up to here, the numbers are NFSv3's. */
    PROC_LOCK,
    PROC_UNLOCK,
    PROC_TESTLOCK,
    /* NFSv4's COMPOUNDs count as what they are for. These have no match in NFSv3. */
    PROC_OPEN,
    PROC_CLOSE,
    PROC_SEQUENCE, /* By itself. */
    PROC_SESSION,  /* Making one, and testing the state. */
    /* NFSv4.2's. */
    PROC_ALLOCATE,
    PROC_DEALLOCATE,
    PROC_SEEK,
    PROC_COPY,
    PROC_GETXATTR,
    PROC_SETXATTR,
    PROC_LISTXATTRS,
    PROC_REMOVEXATTR,
};

#define PROC_LAST PROC_REMOVEXATTR
enum { PROC_COUNT = PROC_LAST + 1 };

/* In lower case, as in the keys of the statistics. */
const char *proc_name(enum proc proc);
/* The errno value with which it says "no" in the normal course of things, or 0. */
int proc_negative_answer(enum proc proc);
enum retransmit_class proc_timer_class(enum proc proc);
