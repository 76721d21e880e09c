/* The lock service. After a crash its locks are marked lost, until reclaimed or forfeited. */
#include "server.h"

static struct open_state holder = {.references = 1};
static nanos grace_end;
static bool forfeited;
static bool state_ended[CLIENTS];
static bool names_holders;

/* Only the seed's first is kept, as after it nothing is promised of who writes under a lock. */
static struct forfeit {
    uint64_t fileid;
    struct lock lock;
    nanos at;
} first_forfeit;

static void forfeit(struct object *object, struct lock *lock)
{
    if (!forfeited)
        first_forfeit = (struct forfeit){object->attr.fileid, *lock, timers.fake_now};
    forfeited = true;
    lock_table_remove(&object->locks, lock);
}

void locks_check_write(const struct server_call *sent, const struct object *file)
{
    const struct lock *lock = &first_forfeit.lock;
    const struct io *io = &sent->call.io;
    if (forfeited && first_forfeit.fileid == file->attr.fileid && lock->exclusive &&
        lock->owner >> 32 == sent->client && sent->submitted < first_forfeit.at &&
        lock_overlaps(lock, (struct range){io->offset, io->offset + io->length}))
        fail_seed("client %u sends a WRITE that was made under a lock that is lost", sent->client);
}

static void drop_locks(bool only_lost)
{
    for (struct object *object = NULL; (object = object_next(object));) {
        struct lock *lock;
        struct lock *next;
        TAILQ_FOREACH_SAFE(lock, &object->locks, link, next) {
            if (lock->lost)
                forfeit(object, lock);
            else if (!only_lost)
                lock_table_remove(&object->locks, lock);
        }
    }
}

void locks_end_grace(void)
{
    if (grace_end)
        drop_locks(true);
    grace_end = 0;
}

static void end_grace_if_due(void)
{
    if (timers.fake_now >= grace_end)
        locks_end_grace();
}

void locks_forfeit(unsigned client)
{
    state_ended[client] = true;
    for (struct object *object = NULL; (object = object_next(object));) {
        struct lock *lock;
        struct lock *next;
        TAILQ_FOREACH_SAFE(lock, &object->locks, link, next) {
            if (lock->owner >> 32 == client)
                forfeit(object, lock);
        }
    }
}

void locks_pass_on(struct object *object, unsigned client, const struct lock_request *reclaimed)
{
    struct lock *lock;
    TAILQ_FOREACH(lock, &object->locks, link) {
        if (lock->lost && lock->owner >> 32 == client && lock->exclusive == reclaimed->exclusive &&
            lock->range.start == reclaimed->range.start &&
            lock->range.end == reclaimed->range.end) {
            lock_table_remove(&object->locks, lock);
            return;
        }
    }
}

void locks_start(void)
{
    drop_locks(false);
    grace_end = 0;
    forfeited = false;
    memset(state_ended, 0, sizeof state_ended);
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
    struct lock lock = {.owner = lock_owner(sent->client, request->owner),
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

bool server_ended_state(unsigned client)
{
    return state_ended[client];
}

bool server_has_locks(void)
{
    end_grace_if_due();
    struct object *object = NULL;
    while ((object = object_next(object)) && TAILQ_EMPTY(&object->locks))
        continue;
    return object != NULL;
}

bool server_in_grace(void)
{
    end_grace_if_due();
    return grace_end != 0;
}
