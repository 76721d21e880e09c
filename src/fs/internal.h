/* The state of a mounted filesystem. */
#pragma once

#include "base/hash.h"
#include "cache/cache.h"
#include "fs/fs.h"
#include "fuse/compat.h"
#include "fuse/idmap.h"

/* More threads than this are seldom between an ESTALE and their second try. */
enum { RETRIERS = 256 };

struct fs {
    struct fs_options options;
    struct loop *loop;
    struct timers *timers;
    struct backend *backend;
    struct tuning *tuning;
    struct stats *stats;
    struct cache *cache;
    struct notifier *notifier;
    struct lock_queue locks;
    struct tuning_listener lock_setting;
    struct idmap uids;
    struct idmap gids;

    enum fs_state state;
    struct fuse_session *session;
    dev_t device;
    bool maps_direct_files;
    bool attached; /* The kernel can still be answered. */
    struct watch watch;
    struct fuse_buf incoming;
    struct timer pause_timer;

    struct node *nodes; /* By handle. */
    struct node *root;
    struct name *names; /* By directory and name, oldest first. */
    size_t name_bytes;
    uint64_t last_generation;

    TAILQ_HEAD(, request) requests; /* Oldest first. */
    struct timer watchdog;
    pid_t retriers[RETRIERS];
    size_t next_retrier;
    struct space space; /* As the server last gave it. */
    bool root_stalled;  /* A GETATTR of the root has gone unanswered. */

    LIST_HEAD(, open_node) usages;
    LIST_HEAD(, directory) directories;
    unsigned silly_removals;
    struct waiter_queue awaiting_silly_removals;
    nanos contended_until; /* For these four, see reprieve.h. */
    LIST_HEAD(, reprieve) reprieves;
    unsigned unguarded_removals;
    struct waiter_queue awaiting_removals;

    unsigned stop_requests;
    struct timer drain_timer;
    nanos draining_since;
    nanos settled_since; /* 0 while written data is undelivered. */
    bool reported_undelivered;
    bool lost_untold; /* Data was lost, and no application heard of it. */
};

static inline struct fs *fs_of(fuse_req_t req)
{
    return fuse_req_userdata(req);
}

static inline nanos fs_now(const struct fs *fs)
{
    return timers_now(fs->timers);
}
