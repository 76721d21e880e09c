/*
 * After a lost connection each lock is reclaimed, which a restarted server grants in its grace
 * period. Refused that, it must be shown to be still ours, or its holder gets EIO. Meanwhile the
 * file's I/O and lock calls wait, so its table stands still.
 */
#include "fs/reclaim.h"

#include <errno.h>

#include "base/log.h"
#include "fs/locking.h"
#include "fs/pages.h"

struct reclaim {
    struct request request;
    struct lock *lock;
    bool unopposed; /* The server knows of no other owner in the lock's range. */
};

static struct reclaim *reclaim_of(struct request *request)
{
    return (struct reclaim *)request;
}

void locks_await_certainty(struct request *request, request_step *next)
{
    struct file_locks *locks = locks_of(request);
    if (locks->in_doubt)
        waiter_enqueue(&locks->awaiting_certainty, request_wait(request, next));
    else
        next(request);
}

bool locks_lost(const struct open_file *open)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, &open->node->usage->locks.held, link)
        if (lock->lost && lock->open == open)
            return true;
    return false;
}

static void lose(struct node *node, struct lock *lock)
{
    if (node->fs->state == FS_SERVING)
        log_error("%s%s: the server may have lost the lock of process %d, which gets EIO until it "
                  "unlocks",
                  node->fs->options.mountpoint, node_path(node).text, lock->pid);
    lock->lost = true;
    if (lock->exclusive)
        file_abandon(node->file, lock->range, EIO); /* It could land on the next holder's data. */
    lock->open->sync_error = EIO;                   /* In case it unlocks before any I/O. */
    pages_outdate(node);                            /* So that reads come here. */
}

static void reclaim_from(struct request *request, struct lock *lock);

static void conclude(struct request *request, bool ours)
{
    struct lock *lock = reclaim_of(request)->lock;
    /* A refusal by a server that has restarted once more proves nothing. */
    if (!ours && !locks_of(request)->doubted_again)
        lose(request->node, lock);
    reclaim_from(request, TAILQ_NEXT(lock, link));
}

static void relocked(struct request *request)
{
    conclude(request, !request->call.error);
}

static bool is_our_owner(const struct file_locks *locks, uint32_t owner)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, &locks->held, link)
        if (!lock->lost && lock_call(OP_LOCK, lock).lock.owner == owner)
            return true;
    return false;
}

enum asker { OWNER, STRANGER };

/* An exclusive request for the lock's range. */
static void probe(struct request *request, enum backend_op op, enum asker asker, request_step *next)
{
    request->call = lock_call(op, reclaim_of(request)->lock);
    request->call.lock.owner ^= asker == STRANGER;
    request->call.lock.exclusive = true;
    request_call(request, request->node, NULL, next);
}

static void relock_if(struct request *request, bool ours)
{
    request->call = lock_call(OP_LOCK, reclaim_of(request)->lock);
    if (ours)
        request_call(request, request->node, NULL, relocked);
    else
        conclude(request, false);
}

static void stranger_left(struct request *request)
{
    conclude(request, false);
}

static void tried_as_stranger(struct request *request)
{
    if (request->call.error)
        relock_if(request, request->call.error == EAGAIN && reclaim_of(request)->unopposed);
    else
        probe(request, OP_UNLOCK, STRANGER, stranger_left);
}

/* A range that stops a stranger and not us is ours. Not all servers name the holder. */
static void tested_as_stranger(struct request *request)
{
    const struct reclaim *reclaim = reclaim_of(request);
    const struct call *call = &request->call;
    /* Linux 6.1's server leaves shared locks out of its answers to TEST, but does enforce them. */
    if (!call->error && !reclaim->lock->exclusive)
        probe(request, OP_LOCK, STRANGER, tried_as_stranger);
    else
        relock_if(request,
                  call->error == EAGAIN &&
                      (reclaim->unopposed || is_our_owner(locks_of(request), call->lock.owner)));
}

static void tested_as_owner(struct request *request)
{
    reclaim_of(request)->unopposed = !request->call.error;
    probe(request, OP_TESTLOCK, STRANGER, tested_as_stranger);
}

static void reclaimed(struct request *request)
{
    if (request->call.error)
        probe(request, OP_TESTLOCK, OWNER, tested_as_owner);
    else
        conclude(request, true);
}

static void reclaim_from(struct request *request, struct lock *lock)
{
    struct file_locks *locks = locks_of(request);
    if (locks->doubted_again)
        lock = TAILQ_FIRST(&locks->held);
    locks->doubted_again = false;
    while (lock && lock->lost)
        lock = TAILQ_NEXT(lock, link);
    if (!lock) {
        locks->in_doubt = false;
        file_resume(request->node->file);
        waiters_wake(request->fs->timers, &locks->awaiting_certainty);
        request_finish(request, 0);
        return;
    }
    reclaim_of(request)->lock = lock;
    request->cred = *lock->open->cred;
    request->call = lock_call(OP_LOCK, lock);
    request->call.lock.reclaim = true;
    request_call(request, request->node, NULL, reclaimed);
}

static void reclaim_all(struct request *request)
{
    reclaim_from(request, TAILQ_FIRST(&locks_of(request)->held));
}

static void doubt(struct open_node *usage)
{
    struct file_locks *locks = &usage->locks;
    locks->doubted_again = locks->in_doubt;
    if (locks->in_doubt)
        return;
    struct request *request =
        request_start_open(NULL, LIST_FIRST(&usage->opens), sizeof(struct reclaim));
    if (!request) {
        struct lock *lock;
        TAILQ_FOREACH(lock, &locks->held, link)
            lose(usage->node, lock);
        return;
    }
    locks->in_doubt = true;
    file_pause(usage->node->file);
    /* A lock call in flight is answered first, or an UNLOCK could be undone. */
    if (locks->calling)
        waiter_enqueue(&locks->awaiting_answer, request_wait(request, reclaim_all));
    else
        reclaim_all(request);
}

void locks_in_doubt(struct lock_watcher *watcher)
{
    struct fs *fs = CONTAINER_OF(watcher, struct locking_state, watcher)->fs;
    struct open_node *usage;
    LIST_FOREACH(usage, &fs->usages, link)
        if (usage->locks.counted)
            doubt(usage);
}
