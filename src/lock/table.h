/* The byte-range locks that this mount's processes hold on one file, with POSIX's splitting. */
#pragma once

#include <sys/types.h>

#include "base/range.h"
#include "base/waiter.h"

struct open_file;

struct lock {
    TAILQ_ENTRY(lock) link;
    uint64_t owner;
    struct range range;
    bool exclusive;
    bool apart; /* A flock that stays local: it meets no fcntl lock, as on a local disk. */
    bool lost;  /* The server no longer has it. It stays so that its holder can be told. */
    pid_t pid;
    struct open_file *open; /* Which it was taken through. */
};

/* Changes take turns, so that the table and the server go through the same states. */
struct file_locks {
    TAILQ_HEAD(, lock) held; /* One owner's never overlap. */
    bool busy;
    struct waiter_queue awaiting_turn;
    struct waiter_queue blocked; /* Those waiting to try again. */
    bool counted;                /* Among the files for which the server is watched. */
    bool calling; /* A LOCK, UNLOCK or TESTLOCK of the one whose turn it is is in flight. */
    struct waiter_queue awaiting_answer;
    bool in_doubt; /* The server may have forgotten them. */
    bool doubted_again;
    struct waiter_queue awaiting_certainty;
};

/* The memory for one change, set aside before the server is asked. */
struct lock_spares {
    struct lock *locks[2];
};

void file_locks_init(struct file_locks *locks);
bool lock_spares_get(struct lock_spares *spares);
void lock_spares_free(struct lock_spares *spares);

/* A lock of another owner that keeps `wanted` from being granted, or null. */
const struct lock *lock_table_conflict(const struct file_locks *locks, const struct lock *wanted);
/* Whether `owner` has a lock in `range`. */
bool lock_table_holds(const struct file_locks *locks, uint64_t owner, struct range range);
const struct lock *lock_table_taken_through(const struct file_locks *locks,
                                            const struct open_file *open);
void lock_table_set(struct file_locks *locks, const struct lock *lock, struct lock_spares *spares);
/* It needs a spare only to take the middle out of a lock. */
void lock_table_clear(struct file_locks *locks, uint64_t owner, struct range range,
                      struct lock_spares *spares);
