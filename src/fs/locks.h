/* fcntl and flock locks on the server. Each change is a point of consistency for the file. */
#pragma once

#include "fs/open.h"

struct locking_state {
    struct fs *fs;
    struct tuning_listener listener;
    struct lock_watcher watcher;
    unsigned active_files;
    bool watching;
    bool confirmed;  /* The lock service has answered. */
    bool no_service; /* The server has none, and locks have stayed local since. */
};

struct locking_state *locking_create(struct fs *fs);
void locking_destroy(struct locking_state *locking);

/* Drops the owner's locks on the request's file, and finishes the request with `error`. */
void locks_close_owner(struct request *request, uint64_t owner, int error);
/* Drops those that belong to the open file itself: flock's, and open-file-description locks. */
void locks_close_file(struct open_file *open);

/* Goes on once it is known whether the locks on the request's file have survived. */
void locks_await_certainty(struct request *request, request_step *next);
/* Whether a lock taken through this file is gone without its holder having released it. */
bool locks_lost(const struct open_file *open);

/* Between locks.c and reclaim.c. */
static inline struct file_locks *locks_of(const struct request *request)
{
    return &request->node->usage->locks;
}
struct call lock_call(enum proc proc, const struct lock *lock);
void locks_in_doubt(struct lock_watcher *watcher);
