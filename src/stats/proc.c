#include "stats/proc.h"

#include <errno.h>

const char *proc_name(enum proc proc)
{
    static const char *const names[PROC_COUNT] = {
        "null",       "getattr",     "setattr",    "lookup",      "access", "readlink", "read",
        "write",      "create",      "mkdir",      "symlink",     "mknod",  "remove",   "rmdir",
        "rename",     "link",        "readdir",    "readdirplus", "fsstat", "fsinfo",   "pathconf",
        "commit",     "lock",        "unlock",     "testlock",    "open",   "close",    "sequence",
        "session",    "allocate",    "deallocate", "seek",        "copy",   "getxattr", "setxattr",
        "listxattrs", "removexattr",
    };
    return names[proc];
}

int proc_negative_answer(enum proc proc)
{
    switch (proc) {
    case PROC_LOOKUP:
        return ENOENT;
    case PROC_CREATE:
        return EEXIST;
    case PROC_LOCK:
    case PROC_TESTLOCK:
        return EAGAIN;
    case PROC_SEEK:
        return ENXIO;
    case PROC_GETXATTR:
        return ENODATA;
    default:
        return 0;
    }
}

/* Only calls that are frequent and safe to repeat get a timer as tight as the round trip. */
enum retransmit_class proc_timer_class(enum proc proc)
{
    switch (proc) {
    case PROC_READ:
    case PROC_READDIR:
    case PROC_READDIRPLUS:
        return RETRANSMIT_READS;
    case PROC_WRITE:
        return RETRANSMIT_WRITES;
    case PROC_GETATTR:
    case PROC_LOOKUP:
    case PROC_ACCESS:
    case PROC_READLINK:
        return RETRANSMIT_QUERIES;
    default:
        return RETRANSMIT_UNTIMED;
    }
}
