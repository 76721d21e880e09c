#include "lock/table.h"

#include <stdlib.h>

bool lock_spares_get(struct lock_spares *spares)
{
    for (size_t i = 0; i < ARRAY_LENGTH(spares->locks); i++)
        if (!spares->locks[i])
            spares->locks[i] = malloc(sizeof(struct lock));
    return spares->locks[0] && spares->locks[1];
}

void lock_spares_free(struct lock_spares *spares)
{
    free(spares->locks[0]);
    free(spares->locks[1]);
}

static struct lock *insert(struct lock_table *table, const struct lock *lock, struct lock **spare)
{
    struct lock *copy = *spare;
    *spare = NULL;
    *copy = *lock;
    open_state_hold(copy->state);
    TAILQ_INSERT_TAIL(table, copy, link);
    return copy;
}

void lock_table_remove(struct lock_table *table, struct lock *lock)
{
    TAILQ_REMOVE(table, lock, link);
    open_state_release(lock->state);
    free(lock);
}

void lock_table_empty(struct lock_table *table)
{
    struct lock *lock;
    struct lock *next;
    TAILQ_FOREACH_SAFE(lock, table, link, next)
        lock_table_remove(table, lock);
}

const struct lock *lock_table_conflict(const struct lock_table *table, const struct lock *wanted,
                                       bool kinds_apart)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, table, link)
        if (lock->owner != wanted->owner && (!kinds_apart || lock->is_flock == wanted->is_flock) &&
            lock_overlaps(lock, wanted->range) && (lock->exclusive || wanted->exclusive))
            return lock;
    return NULL;
}

bool lock_table_holds(const struct lock_table *table, uint64_t owner, struct range range)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, table, link)
        if (lock->owner == owner && lock_overlaps(lock, range))
            return true;
    return false;
}

const struct lock *lock_table_taken_through(const struct lock_table *table, const void *open)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, table, link)
        if (lock->open == open)
            return lock;
    return NULL;
}

void lock_table_clear(struct lock_table *table, uint64_t owner, struct range range,
                      struct lock_spares *spares)
{
    struct lock *lock;
    struct lock *next;
    TAILQ_FOREACH_SAFE(lock, table, link, next) {
        if (lock->owner != owner || !lock_overlaps(lock, range))
            continue;
        bool keeps_head = lock->range.start < range.start;
        bool keeps_tail = lock->range.end > range.end;
        if (keeps_head && keeps_tail)
            insert(table, lock, &spares->locks[0])->range.start = range.end;
        if (keeps_head)
            lock->range.end = range.start;
        else if (keeps_tail)
            lock->range.start = range.end;
        else
            lock_table_remove(table, lock);
    }
}

void lock_table_set(struct lock_table *table, const struct lock *lock, struct lock_spares *spares)
{
    lock_table_clear(table, lock->owner, lock->range, spares);
    struct lock merged = *lock;
    struct lock *other;
    struct lock *next;
    TAILQ_FOREACH_SAFE(other, table, link, next) {
        bool adjoins =
            other->range.end == lock->range.start || other->range.start == lock->range.end;
        if (other->owner != lock->owner || other->exclusive != lock->exclusive || other->lost ||
            !adjoins)
            continue;
        merged.range.start = min_u64(merged.range.start, other->range.start);
        merged.range.end = max_u64(merged.range.end, other->range.end);
        lock_table_remove(table, other);
    }
    insert(table, &merged, &spares->locks[1]);
}

const struct lock *lock_table_first_piece(const struct lock_table *table, struct lock *piece)
{
    const struct lock *held;
    TAILQ_FOREACH(held, table, link) {
        if (held->owner != piece->owner || !lock_overlaps(held, piece->range))
            continue;
        if (held->range.start <= piece->range.start) {
            piece->range.end = min_u64(piece->range.end, held->range.end);
            piece->exclusive = held->exclusive;
            piece->state = held->state;
            break;
        }
        piece->range.end = held->range.start;
    }
    return held;
}
