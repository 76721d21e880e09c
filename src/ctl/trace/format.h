/* The records of a trace file, as doc/traces.md describes them, and reading and writing them. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/units.h"

enum {
    TRACE_VERSION = 1,
    TRACE_THREADS = 64,
    TRACE_HANDLES = 4096, /* They count from 1. */
    TRACE_DEPTH_MAX = 255,
    TRACE_NAMES_MAX = 1 << 24, /* Likewise for paths. */
    TRACE_ROOT = 1,            /* As a path and as a name. */
    TRACE_TRANSFER_MAX = 1 << 20,
};

/* The numbers are the file's. */
enum trace_op {
    TRACE_END = 1,
    TRACE_PATH,
    TRACE_FOUND,

    TRACE_PAUSE, /* The first event. What the kernel did of its own accord, and will do again. */
    TRACE_STAT,
    TRACE_ACCESS,
    TRACE_READLINK,
    TRACE_STATFS,
    TRACE_CHMOD,
    TRACE_CHOWN,
    TRACE_UTIME,
    TRACE_TRUNCATE,
    TRACE_MKNOD,
    TRACE_MKDIR,
    TRACE_SYMLINK,
    TRACE_LINK,
    TRACE_UNLINK,
    TRACE_RMDIR,
    TRACE_RENAME,
    TRACE_OPEN,
    TRACE_OPENDIR,
    TRACE_CLOSE,
    TRACE_FLUSH,
    TRACE_READ,
    TRACE_WRITE,
    TRACE_FSYNC,
    TRACE_LIST,
    TRACE_LOCK,
    TRACE_OPS,
};

enum trace_type { TRACE_FILE, TRACE_FOLDER, TRACE_SYMBOLIC_LINK };

enum trace_open_flag {
    TRACE_READS = 1 << 0,
    TRACE_WRITES = 1 << 1,
    TRACE_CREATES = 1 << 2,
    TRACE_EXCLUSIVELY = 1 << 3,
    TRACE_APPENDS = 1 << 4,
    TRACE_DIRECTLY = 1 << 5,
    TRACE_SYNCS_DATA = 1 << 6,
    TRACE_SYNCS_ALL = 1 << 7,
};

/* With neither of the first two it unlocks. */
enum trace_lock_flag {
    TRACE_LOCK_SHARED = 1 << 0,
    TRACE_LOCK_EXCLUSIVE = 1 << 1,
    TRACE_LOCK_TEST = 1 << 2,
    TRACE_LOCK_FLOCK = 1 << 3,
};

/* The flags of TRACE_STAT, and that of TRACE_UTIME. */
enum { TRACE_MISSING = 1 << 0, TRACE_SIZE_ONLY = 1 << 1 };
enum { TRACE_NOW = 1 << 0 };

struct trace_record {
    uint8_t op;
    uint8_t flags;
    uint16_t thread;
    uint32_t handle;
    uint32_t path;
    uint32_t other;
    uint32_t after; /* It waits for the event this far back, and for all before that. 0 for none. */
    uint32_t pause; /* In microseconds. */
    uint64_t offset;
    uint64_t length;
};

struct trace_file {
    FILE *stream;
    const char *name;  /* For messages. */
    uint32_t checksum; /* Of all that has been read or written, but for the end marker. */
};

/* Errors show in the stream. The checksum is filled in for TRACE_END. */
void trace_write_header(struct trace_file *file);
void trace_write(struct trace_file *file, const struct trace_record *record);

/* Starts from the beginning. */
bool trace_read_header(struct trace_file *file, struct error *error);
bool trace_read(struct trace_file *file, struct trace_record *record, struct error *error);
/* Always false. */
bool trace_corrupt(const struct trace_file *file, const char *fault, struct error *error);
