/* The lock service. After a crash its locks are marked lost, until reclaimed or forfeited. */
#include "server.h"

static struct open_state holder = {.references = 1};
static nanos grace_end;
static bool forfeited;
static bool names_holders;

static void drop_locks(bool only_lost)
{
    for (struct object *object = NULL; (object = object_next(object));) {
        struct lock *lock;
        struct lock *next;
        TAILQ_FOREACH_SAFE(lock, &object->locks, link, next) {
            forfeited |= lock->lost;
            if (lock->lost || !only_lost)
                lock_table_remove(&object->locks, lock);
        }
    }
}

static void end_grace_if_due(void)
{
    if (grace_end && timers.fake_now >= grace_end) {
        grace_end = 0;
        drop_locks(true);
    }
}

void locks_start(void)
{
    drop_locks(false);
    grace_end = 0;
    forfeited = false;
    names_holders = !one_in(4);
}

void locks_crash(void)
{
    end_grace_if_due();
    grace_end = timers.fake_now + (nanos)(1 + draw(30)) * SECOND;
    for (struct object *object = NULL; (object = object_next(object));) {
        struct lock *lock;
        TAILQ_FOREACH(lock, &object->locks, link)
            lock->lost = true;
    }
}

static int describe_rival(struct server_call *sent, const struct lock *rival)
{
    bool named = names_holders && rival->owner >> 32 == sent->client;
    sent->call.lock = (struct lock_request){.owner = named ? (uint32_t)rival->owner : INT32_MAX,
                                            .range = rival->range,
                                            .exclusive = rival->exclusive};
    return EAGAIN;
}

int locks_execute(struct server_call *sent, struct object *object)
{
    end_grace_if_due();
    if (sent->reclaim != (grace_end != 0))
        return EBUSY;
    const struct lock_request *request = &sent->call.lock;
    struct lock lock = {.owner = (uint64_t)sent->client << 32 | request->owner,
                        .range = request->range,
                        .exclusive = request->exclusive,
                        .state = &holder};
    const struct lock *rival = lock_table_conflict(&object->locks, &lock, false);
    if (rival && sent->proc != PROC_UNLOCK)
        return describe_rival(sent, rival);

    struct lock_spares spares = {0};
    lock_spares_get(&spares);
    if (sent->proc == PROC_LOCK)
        lock_table_set(&object->locks, &lock, &spares);
    else if (sent->proc == PROC_UNLOCK)
        lock_table_clear(&object->locks, lock.owner, lock.range, &spares);
    lock_spares_free(&spares);
    totals->reclaims += sent->reclaim;
    return 0;
}

bool server_forfeited_lock(void)
{
    end_grace_if_due();
    return forfeited;
}

bool server_has_locks(void)
{
    end_grace_if_due();
    struct object *object = NULL;
    while ((object = object_next(object)) && TAILQ_EMPTY(&object->locks))
        continue;
    return object != NULL;
}

nanos server_grace_end(void)
{
    return grace_end;
}
