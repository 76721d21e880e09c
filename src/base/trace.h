/*
 * What a mount tells a recorder, in this machine's byte order and with the real names. nfschunkctl
 * makes a trace of it. Nodes are numbered from 1, the root; one that is forgotten and found again
 * gets a new number.
 */
#pragma once

#include "base/units.h"

/* Changes with anything in this file. */
enum { OBSERVATION_VERSION = 1 };

enum observation_kind {
    /* No operations: `other` is at the name in `node`, with `mode` and the size `length`. */
    OBSERVED_NODE,
    OBSERVED_ENTRY, /* Of a listing. `other` is 0, and so is `mode` if it is not known. */

    /* These have a name in `node`. Those that succeed with an entry tell it as above. */
    OBSERVED_LOOKUP,
    OBSERVED_CREATE,
    OBSERVED_MKNOD,
    OBSERVED_MKDIR,
    OBSERVED_SYMLINK,
    OBSERVED_LINK,
    OBSERVED_UNLINK,
    OBSERVED_RMDIR,
    OBSERVED_RENAME, /* To a second name in `other`. */

    OBSERVED_GETATTR,
    OBSERVED_TRUNCATE, /* At `offset`. */
    OBSERVED_CHOWN,
    OBSERVED_CHMOD,
    OBSERVED_UTIME,
    OBSERVED_TOUCH,
    OBSERVED_READLINK,
    OBSERVED_ACCESS,
    OBSERVED_STATFS,
    OBSERVED_OPEN,
    OBSERVED_OPENDIR,

    /* These have a handle. */
    OBSERVED_RELEASE,
    OBSERVED_READ,
    OBSERVED_WRITE,
    OBSERVED_FLUSH,
    OBSERVED_FSYNC,
    OBSERVED_READDIR, /* From the position `offset`, and `length` entries came. */
    OBSERVED_GETLK,   /* `flags` is F_RDLCK, F_WRLCK or F_UNLCK for this and the next two. */
    OBSERVED_SETLK,
    OBSERVED_FLOCK,
};

/* They come in the order in which they ended. Two terminated names follow each, then padding. */
struct trace_observation {
    uint16_t size; /* With what follows; a multiple of 8. */
    uint16_t kind;
    int32_t error;
    int32_t thread;
    int32_t flags; /* Those of open(2). */
    uint32_t node;
    uint32_t other;
    uint64_t mode;
    uint64_t handle; /* Of an open file or directory, or 0. */
    uint64_t offset;
    uint64_t length;
    nanos began;
    nanos ended;
};
