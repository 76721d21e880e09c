/*
 * A mount's lock requests: whose turn it is, who waits for whom, and what is held.
 *
 * Taking or releasing a lock goes: write back, ask the server, record it, and, for a lock gained,
 * forget what is cached. A blocking request polls, and so the server needs no way to call us.
 */
#pragma once

#include "backend/backend.h"
#include "base/waiter.h"
#include "lock/table.h"

/* LOCKING_AUTO locks on the server if it has a lock service, and locally if not. */
enum locking { LOCKING_AUTO, LOCKING_SERVER, LOCKING_LOCAL };

struct file_locks;
struct lock_change;

/* What locks need of the filesystem. */
struct lock_hooks {
    /* These two end with lock_change_continue, at once or later. The first commits what was written
     * to the file. The second does that too, and then drops all that is cached of it. */
    void (*write_back)(struct lock_change *change);
    void (*refresh)(struct lock_change *change);
    /* Whether its caller is gone. */
    bool (*abandoned)(struct lock_change *change);
    /* May come before lock_change_start returns, and may free the change and its file. */
    void (*done)(struct lock_change *change, int error);

    /* Between these two, no I/O on the file may reach the server. */
    void (*pause)(struct file_locks *file);
    void (*resume)(struct file_locks *file);
    void (*lost)(struct file_locks *file, const struct lock *lock);
};

struct lock_queue {
    struct backend_events events;
    struct backend *backend;
    struct timers *timers;
    const struct lock_hooks *hooks;
    const char *source; /* For the log. */
    /* Where locks are. LOCKING_AUTO until the first answer, and LOCKING_SERVER is for good. */
    enum locking in_force;
    LIST_HEAD(, file_locks) files;
    LIST_HEAD(, lock_change) blocked; /* The fcntl requests that wait. */
};

/* Changes take turns, so that the table and the server go through the same states. */
struct file_locks {
    struct lock_queue *queue;
    const struct handle *handle;
    LIST_ENTRY(file_locks) link;
    struct lock_table held;
    bool busy;                   /* It is some change's turn. */
    struct lock_change *calling; /* That change, while the backend has its call. */
    struct waiter_queue awaiting_turn;
    struct waiter_queue awaiting_retry;
    bool paused; /* Reads, writes and closes wait in `awaiting_recovery`. */
    struct waiter_queue awaiting_recovery;
};

enum lock_action {
    LOCK_TAKE,
    LOCK_TEST, /* Ends with EAGAIN and the holder in `lock`, if there is one. */
    LOCK_RELEASE,
    LOCK_RELEASE_OPEN, /* All locks of each owner that has locked through `lock.open`. */
};

/* The caller zeroes it, fills in the first three, and keeps `lock.state` until it is done. */
struct lock_change {
    enum lock_action action;
    struct lock lock;
    bool blocking;

    struct file_locks *file;
    void (*next)(struct lock_change *change);
    struct waiter waiter;
    struct call call;
    struct lock_spares spares;
    nanos pause;
    bool pausing;
    bool interrupted;
    bool yielding; /* A flock is giving up the lock that it is to convert. */
    bool listed;   /* Among the queue's `blocked`. */
    LIST_ENTRY(lock_change) link;
};

void lock_queue_init(struct lock_queue *queue, struct backend *backend, struct timers *timers,
                     const struct lock_hooks *hooks, enum locking asked, const char *source);
void lock_queue_destroy(struct lock_queue *queue);

void file_locks_init(struct file_locks *file, struct lock_queue *queue,
                     const struct handle *handle);
/* Once no change is unfinished, and no lock held. */
void file_locks_destroy(struct file_locks *file);
/* Whether a lock taken through `open` is gone without its holder having released it. */
bool file_locks_lost(const struct file_locks *file, const void *open);

/* Whether closing the file can skip its LOCK_RELEASE and LOCK_RELEASE_OPEN. */
static inline bool file_locks_idle(const struct file_locks *file)
{
    return !file->busy && TAILQ_EMPTY(&file->held);
}

void lock_change_start(struct lock_change *change, struct file_locks *file);
void lock_change_continue(struct lock_change *change);
/* Ends its wait for a holder or a grace period with EINTR, from the loop. Even before its start. */
void lock_change_interrupt(struct lock_change *change);

/* As the backend knows it. The kernel scrambles owners, so any 31 bits of them will do. */
static inline uint32_t lock_backend_owner(const struct lock *lock)
{
    return (uint32_t)(lock->owner ^ lock->owner >> 32) & INT32_MAX;
}
