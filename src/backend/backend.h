/*
 * The one seam between the filesystem and a server: asynchronous calls on opaque handles.
 *
 * A backend owns retries. It finishes a call only with the server's answer or with a final error,
 * and it has checked every length, count and name in what it hands back. Calls finish in any order.
 *
 *   procedure       arguments beside cred and handle   results beside `object`
 *   GETATTR                                            (`object` is always there)
 *   SETATTR         set                                (`object` is always there)
 *   LOOKUP          name                               found, other (always there)
 *   ACCESS                                             rights (`object` is always there)
 *   READLINK                                           text
 *   READ            io.offset, io.length, io.buffer    io.count, io.eof
 *   WRITE           io.offset, io.length, io.pieces,   io.count, io.committed, io.verifier
 *                   io.stable
 *   COMMIT          (the whole file)                   io.verifier
 *   CREATE          name, set.mode, exclusive          found, other (always there)
 *   MKDIR           name, set.mode                     the same
 *   SYMLINK         name, link_text                    the same
 *   MKNOD           name, set.mode with its type, rdev the same
 *   REMOVE, RMDIR   name
 *   RENAME          name, to_dir, to_name              other: of to_dir
 *   LINK            to_dir, to_name                    other: of to_dir
 *   READDIR(PLUS)   listing.cookie, listing.verifier   the rest of listing, and a new verifier
 *   FSSTAT                                             space
 *   LOCK, UNLOCK    lock                               (never waits for the holder)
 *   TESTLOCK        lock                               with EAGAIN, the holder's range and kind in
 * lock
 *
 * The lock calls fail with EAGAIN if another owner holds the range, EBUSY if the server's grace
 * period forbids the call (or a reclaim comes outside it), EPROTONOSUPPORT if the server has no
 * lock service, and ENOLCK if it refuses for another reason.
 *
 * Where a protocol needs several RPCs for that, or lacks the procedure, the backend makes it up.
 */
#pragma once

#include <string.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "base/range.h"
#include "base/units.h"
#include "stats/proc.h"

enum { HANDLE_MAX = 64, CRED_MAX_GROUPS = 16 };

struct handle {
    uint8_t length;
    uint8_t bytes[HANDLE_MAX];
};

struct cred {
    uint32_t uid;
    uint32_t gid;
    uint32_t group_count;
    uint32_t groups[CRED_MAX_GROUPS];
};

/* Times count from 1970 on the server's clock. */
struct attr {
    mode_t mode; /* With the type. */
    uint32_t nlink;
    uint32_t uid;
    uint32_t gid;
    uint64_t size; /* At most INT64_MAX. */
    uint64_t used;
    uint64_t fileid;
    dev_t rdev;
    nanos atime;
    nanos mtime;
    nanos ctime;
};

/* What a reply said about one object, on failure too. The server may leave out either half. */
struct change_info {
    bool has_before;
    bool has_after;
    nanos ctime_before; /* Just before this call changed the object. */
    struct attr after;
};

enum set_field {
    SET_MODE = 1 << 0,
    SET_UID = 1 << 1,
    SET_GID = 1 << 2,
    SET_SIZE = 1 << 3,
    SET_ATIME = 1 << 4,
    SET_MTIME = 1 << 5,
    SET_ATIME_NOW = 1 << 6, /* By the server's clock; not together with SET_ATIME. */
    SET_MTIME_NOW = 1 << 7,
};

struct new_attr {
    unsigned fields; /* enum set_field */
    mode_t mode;
    uint32_t uid;
    uint32_t gid;
    uint64_t size;
    nanos atime; /* The backend clamps times to what the protocol can say. */
    nanos mtime;
};

/* The values are NFSv3's. ACCESS asks for all of them. */
enum right {
    RIGHT_READ = 1 << 0,
    RIGHT_LOOKUP = 1 << 1,
    RIGHT_MODIFY = 1 << 2,
    RIGHT_EXTEND = 1 << 3,
    RIGHT_DELETE = 1 << 4,
    RIGHT_EXECUTE = 1 << 5,
};

/* The values are NFSv3's. */
enum stability { WRITE_UNSTABLE, WRITE_DATA_SYNC, WRITE_FILE_SYNC };

struct io {
    uint64_t offset;
    uint32_t length;
    char *buffer; /* READ: room for `length` bytes. */
    const struct iovec
        *pieces; /* WRITE: `length` bytes in all, unchanged until the call is done. */
    size_t piece_count;
    enum stability stable;

    uint32_t count; /* At most `length`, and 0 only for a READ at the end of the file. */
    bool eof;
    enum stability committed;
    uint64_t verifier;
};

struct dir_entry {
    char *name; /* Not empty, without a slash, at most NAME_MAX bytes. */
    uint64_t fileid;
    uint64_t cookie; /* Continues the listing after this entry. Never 0. */
    bool described;  /* `handle` and `attr` are there. */
    struct handle handle;
    struct attr attr;
};

struct listing {
    uint64_t cookie; /* 0 for the start. */
    uint64_t verifier;
    struct dir_entry *entries; /* One allocation, names included, that the caller frees. */
    size_t count;              /* 0 only together with `eof`. */
    bool eof;
};

struct space {
    uint64_t total_bytes;
    uint64_t free_bytes;
    uint64_t available_bytes;
    uint64_t total_files;
    uint64_t free_files;
    uint64_t available_files;
};

struct lock_request {
    uint32_t owner;     /* Below 2^31, and distinct among this mount's lock owners. */
    struct range range; /* An end of UINT64_MAX is the end of the file, however it grows. */
    bool exclusive;
    bool reclaim;
};

/* The caller zeroes it, and keeps it and all it points to alive until `done`. */
struct call {
    enum proc proc;
    const struct cred *cred;
    const struct handle *handle;
    const char *name;
    const struct handle *to_dir;
    const char *to_name;
    const struct handle *moved; /* RENAME: what `name` stands for, to judge a replay by. */
    const char *link_text;
    struct new_attr set;
    dev_t rdev;
    bool exclusive;

    union {
        struct io io;
        struct listing listing;
        struct space space;
        struct lock_request lock;
        unsigned rights; /* enum right */
        char *text;      /* Shorter than PATH_MAX. The caller frees it. */
        struct handle found;
    };

    int error;                 /* 0 or an errno value. */
    struct change_info object; /* Of `handle`. */
    struct change_info other;

    /* Called once, from the loop and never from `submit`. It may submit and free calls. */
    void (*done)(struct call *call);
    void *context;          /* For `done`. A wrapper swaps both, and puts them back. */
    nanos submitted;        /* Set by the caller: whatever the reply says is no older than this. */
    bool modelled;          /* A wrapper delays this call, and records its latency itself. */
    TAILQ_ENTRY(call) link; /* For the backend that holds the call. */
};

TAILQ_HEAD(call_queue, call);

struct lock_watcher {
    /* From the loop: the server may have restarted, and so forgotten the locks it had granted. */
    void (*in_doubt)(struct lock_watcher *watcher);
};

struct backend {
    /* Cannot fail: a call that cannot be sent finishes with an error. */
    void (*submit)(struct backend *backend, struct call *call);
    /* Set while locks are held, and null otherwise. The backend then notices a restart even when
     * idle. */
    void (*watch_locks)(struct backend *backend, struct lock_watcher *watcher);
    /* Gives up on the server: all calls, later ones too, finish at once with ESHUTDOWN. */
    void (*abort)(struct backend *backend);
    /* Frees the backend and any that it wraps. No call may be unfinished. */
    void (*destroy)(struct backend *backend);
};

static inline bool handle_equal(const struct handle *a, const struct handle *b)
{
    return a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
}

static inline bool cred_equal(const struct cred *a, const struct cred *b)
{
    return a->uid == b->uid && a->gid == b->gid && a->group_count == b->group_count &&
           memcmp(a->groups, b->groups, a->group_count * sizeof a->groups[0]) == 0;
}
