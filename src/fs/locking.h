/* The mount's dealings with the lock service: whether there is one, and whose turn it is. */
#pragma once

#include "fs/open_file.h"

struct locking_state {
    struct fs *fs;
    struct tuning_listener listener;
    struct lock_watcher watcher;
    LIST_HEAD(, lock_change) blocked; /* The fcntl requests that wait. */
    unsigned active_files;
    bool watching;
    bool confirmed;  /* The lock service has answered. */
    bool no_service; /* The server has none, and locks have stayed local since. */
};

struct locking_state *locking_create(struct fs *fs);
void locking_destroy(struct locking_state *locking);

static inline struct file_locks *locks_of(const struct request *request)
{
    return &request->node->usage->locks;
}

void locking_take_turn(struct request *request, request_step *next);
void locking_end_turn(struct request *request);

struct call lock_call(enum backend_op op, const struct lock *lock);
/* Ends the call of the one whose turn it is, and gives its error. Where locks may stay local, the
 * lack of a lock service is none. */
int locking_verdict(const struct request *request);
