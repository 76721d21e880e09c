/*
 * An owner's changes to one file go one at a time. A soft timeout answers the caller, but the job
 * keeps its slot and goes on: an UNLOCK until it is done, and a LOCK until it can be undone.
 */
#include "nfs/v4/lock.h"

#include <stdlib.h>

#include "nfs/v4/client.h"
#include "nfs/v4/open.h"

struct lock_job {
    struct request4 request; /* Its `call` is null once the caller has been answered. */
    TAILQ_ENTRY(lock_job) link;
    struct locker4 *locker;
    bool takes;
    struct lock lock; /* Its state is held. */
    struct lock_spares spares;
};

struct retirement {
    struct request4 request;
    uint64_t epoch;
};

static struct locker4 *find(const struct client4 *client, const struct call *call,
                            struct locker_key *key, unsigned *key_size)
{
    memset(key, 0, sizeof *key);
    key->owner = call->lock.owner;
    handle_copy(&key->handle, call->handle);
    *key_size = (unsigned)(offsetof(struct locker_key, handle) + handle_size(call->handle));
    struct locker4 *locker;
    HASH_FIND(hh, client->lockers, key, *key_size, locker);
    return locker;
}

/* Null if memory ran out. */
static struct locker4 *obtain(struct client4 *client, const struct call *call)
{
    struct locker_key key;
    unsigned key_size;
    struct locker4 *locker = find(client, call, &key, &key_size);
    if (locker || !(locker = malloc(sizeof *locker)))
        return locker;
    *locker = (struct locker4){.number = ++client->last_owner, .key = key};
    TAILQ_INIT(&locker->granted);
    TAILQ_INIT(&locker->jobs);
    HASH_ADD(hh, client->lockers, key, key_size, locker);
    if (!locker->hh.tbl) {
        free(locker);
        return NULL;
    }
    locker->open = open4_of(open_state_hold(call->state));
    LIST_INSERT_HEAD(&locker->open->lockers, locker, link);
    return locker;
}

static int build_retirement(struct request4 *request)
{
    if (((struct retirement *)request)->epoch != request->epoch)
        return RPC_WITHDRAWN;
    add_step(request, &op4_free_stateid, &request->stateid);
    return 0;
}

void locker_tidy(struct locker4 *locker)
{
    if (!TAILQ_EMPTY(&locker->granted) || !TAILQ_EMPTY(&locker->jobs) || locker->in_recovery)
        return;
    struct client4 *client = locker->open->client;
    struct retirement *retirement = stateid_anonymous(&locker->stateid)
                                        ? NULL
                                        : request_create(client, NULL, sizeof *retirement);
    HASH_DEL(client->lockers, locker);
    LIST_REMOVE(locker, link);
    if (retirement) {
        struct request4 *request = &retirement->request;
        retirement->epoch = client->epoch;
        request->open = locker->open; /* So that the CLOSE comes after. */
        request->stateid = locker->stateid;
        request->persistent = request->chore = true;
        request_send(request, request_prepare(request, OP_UNLOCK, NULL), PROC_CLOSE,
                     build_retirement, request_finish);
    } else {
        open_state_release(&locker->open->state);
    }
    free(locker);
}

static void fail_io_under(const struct locker4 *locker, const struct lock *lock)
{
    struct request4 *request;
    TAILQ_FOREACH(request, &locker->open->client->requests, link)
        if (request->call && lock_overlaps(lock, request->touched) &&
            handle_equal(request->call->handle, &locker->key.handle) &&
            (request->call->state == lock->state || (request->modifies && lock->exclusive)))
            request->lock_lost = true;
}

/* Waiting I/O is held here and not above, so the recovery that the events speak of takes no time.
 */
static void report_loss(const struct locker4 *locker, const struct lock *lock)
{
    struct backend_events *events = locker->open->client->events;
    fail_io_under(locker, lock);
    if (!events)
        return;
    events->recovery_began(events);
    events->state_lost(events, lock->state,
                       &(struct lock_request){.owner = locker->key.owner,
                                              .range = lock->range,
                                              .exclusive = lock->exclusive});
    events->recovery_ended(events);
}

void locker_lose(struct locker4 *locker, struct lock *lock)
{
    report_loss(locker, lock);
    lock_table_remove(&locker->granted, lock);
}

void locker_add_lock(struct request4 *request, const struct locker4 *locker, bool reclaim)
{
    bool first = stateid_anonymous(&locker->stateid);
    request->locking = (struct lock_arguments){
        .owner = {request->client->id, locker->number},
        .first = first,
        .reclaim = reclaim,
        .stateid = first ? locker->open->stateid : locker->stateid,
    };
    add_step(request, &op4_putfh, &locker->key.handle);
    add_step(request, &op4_lock, &request->locking);
}

static int caller_error(const struct client4 *client, int outcome)
{
    switch (outcome) {
    case RPC_WITHDRAWN:
        return 0;
    case EOPNOTSUPP:
    case EINVAL:
    case ENOMEM:
    case EREMOTEIO:
        return ENOLCK;
    default:
        return nfs_errno(outcome, client->timeout_error);
    }
}

/* At once, so that no loss of the lock can be reported before its grant. */
static void answer_caller(struct lock_job *job, int outcome)
{
    struct call *call = job->request.call;
    job->request.call = NULL;
    if (call) {
        call->error = caller_error(job->request.client, outcome);
        call->done(call);
    }
}

static void start(struct lock_job *job);

static void end(struct lock_job *job, int outcome)
{
    struct locker4 *locker = job->locker;
    answer_caller(job, outcome);
    TAILQ_REMOVE(&locker->jobs, job, link);
    lock_spares_free(&job->spares);
    open_state_release(job->lock.state);
    request_free(&job->request);
    if (TAILQ_EMPTY(&locker->jobs))
        locker_tidy(locker);
    else
        start(TAILQ_FIRST(&locker->jobs));
}

static void timed_out(struct request4 *request, int outcome)
{
    struct lock_job *job;
    TAILQ_FOREACH(job, &((struct lock_job *)request)->locker->jobs, link) {
        struct call *call = job->request.call;
        if (call && call->submitted <= request->compound.nfs.rpc.submitted) {
            job->request.call = NULL;
            finish_unsent(request->client, call, caller_error(request->client, outcome));
        }
    }
}

static int build_change(struct request4 *request)
{
    const struct locker4 *locker = ((struct lock_job *)request)->locker;
    bool first = stateid_anonymous(&locker->stateid);
    request_rely_on_state(request);
    if (request->extra.op == OP_UNLOCK) {
        request->locking.stateid = locker->stateid;
        add_step(request, &op4_putfh, &locker->key.handle);
        add_step(request, &op4_locku, &request->locking);
        return first ? RPC_WITHDRAWN : 0;
    }
    if (locker->open->lost_access)
        return EBUSY;
    locker_add_lock(request, locker, false);
    return first && !locker->open->access ? ENOLCK : 0;
}

static int build_wanted_change(struct request4 *request)
{
    return request->call || !((struct lock_job *)request)->takes ? build_change(request)
                                                                 : RPC_WITHDRAWN;
}

static void send_change(struct lock_job *job, bool takes, const struct lock *lock,
                        request_builder *build, request_step *then)
{
    struct request4 *request = &job->request;
    struct call *extra = request_prepare(request, takes ? OP_LOCK : OP_UNLOCK, NULL);
    extra->cred = &job->locker->open->state.cred;
    extra->modelled = request->call && request->call->modelled;
    extra->lock = (struct lock_request){.range = lock->range, .exclusive = lock->exclusive};
    request->persistent = true;
    request_send(request, extra, takes ? PROC_LOCK : PROC_UNLOCK, build, then);
}

static void undo(struct lock_job *job);

static void piece_undone(struct request4 *request, int outcome)
{
    struct lock_job *job = (struct lock_job *)request;
    struct range piece = request->extra.lock.range;
    /* A downgrade that was thought to have failed has let a rival in. */
    struct lock *held;
    TAILQ_FOREACH(held, &job->locker->granted, link)
        if (outcome && outcome != ESHUTDOWN && held->exclusive && lock_overlaps(held, piece))
            report_loss(job->locker, held);
    job->lock.range.start = outcome == ESHUTDOWN ? job->lock.range.end : piece.end;
    undo(job);
}

static int build_undoing(struct request4 *request)
{
    const struct locker4 *locker = ((struct lock_job *)request)->locker;
    return stateid_anonymous(&locker->stateid) ? RPC_WITHDRAWN : build_change(request);
}

/* Brings the job's range back to what the table says, piece by piece. */
static void undo(struct lock_job *job)
{
    struct lock piece = job->lock;
    if (range_empty(piece.range)) {
        end(job, 0);
        return;
    }
    const struct lock *held = lock_table_first_piece(&job->locker->granted, &piece);
    job->request.busy_in_grace = false;
    send_change(job, held != NULL, &piece, build_undoing, piece_undone);
}

static void locked(struct request4 *request, int outcome)
{
    struct lock_job *job = (struct lock_job *)request;
    if (!outcome)
        job->locker->stateid = request->locking.granted;
    bool may_hold = !outcome || outcome == RPC_MALFORMED || request->in_doubt;
    if (!outcome && request->call) {
        lock_table_set(&job->locker->granted, &job->lock, &job->spares);
        end(job, 0);
    } else if (may_hold && outcome != ESHUTDOWN) {
        answer_caller(job, outcome);
        undo(job);
    } else {
        end(job, outcome);
    }
}

static void unlocked(struct request4 *request, int outcome)
{
    struct lock_job *job = (struct lock_job *)request;
    if (outcome == EBUSY && !request->call) {
        request->busy_in_grace = false;
        start(job);
        return;
    }
    if (outcome != EBUSY)
        lock_table_clear(&job->locker->granted, job->lock.owner, job->lock.range, &job->spares);
    end(job, outcome);
}

/* Without the wider access, the server has the last word on the LOCK. */
static void opened(struct request4 *request, int outcome)
{
    struct lock_job *job = (struct lock_job *)request;
    open4_granted(request);
    if (!outcome || (request->open->access && (outcome == EACCES || outcome == EROFS)))
        send_change(job, true, &job->lock, build_wanted_change, locked);
    else
        end(job, outcome);
}

static void start(struct lock_job *job)
{
    const struct open4 *open = job->locker->open;
    unsigned access = job->lock.exclusive ? SHARE_WRITE : SHARE_READ;
    if (job->takes && job->request.call && !((open->access | open->lost_access) & access))
        open4_send(&job->request, access, OPEN_BY_HANDLE, opened);
    else
        send_change(job, job->takes, &job->lock, build_wanted_change,
                    job->takes ? locked : unlocked);
}

static int build_test(struct request4 *request)
{
    struct locker_key key;
    unsigned key_size;
    const struct locker4 *locker = find(request->client, request->call, &key, &key_size);
    request->locking.owner = (struct state_owner){request->client->id, locker ? locker->number : 0};
    add_step(request, &op4_putfh, request->call->handle);
    add_step(request, &op4_lockt, &request->locking);
    return 0;
}

static void tested(struct request4 *request, int outcome)
{
    request_finish(request, caller_error(request->client, outcome));
}

void lock4_submit(struct client4 *client, struct call *call)
{
    struct lock_job *job = request_create(client, call, sizeof *job);
    if (!job)
        return;
    struct request4 *request = &job->request;
    request->busy_in_grace = true;
    if (call->op == OP_TESTLOCK) {
        request_send(request, call, PROC_TESTLOCK, build_test, tested);
        return;
    }
    if (!lock_spares_get(&job->spares) || !(job->locker = obtain(client, call))) {
        lock_spares_free(&job->spares);
        request_free(request);
        finish_unsent(client, call, ENOLCK);
        return;
    }
    job->takes = call->op == OP_LOCK;
    job->lock = (struct lock){.owner = call->lock.owner,
                              .range = call->lock.range,
                              .exclusive = call->lock.exclusive,
                              .state = &request->open->state};
    request->open = open4_of(open_state_hold(&job->locker->open->state));
    request->chore = true;
    request->timed_out = timed_out;
    TAILQ_INSERT_TAIL(&job->locker->jobs, job, link);
    if (job == TAILQ_FIRST(&job->locker->jobs))
        start(job);
}
