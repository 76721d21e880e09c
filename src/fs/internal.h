/* The state of a mounted filesystem, and of what is open on it. */
#pragma once

#include "cache/cache.h"
#include "fs/activity.h"
#include "fs/fs.h"
#include "fs/prefetch.h"
#include "fs/spill.h"
#include "lock/queue.h"
#include "meta/node.h"

enum fs_state { FS_SERVING, FS_STOPPING, FS_DETACHED, FS_FINISHED };

struct fs {
    struct fs_options options;
    struct timers *timers;
    struct backend *backend;
    struct tuning *tuning;
    struct stats *stats;
    struct kernel *kernel;
    struct cache *cache;
    struct meta meta;
    struct lock_queue locks;
    struct tuning_listener listener;
    uint64_t blksize; /* What the kernel has been told. */
    enum fs_state state;

    TAILQ_HEAD(, fs_op) ops; /* Oldest first. */
    struct timer watchdog;
    nanos next_round;     /* Of the watchdog, over all callers. */
    nanos vigilant_until; /* A caller has just died, and may have more files to close. */
    LIST_HEAD(, open_retry) retries;
    LIST_HEAD(, open_node) open_nodes;
    LIST_HEAD(, open_directory) directories;
    LIST_HEAD(, silly_name) silly_names;

    TAILQ_HEAD(, writing) deferred_writes; /* Oldest first. */
    struct waiter deferred_wait;
    struct spill spill;

    struct space space; /* As the server last gave it. */
    bool root_stalled;  /* A GETATTR of the root has gone unanswered. */
    bool warned_of_squashing;
    bool lacks[OP_COUNT];    /* The extensions that the export's own filesystem has refused. */
    unsigned owner_may_set;  /* The set_fields that the server has let a file's owner change. */
    unsigned deferred_attrs; /* Files that have some. */
    unsigned untold_losses;  /* Files that lost data of which no application has heard. */

    struct timer drain_timer;
    nanos detached_at;
    nanos settled_at; /* 0 while written data is undelivered. */
    bool reported_undelivered;

    struct activity activity;
    struct prefetcher prefetcher;
};

/* Only kernel_cache.c touches it. */
struct kernel_use {
    uint64_t least_size; /* A write below this is no append, whatever its flags. */
    unsigned paged_opens;
    unsigned mappable_opens;
    unsigned dirtying_opens; /* Mappable and writable. */
    unsigned direct_opens;
    LIST_HEAD(, kernel_write) shielded;
};

/* Changes that the application counts as made. See fs/deferred_attr.h. */
struct deferred_attr {
    struct new_attr sent; /* In flight. */
    struct new_attr due;  /* To follow. */
    nanos due_since;
    nanos changed_at; /* On the wall clock; 0 if only a create is being finished. */
    bool hurried;
    struct waiter *asleep; /* To be woken if they cannot wait for dirty_age. */
    struct waiter_queue awaiting;
};

/* What all who have a node open share. */
struct open_node {
    struct node *node;
    LIST_ENTRY(open_node) link;
    LIST_HEAD(, open_file) files;
    struct kernel_use kernel;
    struct file_locks locks;
    struct timer watch_timer;
    unsigned watch_refusals;

    struct silly_name *silly;
    struct waiter *when_closed; /* Called as the last file goes. */
    struct waiter_queue awaiting_removal;
    unsigned retry_holds; /* Those of `files` that are only kept for an open to come. */

    struct deferred_attr *deferred_attr;
    unsigned writes_unanswered;
    TAILQ_HEAD(, writing) deferred;
    unsigned mapped_deferred; /* The application counts those as written. */
    struct waiter_queue awaiting_write;
    pid_t last_writer;
    nanos last_write;

    uint64_t lost_bytes; /* Not yet logged. */
    int lost_error;
};

/* One open file description. It stays until what was written through it is committed or lost. */
struct open_file {
    struct node *node;
    struct cred cred; /* For all its I/O: mapped writes come with none. */
    pid_t opener;
    struct open_state *state; /* Null, like the reader, until the server has agreed. */
    struct reader *reader;
    LIST_ENTRY(open_file) link;
    unsigned holds;
    struct waiter closing;
    bool kernels; /* One of the holds is the kernel's. */
    bool writable;
    bool created; /* Its open made the file. */

    bool direct;            /* It was opened with O_DIRECT. */
    bool paged;             /* It uses the page cache. */
    bool mappable;          /* It does, or the kernel lets it be mapped all the same. */
    uint32_t pages_version; /* The node's, when it was opened. */

    bool direct_write_failed; /* Since the last truncation through it. */
    int write_error;          /* For the next write. */
    int sync_error;           /* For each close, until an fsync has reported it. */
    bool told_at_close;       /* Of the node's latest loss. */
};

static inline struct fs *fs_of(const struct node *node)
{
    return CONTAINER_OF(node->meta, struct fs, meta);
}

static inline nanos fs_now(const struct fs *fs)
{
    return timers_now(fs->timers);
}

static inline bool fs_keeps_cto(const struct fs *fs)
{
    return fs->tuning->values.cto == CTO_ON;
}

static inline void fs_wake_prefetcher(struct fs *fs)
{
    if (fs->meta.keeps_directories)
        timer_defer(fs->timers, &fs->prefetcher.pump);
}

/* Other filesystems under the export may differ, and are asked each time. */
static inline bool node_on_own_filesystem(const struct node *node)
{
    return node->attrs.server.fsid == node->meta->root->attrs.server.fsid;
}

static inline bool node_lacks(const struct node *node, enum backend_op extension)
{
    return fs_of(node)->lacks[extension] && node_on_own_filesystem(node);
}

static inline struct deferred_attr *node_deferred_attr(const struct node *node)
{
    return node->open ? node->open->deferred_attr : NULL;
}

static inline void node_hurry_attr(const struct node *node)
{
    struct deferred_attr *deferred = node_deferred_attr(node);
    if (deferred)
        deferred->hurried = true;
    if (deferred && deferred->asleep)
        waiter_wake(node->meta->timers, deferred->asleep);
}

/* The server's attributes, with what it has not seen yet. */
static inline struct attr node_attr(const struct node *node)
{
    struct attr attr = node->file ? file_attr(node->file) : node->attrs.server;
    const struct deferred_attr *deferred = node_deferred_attr(node);
    if (deferred) {
        new_attr_apply(&attr, &deferred->sent);
        new_attr_apply(&attr, &deferred->due);
        attr.ctime = max_i64(attr.ctime, deferred->changed_at);
    }
    return attr;
}
