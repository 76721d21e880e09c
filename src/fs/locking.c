#include "fs/locking.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "fs/reclaim.h"

static void print_settings(struct tuning_listener *listener, FILE *out)
{
    const struct locking_state *locking = CONTAINER_OF(listener, struct locking_state, listener);
    enum locking asked = locking->fs->options.locking;
    const char *in_force = asked == LOCKING_AUTO && !locking->confirmed ? "auto" : "server";
    fprintf(out, "lock=%s\n", asked == LOCKING_LOCAL || locking->no_service ? "local" : in_force);
}

struct locking_state *locking_create(struct fs *fs)
{
    struct locking_state *locking = malloc(sizeof *locking);
    if (!locking)
        return NULL;
    *locking = (struct locking_state){
        .fs = fs, .listener.print_settings = print_settings, .watcher.in_doubt = locks_in_doubt};
    tuning_listen(fs->tuning, &locking->listener);
    return locking;
}

void locking_destroy(struct locking_state *locking)
{
    tuning_unlisten(locking->fs->tuning, &locking->listener);
    free(locking);
}

/* The backend watches the server from before a lock is asked for until the last is gone. */
static void update_watch(struct fs *fs, struct file_locks *locks)
{
    struct locking_state *locking = fs->locking;
    bool active = locks->busy || !TAILQ_EMPTY(&locks->held);
    locking->active_files = locking->active_files + active - locks->counted;
    locks->counted = active;
    bool wanted = locking->active_files > 0 && !locking->no_service;
    if (wanted != locking->watching)
        fs->backend->watch_locks(fs->backend, wanted ? &locking->watcher : NULL);
    locking->watching = wanted;
}

void locking_take_turn(struct request *request, request_step *next)
{
    struct file_locks *locks = locks_of(request);
    if (locks->busy) {
        waiter_enqueue(&locks->awaiting_turn, request_wait(request, next));
        return;
    }
    locks->busy = true;
    update_watch(request->fs, locks);
    next(request);
}

void locking_end_turn(struct request *request)
{
    struct file_locks *locks = locks_of(request);
    struct waiter *next = TAILQ_FIRST(&locks->awaiting_turn);
    locks->busy = next != NULL;
    if (next)
        waiter_wake(request->fs->timers, next);
    update_watch(request->fs, locks);
}

struct call lock_call(enum backend_op op, const struct lock *lock)
{
    /* The kernel scrambles owners with a key of the mount's, so any 31 bits of them will do. */
    return (struct call){.op = op,
                         .lock = {.owner = (uint32_t)(lock->owner ^ lock->owner >> 32) & INT32_MAX,
                                  .range = lock->range,
                                  .exclusive = lock->exclusive}};
}

int locking_verdict(const struct request *request)
{
    struct locking_state *locking = request->fs->locking;
    locks_of(request)->calling = false;
    waiters_wake(request->fs->timers, &locks_of(request)->awaiting_answer);
    int error = request->call.error;
    locking->confirmed |= !locking->no_service && (!error || error == EAGAIN);
    if (error != EPROTONOSUPPORT)
        return error;
    if (request->fs->options.locking != LOCKING_AUTO || locking->confirmed)
        return ENOLCK;
    if (!locking->no_service)
        log_warning("%s has no lock service, so locks exclude only the processes of this mount; "
                    "start rpc.statd and lockd there, or mount with nolock",
                    request->fs->options.source);
    locking->no_service = true;
    return 0;
}
