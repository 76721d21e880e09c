/* The byte-range locks that some owners hold on one file, with POSIX's splitting. */
#pragma once

#include <sys/types.h>

#include "backend/open_state.h"
#include "base/range.h"

struct lock {
    TAILQ_ENTRY(lock) link;
    uint64_t owner;
    struct range range;
    bool exclusive;
    bool is_flock;
    bool lost; /* The server no longer has it. It stays so that its holder can be told. */
    pid_t pid;
    struct open_state *state; /* A table holds it. */
    void *open;               /* The open file that it was taken through. Only compared here. */
};

/* One owner's locks never overlap. */
TAILQ_HEAD(lock_table, lock);

/* The memory for one change, set aside before the server is asked. */
struct lock_spares {
    struct lock *locks[2];
};

/* Fills up spares that are zeroed or partly used. False if memory ran out. */
bool lock_spares_get(struct lock_spares *spares);
void lock_spares_free(struct lock_spares *spares);

static inline bool lock_overlaps(const struct lock *lock, struct range range)
{
    return !range_empty(range_intersect(lock->range, range));
}

/* A lock of another owner that keeps `wanted` from being granted, or null. With `kinds_apart`, a
 * flock meets no fcntl lock, as on a local disk. */
const struct lock *lock_table_conflict(const struct lock_table *table, const struct lock *wanted,
                                       bool kinds_apart);
/* Whether `owner` has a lock in `range`. */
bool lock_table_holds(const struct lock_table *table, uint64_t owner, struct range range);
const struct lock *lock_table_taken_through(const struct lock_table *table, const void *open);
void lock_table_set(struct lock_table *table, const struct lock *lock, struct lock_spares *spares);
/* It needs a spare only to take the middle out of a lock. */
void lock_table_clear(struct lock_table *table, uint64_t owner, struct range range,
                      struct lock_spares *spares);
void lock_table_remove(struct lock_table *table, struct lock *lock);
void lock_table_empty(struct lock_table *table);

/* Cuts `piece` down to its first stretch in which its owner holds one lock, or none. Returns that
 * lock, whose kind and state `piece` then has, or null. */
const struct lock *lock_table_first_piece(const struct lock_table *table, struct lock *piece);
