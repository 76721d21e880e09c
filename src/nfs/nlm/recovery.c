/*
 * After a lost connection each lock is reclaimed, which a restarted server grants in its grace
 * period. Refused that, it must be shown to be still ours, or it is reported lost.
 */
#include "nfs/nlm/recovery.h"

#include <errno.h>
#include <stdlib.h>

struct nlm_file {
    LIST_ENTRY(nlm_file) link;
    struct handle handle;
    struct lock_table granted;
    bool calling;
};

struct passed_call {
    struct call call;
    struct call *original;
    struct nlm_file *file;
    struct lock_spares spares;
};

static void drop_if_unused(struct nlm_file *file)
{
    if (file->calling || !TAILQ_EMPTY(&file->granted))
        return;
    LIST_REMOVE(file, link);
    free(file);
}

static void watch(struct nlm_recovery *recovery)
{
    bool wanted = !LIST_EMPTY(&recovery->files) && !recovery->no_service;
    locker_watch(recovery->locker, wanted ? &recovery->watcher : NULL);
}

enum asker { OWNER, STRANGER };

static void ask(struct nlm_recovery *recovery, enum backend_op op, struct lock_request request,
                void (*done)(struct call *call))
{
    request.owner ^= (uint32_t)recovery->lock->owner;
    request.range = recovery->lock->range;
    recovery->call = (struct call){.op = op,
                                   .cred = &recovery->lock->state->cred,
                                   .handle = &recovery->file->handle,
                                   .lock = request,
                                   .done = done,
                                   .context = recovery};
    locker_submit(recovery->locker, &recovery->call);
}

static void probe(struct nlm_recovery *recovery, enum backend_op op, enum asker asker,
                  void (*done)(struct call *call))
{
    ask(recovery, op, (struct lock_request){.owner = asker, .exclusive = true}, done);
}

static void reclaim_from(struct nlm_recovery *recovery, struct nlm_file *file, struct lock *lock);

static void conclude(struct nlm_recovery *recovery, bool ours)
{
    struct lock *lock = recovery->lock;
    struct lock *next = TAILQ_NEXT(lock, link);
    /* A refusal by a server that has restarted once more proves nothing. */
    if (!ours && !recovery->doubted_again) {
        struct lock_request lost = {
            .owner = (uint32_t)lock->owner, .range = lock->range, .exclusive = lock->exclusive};
        recovery->events->state_lost(recovery->events, lock->state, &lost);
        lock_table_remove(&recovery->file->granted, lock);
    }
    reclaim_from(recovery, recovery->file, next);
}

static void relocked(struct call *call)
{
    conclude(call->context, !call->error);
}

static void relock_if(struct nlm_recovery *recovery, bool ours)
{
    if (ours)
        ask(recovery, OP_LOCK, (struct lock_request){.exclusive = recovery->lock->exclusive},
            relocked);
    else
        conclude(recovery, false);
}

static void stranger_left(struct call *call)
{
    conclude(call->context, false);
}

static void tried_as_stranger(struct call *call)
{
    struct nlm_recovery *recovery = call->context;
    if (call->error)
        relock_if(recovery, call->error == EAGAIN && recovery->unopposed);
    else
        probe(recovery, OP_UNLOCK, STRANGER, stranger_left);
}

/* A range that stops a stranger and not us is ours. Not all servers name the holder. */
static void tested_as_stranger(struct call *call)
{
    struct nlm_recovery *recovery = call->context;
    bool ours = recovery->unopposed ||
                lock_table_holds(&recovery->file->granted, call->lock.owner, WHOLE_FILE);
    /* Linux 6.1's server leaves shared locks out of its answers to TEST, but does enforce them. */
    if (!call->error && !recovery->lock->exclusive)
        probe(recovery, OP_LOCK, STRANGER, tried_as_stranger);
    else
        relock_if(recovery, call->error == EAGAIN && ours);
}

static void tested_as_owner(struct call *call)
{
    struct nlm_recovery *recovery = call->context;
    recovery->unopposed = !call->error;
    probe(recovery, OP_TESTLOCK, STRANGER, tested_as_stranger);
}

static void reclaimed(struct call *call)
{
    if (call->error)
        probe(call->context, OP_TESTLOCK, OWNER, tested_as_owner);
    else
        conclude(call->context, true);
}

static void reclaim_from(struct nlm_recovery *recovery, struct nlm_file *file, struct lock *lock)
{
    while (!lock && file) {
        struct nlm_file *next = LIST_NEXT(file, link);
        drop_if_unused(file);
        file = next;
        lock = file ? TAILQ_FIRST(&file->granted) : NULL;
    }
    if (!lock && recovery->doubted_again && (file = LIST_FIRST(&recovery->files))) {
        recovery->doubted_again = false;
        lock = TAILQ_FIRST(&file->granted);
    }
    recovery->file = file;
    recovery->lock = lock;
    if (lock) {
        ask(recovery, OP_LOCK, (struct lock_request){.exclusive = lock->exclusive, .reclaim = true},
            reclaimed);
        return;
    }
    recovery->recovering = false;
    watch(recovery);
    recovery->events->recovery_ended(recovery->events);
    struct call *call;
    while ((call = TAILQ_FIRST(&recovery->held_back))) {
        TAILQ_REMOVE(&recovery->held_back, call, link);
        nlm_recovery_submit(recovery, call);
    }
}

/* Calls in flight are answered first, or an UNLOCK could be undone. */
static void reclaim_when_idle(struct nlm_recovery *recovery)
{
    struct nlm_file *file = LIST_FIRST(&recovery->files);
    if (recovery->in_flight)
        return;
    recovery->doubted_again = false;
    reclaim_from(recovery, file, file ? TAILQ_FIRST(&file->granted) : NULL);
}

static void doubt(struct lock_watcher *watcher)
{
    struct nlm_recovery *recovery = CONTAINER_OF(watcher, struct nlm_recovery, watcher);
    recovery->doubted_again = recovery->recovering;
    if (recovery->recovering)
        return;
    recovery->recovering = true;
    recovery->events->recovery_began(recovery->events);
    reclaim_when_idle(recovery);
}

static void answered(struct call *call)
{
    struct nlm_recovery *recovery = call->context;
    struct passed_call *passed = CONTAINER_OF(call, struct passed_call, call);
    struct call *original = passed->original;
    struct lock lock = {.owner = call->lock.owner,
                        .range = call->lock.range,
                        .exclusive = call->lock.exclusive,
                        .state = call->state};
    original->lock = call->lock;
    original->error = call->error == EPROTONOSUPPORT ? ENOLCK : call->error;
    if (call->error == EPROTONOSUPPORT && call->lock.may_stay_local) {
        recovery->no_service = original->lock.local = true;
        original->error = 0;
    }
    if (call->op == OP_LOCK && !original->error)
        lock_table_set(&passed->file->granted, &lock, &passed->spares);
    else if (call->op == OP_UNLOCK && call->error != EBUSY)
        lock_table_clear(&passed->file->granted, lock.owner, lock.range, &passed->spares);
    passed->file->calling = false;
    drop_if_unused(passed->file);
    lock_spares_free(&passed->spares);
    free(passed);
    watch(recovery);
    recovery->in_flight--;
    if (recovery->recovering)
        reclaim_when_idle(recovery);
    original->done(original);
}

static struct nlm_file *obtain_file(struct nlm_recovery *recovery, const struct handle *handle)
{
    struct nlm_file *file;
    LIST_FOREACH(file, &recovery->files, link)
        if (handle_equal(&file->handle, handle))
            return file;
    if (!(file = calloc(1, sizeof *file)))
        return NULL;
    handle_copy(&file->handle, handle);
    TAILQ_INIT(&file->granted);
    LIST_INSERT_HEAD(&recovery->files, file, link);
    return file;
}

void nlm_recovery_submit(struct nlm_recovery *recovery, struct call *call)
{
    if (recovery->recovering) {
        TAILQ_INSERT_TAIL(&recovery->held_back, call, link);
        return;
    }
    struct passed_call *passed = calloc(1, sizeof *passed);
    if (!passed || !lock_spares_get(&passed->spares) ||
        !(passed->file = obtain_file(recovery, call->handle))) {
        if (passed)
            lock_spares_free(&passed->spares);
        free(passed);
        nfs_client_finish_unsent(recovery->locker->client, call, ENOLCK);
        return;
    }
    passed->original = call;
    passed->call = *call;
    passed->call.done = answered;
    passed->call.context = recovery;
    passed->file->calling = true;
    recovery->in_flight++;
    watch(recovery);
    if (recovery->no_service)
        nfs_client_finish_unsent(recovery->locker->client, &passed->call, EPROTONOSUPPORT);
    else
        locker_submit(recovery->locker, &passed->call);
}

void nlm_recovery_init(struct nlm_recovery *recovery, struct locker *locker, struct timers *timers)
{
    *recovery =
        (struct nlm_recovery){.locker = locker, .timers = timers, .watcher.in_doubt = doubt};
    TAILQ_INIT(&recovery->held_back);
}
