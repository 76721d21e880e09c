/* One request's way: its turn, its call, and its pauses while it is refused. */
#include <errno.h>

#include "base/log.h"
#include "lock/queue.h"

#define FIRST_PAUSE MILLISECOND
#define LONGEST_PAUSE (250 * MILLISECOND)

enum { DEADLOCK_STEPS = 10 }; /* As far as Linux looks. */

static struct lock_queue *queue_of(const struct lock_change *change)
{
    return change->file->queue;
}

static bool stays_local(const struct lock_change *change)
{
    return queue_of(change)->in_force == LOCKING_LOCAL;
}

static bool releases(const struct lock_change *change)
{
    return change->action >= LOCK_RELEASE || change->yielding;
}

/* A lock must go though its holder is killed. */
static bool unwanted(struct lock_change *change)
{
    return !releases(change) && queue_of(change)->hooks->abandoned(change);
}

static bool owner_holds(const struct lock_change *change)
{
    return lock_table_holds(&change->file->held, change->lock.owner, change->lock.range);
}

static const struct lock *local_holder(const struct lock_change *change)
{
    return lock_table_conflict(&change->file->held, &change->lock, stays_local(change));
}

void lock_change_continue(struct lock_change *change)
{
    change->next(change);
}

static void wait_over(struct waiter *waiter)
{
    lock_change_continue(CONTAINER_OF(waiter, struct lock_change, waiter));
}

static void attempt(struct lock_change *change);

static void take_turn(struct lock_change *change)
{
    change->next = attempt;
    if (change->file->busy) {
        waiter_enqueue(&change->file->awaiting_turn, &change->waiter);
    } else {
        change->file->busy = true;
        attempt(change);
    }
}

static void end_turn(struct file_locks *file)
{
    struct waiter *next = TAILQ_FIRST(&file->awaiting_turn);
    file->busy = next != NULL;
    if (next)
        waiter_wake(file->queue->timers, next);
}

static void finish(struct lock_change *change, int error)
{
    if (change->listed)
        LIST_REMOVE(change, link);
    lock_spares_free(&change->spares);
    queue_of(change)->hooks->done(change, error);
}

static void end_turn_and_finish(struct lock_change *change, int error)
{
    end_turn(change->file);
    finish(change, error);
}

static void try_again(struct lock_change *change)
{
    change->pausing = false;
    if (change->action < LOCK_RELEASE && (change->interrupted || unwanted(change)))
        finish(change, EINTR);
    else
        take_turn(change);
}

void lock_change_interrupt(struct lock_change *change)
{
    change->interrupted = change->action < LOCK_RELEASE;
    if (change->pausing)
        waiter_wake(queue_of(change)->timers, &change->waiter);
}

/* Chance keeps two clients that poll out of step. A local unlock cuts the pause short. */
static void pause_and_retry(struct lock_change *change)
{
    struct timers *timers = queue_of(change)->timers;
    nanos now = timers_now(timers);
    change->pause = min_i64(max_i64(2 * change->pause, FIRST_PAUSE), LONGEST_PAUSE);
    nanos pause = change->interrupted ? 0 : change->pause / 2 + now % (change->pause / 2);
    change->pausing = true;
    change->next = try_again;
    waiter_enqueue(&change->file->awaiting_retry, &change->waiter);
    waiter_wake_at(timers, &change->waiter, now + pause);
    end_turn(change->file);
}

/* Follows who waits for whom among this mount's processes. Other clients' waits cannot be seen. */
static bool would_deadlock(const struct lock_change *change)
{
    const struct lock_change *waiter = change;
    for (int steps = 0; waiter && steps < DEADLOCK_STEPS; steps++) {
        const struct lock *holder = local_holder(waiter);
        if (!holder || holder->owner == change->lock.owner)
            return holder != NULL;
        LIST_FOREACH(waiter, &queue_of(change)->blocked, link)
            if (waiter->lock.owner == holder->owner)
                break;
    }
    return false;
}

static void block(struct lock_change *change)
{
    if (change->lock.is_flock && owner_holds(change)) {
        change->yielding = true; /* Or two holders who both convert would wait for ever. */
        attempt(change);
    } else if (!change->lock.is_flock && would_deadlock(change)) {
        end_turn_and_finish(change, EDEADLK);
    } else {
        if (!change->lock.is_flock && !change->listed)
            LIST_INSERT_HEAD(&queue_of(change)->blocked, change, link);
        change->listed = !change->lock.is_flock;
        pause_and_retry(change);
    }
}

static void refused(struct lock_change *change, int error)
{
    if (error == EBUSY)
        pause_and_retry(change); /* The server's grace period, which all wait out. */
    else if (error == EAGAIN && change->blocking)
        block(change);
    else
        end_turn_and_finish(change, error);
}

static void succeed(struct lock_change *change)
{
    end_turn_and_finish(change, 0);
}

static void granted(struct lock_change *change)
{
    struct file_locks *file = change->file;
    /* Its open file may outlive the caller. A lock that was held before is not this call's. */
    bool undo = unwanted(change) && !owner_holds(change);
    lock_table_set(&file->held, &change->lock, &change->spares);
    waiters_wake(file->queue->timers, &file->awaiting_retry); /* It may be a downgrade. */
    if (change->lock.lost)
        file->queue->hooks->lost(file, &change->lock);
    change->next = succeed;
    if (undo) {
        change->action = LOCK_RELEASE;
        attempt(change);
    } else if (stays_local(change)) {
        succeed(change);
    } else {
        file->queue->hooks->refresh(change);
    }
}

static void released(struct lock_change *change, int error)
{
    struct file_locks *file = change->file;
    bool yielded = change->yielding;
    change->yielding = false;
    if (error == EBUSY) {
        pause_and_retry(change);
        return;
    }
    lock_table_clear(&file->held, change->lock.owner, change->lock.range, &change->spares);
    waiters_wake(file->queue->timers, &file->awaiting_retry);
    if (change->action == LOCK_RELEASE_OPEN || (yielded && !error))
        attempt(change);
    else
        end_turn_and_finish(change, error == ESTALE ? 0 : error);
}

static void note_service(struct lock_queue *queue, const struct call *call)
{
    if (queue->in_force == LOCKING_SERVER || (call->error && call->error != EAGAIN))
        return;
    if (call->lock.local && queue->in_force == LOCKING_AUTO)
        log_warning("%s has no lock service, so locks exclude only the processes of this mount; "
                    "start rpc.statd and lockd there, or mount with nolock",
                    queue->source);
    queue->in_force = call->lock.local ? LOCKING_LOCAL : LOCKING_SERVER;
}

static void answered(struct call *call)
{
    struct lock_change *change = call->context;
    change->file->calling = NULL;
    note_service(queue_of(change), call);
    if (call->op == OP_TESTLOCK && call->error == EAGAIN)
        change->lock = (struct lock){.range = call->lock.range, .exclusive = call->lock.exclusive};
    if (call->op == OP_UNLOCK)
        released(change, call->error);
    else if (call->error)
        refused(change, call->error);
    else if (call->op == OP_LOCK)
        granted(change);
    else
        succeed(change);
}

static void ask_backend(struct lock_change *change)
{
    struct lock_queue *queue = queue_of(change);
    struct lock *lock = &change->lock;
    if (change->file->paused) {
        change->next = ask_backend;
        waiter_enqueue(&change->file->awaiting_recovery, &change->waiter);
        return;
    }
    if (unwanted(change)) {
        end_turn_and_finish(change, EINTR);
        return;
    }
    enum backend_op op = change->action == LOCK_TEST ? OP_TESTLOCK : OP_LOCK;
    change->call = (struct call){
        .op = releases(change) ? OP_UNLOCK : op,
        .cred = &lock->state->cred,
        .handle = change->file->handle,
        .state = lock->state,
        .lock = {.owner = lock_backend_owner(lock),
                 .range = lock->range,
                 .exclusive = lock->exclusive,
                 .may_stay_local = queue->in_force != LOCKING_SERVER},
        .done = answered,
        .context = change,
        .submitted = timers_now(queue->timers),
    };
    lock->lost = false;
    change->file->calling = change;
    queue->backend->submit(queue->backend, &change->call);
}

static void attempt(struct lock_change *change)
{
    if (change->action == LOCK_RELEASE_OPEN) {
        const struct lock *left = lock_table_taken_through(&change->file->held, change->lock.open);
        change->lock.owner = left ? left->owner : 0;
    }
    const struct lock *holder = releases(change) ? NULL : local_holder(change);
    if (holder && change->action == LOCK_TEST)
        change->lock = *holder;
    change->next = ask_backend;
    if (holder)
        refused(change, EAGAIN);
    else if (releases(change) && !owner_holds(change))
        succeed(change);
    else if (change->action == LOCK_TEST || !owner_holds(change) || stays_local(change))
        ask_backend(change);
    else
        queue_of(change)->hooks->write_back(change);
}

void lock_change_start(struct lock_change *change, struct file_locks *file)
{
    change->file = file;
    change->waiter.done = wait_over;
    /* Only a part of a file can split a lock, so closing one needs no memory here. */
    bool whole = releases(change) && range_length(change->lock.range) == UINT64_MAX;
    if (whole || lock_spares_get(&change->spares))
        take_turn(change);
    else
        finish(change, ENOLCK);
}
