/*
 * One asynchronous call to a server.
 *
 *   operation       arguments beside cred and handle   results beside `object`
 *   GETATTR                                            (`object` is always there)
 *   SETATTR         set, state if for an open file     (`object` is always there)
 *   LOOKUP          name                               found, other (always there)
 *   ACCESS                                             rights (`object` is always there)
 *   READLINK                                           text
 *   OPEN            open.rights, open.trusted          state, rights and `object` unless trusted
 *   CREATE          name, set.mode, open.rights,       found, other (always there), open.created,
 *                   open.exclusive                     open.unset, state if it is a regular file
 *   READ            state, io.offset, io.length,       io.count, io.eof
 *                   io.into
 *   WRITE           state, io.offset, io.length,       io.count, io.committed, io.verifier
 *                   io.pieces, io.stable
 *   COMMIT          state (for the whole file)         io.verifier
 *   MKDIR           name, set.mode                     found, other (always there)
 *   SYMLINK         name, link_text                    the same
 *   MKNOD           name, set.mode with its type, rdev the same
 *   REMOVE, RMDIR   name
 *   RENAME          name, to_dir, to_name, moved       other: of to_dir
 *   LINK            to_dir, to_name                    other: of to_dir
 *   READDIR         listing.cookie, .verifier, .plus   the rest of listing, and a new verifier
 *   STATFS                                             space
 *   LOCK, UNLOCK    state, lock                        (never waits for the holder)
 *   TESTLOCK        state, lock                        with EAGAIN, the holder in lock
 *
 * Only for a backend that `has_extensions`. EOPNOTSUPP says that the server's filesystem lacks one.
 *
 *   ALLOCATE        state, region.range
 *   DEALLOCATE      state, region.range
 *   SEEK            state, region.range.start, .hole   region.result: an offset. Or ENXIO
 *   COPY            state, region.range, .source...    region.result: a count. Or EXDEV
 *   GETXATTR        xattr.name, io.data, io.length     io.count
 *   SETXATTR        xattr, io.pieces, io.length
 *   LISTXATTRS      io.data, io.length                 io.count, of names that each end in NUL
 *   REMOVEXATTR     xattr.name
 *
 * What these change is stable when they finish. After EXDEV, the caller has to copy the bytes
 * itself. Results that exceed `io.length` give E2BIG.
 *
 * A listing may give "." and ".." a fileid of 0, for the caller to fill in.
 *
 * OPEN, and a CREATE that finds a file, fail with EACCES unless the server grants `open.rights`.
 * The caller releases the `state` that they give.
 *
 * A WRITE or COMMIT fails with EKEYEXPIRED while its user has no Kerberos ticket, and may succeed
 * later. Other calls then give EACCES.
 *
 * The lock calls fail with EAGAIN if another owner holds the range, EBUSY if the server's grace
 * period forbids the call, and ENOLCK if the server refuses for another reason or has no lock
 * service. A LOCK that fails leaves its owner with what it had, and an UNLOCK that does not give
 * EBUSY releases the range: the backend sees to both, later if the server is silent. One file has
 * one lock call at a time.
 *
 * Where a protocol needs several RPCs for that, or lacks the procedure, the backend makes it up.
 */
#pragma once

#include "backend/attr.h"
#include "backend/handle.h"
#include "backend/open_state.h"
#include "base/buffer.h"
#include "base/range.h"
#include "stats/timing.h"

enum backend_op {
    OP_GETATTR,
    OP_SETATTR,
    OP_LOOKUP,
    OP_ACCESS,
    OP_READLINK,
    OP_OPEN,
    OP_CREATE,
    OP_READ,
    OP_WRITE,
    OP_COMMIT,
    OP_MKDIR,
    OP_SYMLINK,
    OP_MKNOD,
    OP_REMOVE,
    OP_RMDIR,
    OP_RENAME,
    OP_LINK,
    OP_READDIR,
    OP_STATFS,
    OP_LOCK,
    OP_UNLOCK,
    OP_TESTLOCK,
    OP_ALLOCATE,
    OP_DEALLOCATE,
    OP_SEEK,
    OP_COPY,
    OP_GETXATTR,
    OP_SETXATTR,
    OP_LISTXATTRS,
    OP_REMOVEXATTR,
};
enum { OP_COUNT = OP_REMOVEXATTR + 1 };

struct op_properties {
    enum proc counted_as; /* In the statistics. */
    bool changes;         /* The object of `handle`, and that of `to_dir`. */
    bool creates;
    bool locks;
    bool extension;
};

extern const struct op_properties op_properties[OP_COUNT];

struct open_request {
    unsigned rights; /* enum right */
    bool trusted;    /* The caller has the rights and attributes, and needs only the state. */
    bool exclusive;
    bool created;   /* This call made the file. False where the server leaves that in doubt. */
    unsigned unset; /* enum set_field. What an exclusive CREATE has left for its caller to set. */
};

/* The values are NFSv3's. */
enum stability { WRITE_UNSTABLE, WRITE_DATA_SYNC, WRITE_FILE_SYNC };

struct call;

struct io {
    uint64_t offset;
    uint32_t length;
    struct buffer_place into;    /* READ: it has room for `length` bytes. */
    char *data;                  /* Extended attributes: likewise. */
    const struct pieces *pieces; /* WRITE: `length` bytes in all, which never change. */
    enum stability stable;
    /* Optional, and a backend need not ask. It is asked before each transmission. After a no, the
     * call fails with EMSGSIZE, but not while a copy of a WRITE is likely to be running. */
    bool (*worth_sending)(struct call *call);

    unsigned losses; /* Transmissions that went unanswered so far, other than in an outage. */
    nanos sent_at;   /* The first transmission, from a backend that may keep a call waiting. */
    uint32_t count;  /* At most `length`, and 0 only for a READ at the end of the file. */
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

static inline bool dir_entry_is_dot(const struct dir_entry *entry)
{
    return strcmp(entry->name, ".") == 0 || strcmp(entry->name, "..") == 0;
}

struct listing {
    uint64_t cookie; /* 0 for the start. */
    uint64_t verifier;
    bool plus;                 /* Descriptions are wanted. */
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
    /* Without a lock service, succeed and set `local`. Should one appear, the backend takes such
     * locks there in a recovery, or reports them lost. */
    bool may_stay_local;
    bool local;
};

/* Of one COPY, as in Linux's server. A server is silent while it copies, and a slow disk must be
 * done well within timeo. */
#define COPY_BYTES_MAX (4 * MIB)

struct region_request {
    struct range range;
    bool hole; /* Is sought, and not data. */
    const struct handle *source;
    struct open_state *source_state;
    uint64_t source_offset;
    uint64_t result;
};

/* The only namespace that NFS carries. Names have it in front, here as for applications. */
#define XATTR_NAMESPACE "user."

/* The values are NFSv4.2's. */
enum xattr_mode { XATTR_EITHER, XATTR_MUST_BE_NEW, XATTR_MUST_EXIST };

struct xattr_request {
    const char *name;
    enum xattr_mode mode;
};

/* The caller zeroes it, and keeps it and all it points to alive until `done`. */
struct call {
    enum backend_op op;
    const struct cred *cred;
    const struct handle *handle;
    struct open_state *state;

    union {
        /* For the operations on names and attributes. */
        struct {
            const char *name;
            const struct handle *to_dir;
            const char *to_name;
            const struct handle *moved; /* What `name` stands for, to judge a resent RENAME by. */
            const char *link_text;
            struct new_attr set;
            dev_t rdev;
            struct open_request open;
            unsigned rights; /* enum right */
            char *text;      /* Shorter than PATH_MAX. The caller frees it. */
            struct handle found;
        };
        struct {
            struct io io;
            struct xattr_request xattr;
        };
        struct region_request region;
        struct listing listing;
        struct space space;
        struct lock_request lock;
    };

    int error;                 /* 0 or an errno value. */
    struct change_info object; /* Of `handle`. */
    struct change_info other;

    /* Called once, from the loop and never from `submit`. It may submit and free calls. */
    void (*done)(struct call *call);
    void *context;          /* For `done`. A wrapper swaps both, and puts them back. */
    nanos submitted;        /* Set by the caller: whatever the reply says is no older than this. */
    bool modelled;          /* A wrapper delays this call, and records its latency itself. */
    enum proc sent_as;      /* Set by a backend that counts it under another procedure. */
    TAILQ_ENTRY(call) link; /* For the backend that holds the call. */
};

TAILQ_HEAD(call_queue, call);

/* The procedure under which the statistics count it. */
enum proc call_proc(const struct call *call);
/* What a finished call tells of itself as `proc`. The times and the rest are for the caller. */
struct timed_call call_timed(const struct call *call, enum proc proc, bool succeeded);
