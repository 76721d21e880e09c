#include "lock/table.h"

#include <stdlib.h>

void file_locks_init(struct file_locks *locks)
{
    *locks = (struct file_locks){0};
    TAILQ_INIT(&locks->held);
    TAILQ_INIT(&locks->awaiting_turn);
    TAILQ_INIT(&locks->blocked);
    TAILQ_INIT(&locks->awaiting_answer);
    TAILQ_INIT(&locks->awaiting_certainty);
}

bool lock_spares_get(struct lock_spares *spares)
{
    spares->locks[0] = malloc(sizeof(struct lock));
    spares->locks[1] = malloc(sizeof(struct lock));
    return spares->locks[0] && spares->locks[1];
}

void lock_spares_free(struct lock_spares *spares)
{
    free(spares->locks[0]);
    free(spares->locks[1]);
}

static struct lock *insert(struct file_locks *locks, const struct lock *lock, struct lock **spare)
{
    struct lock *copy = *spare;
    *spare = NULL;
    *copy = *lock;
    TAILQ_INSERT_TAIL(&locks->held, copy, link);
    return copy;
}

static void discard(struct file_locks *locks, struct lock *lock)
{
    TAILQ_REMOVE(&locks->held, lock, link);
    free(lock);
}

static bool overlaps(const struct lock *lock, struct range range)
{
    return !range_empty(range_intersect(lock->range, range));
}

const struct lock *lock_table_conflict(const struct file_locks *locks, const struct lock *wanted)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, &locks->held, link)
        if (lock->owner != wanted->owner && lock->apart == wanted->apart &&
            overlaps(lock, wanted->range) && (lock->exclusive || wanted->exclusive))
            return lock;
    return NULL;
}

bool lock_table_holds(const struct file_locks *locks, uint64_t owner, struct range range)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, &locks->held, link)
        if (lock->owner == owner && overlaps(lock, range))
            return true;
    return false;
}

const struct lock *lock_table_taken_through(const struct file_locks *locks,
                                            const struct open_file *open)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, &locks->held, link)
        if (lock->open == open)
            return lock;
    return NULL;
}

void lock_table_clear(struct file_locks *locks, uint64_t owner, struct range range,
                      struct lock_spares *spares)
{
    struct lock *lock;
    struct lock *next;
    TAILQ_FOREACH_SAFE(lock, &locks->held, link, next) {
        if (lock->owner != owner || !overlaps(lock, range))
            continue;
        bool keeps_head = lock->range.start < range.start;
        bool keeps_tail = lock->range.end > range.end;
        if (keeps_head && keeps_tail)
            insert(locks, lock, &spares->locks[0])->range.start = range.end;
        if (keeps_head)
            lock->range.end = range.start;
        else if (keeps_tail)
            lock->range.start = range.end;
        else
            discard(locks, lock);
    }
}

void lock_table_set(struct file_locks *locks, const struct lock *lock, struct lock_spares *spares)
{
    lock_table_clear(locks, lock->owner, lock->range, spares);
    struct lock merged = *lock;
    struct lock *other;
    struct lock *next;
    TAILQ_FOREACH_SAFE(other, &locks->held, link, next) {
        bool adjoins =
            other->range.end == lock->range.start || other->range.start == lock->range.end;
        if (other->owner != lock->owner || other->exclusive != lock->exclusive || other->lost ||
            !adjoins)
            continue;
        merged.range.start = min_u64(merged.range.start, other->range.start);
        merged.range.end = max_u64(merged.range.end, other->range.end);
        discard(locks, other);
    }
    insert(locks, &merged, &spares->locks[1]);
}
