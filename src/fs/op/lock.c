/*
 * Taking or releasing a lock goes: write back and commit, ask the server, record it, and, for a
 * lock gained, forget everything cached. A blocking wait polls, and so needs no listener.
 */
#include "fs/op/lock.h"

#include <errno.h>
#include <sys/file.h>

#include "fs/locking.h"
#include "fs/operations.h"
#include "fs/pages.h"
#include "fs/reclaim.h"

#define FIRST_PAUSE MILLISECOND
#define LONGEST_PAUSE (250 * MILLISECOND)

enum { DEADLOCK_STEPS = 10 }; /* As far as Linux looks. */

struct lock_change {
    struct request request;
    struct lock lock;
    bool unlock;
    bool test;
    bool is_flock;
    bool yielding; /* A flock is giving up the lock that it is to convert. */
    bool listed;
    LIST_ENTRY(lock_change) link;
    bool closes_file; /* It unlocks for each owner that has locked through the file. */
    int close_error;  /* What the close that it is part of has to report. */
    bool blocking;
    bool interrupted;
    struct lock_spares spares;
    nanos pause;
};

static struct lock_change *change_of(struct request *request)
{
    return (struct lock_change *)request;
}

static void finish(struct request *request, int error)
{
    struct lock_change *change = change_of(request);
    if (change->listed)
        LIST_REMOVE(change, link);
    lock_spares_free(&change->spares);
    request_finish(request, change->close_error ? change->close_error : error);
}

static void end_turn_and_finish(struct request *request, int error)
{
    locking_end_turn(request);
    finish(request, error);
}

static void attempt(struct request *request);

static void try_again(struct request *request)
{
    struct lock_change *change = change_of(request);
    if (change->interrupted || (!request->req && !change->unlock))
        finish(request, EINTR);
    else
        locking_take_turn(request, attempt);
}

/* libfuse 3.14 calls this holding the request's mutex, so the reply has to come from the loop. */
static void interrupt(fuse_req_t req, void *context)
{
    (void)req;
    struct lock_change *change = context;
    change->interrupted = true;
    if (timer_armed(&change->request.timer))
        timer_defer(change->request.fs->timers, &change->request.timer);
}

/* Chance keeps two clients that poll from falling into step. A local unlock cuts the pause short.
 */
static void pause_and_retry(struct request *request)
{
    struct lock_change *change = change_of(request);
    nanos now = fs_now(request->fs);
    change->pause = min_i64(max_i64(2 * change->pause, FIRST_PAUSE), LONGEST_PAUSE);
    nanos pause = change->interrupted ? 0 : change->pause / 2 + now % (change->pause / 2);
    request_sleep(request, now + pause, try_again);
    waiter_enqueue(&locks_of(request)->blocked, request_wait(request, try_again));
    locking_end_turn(request);
}

/* Follows who waits for whom among this mount's processes. Other clients' waits cannot be seen. */
static bool would_deadlock(const struct lock_change *change)
{
    const struct lock_change *waiter = change;
    for (int steps = 0; waiter && steps < DEADLOCK_STEPS; steps++) {
        const struct lock *holder = lock_table_conflict(locks_of(&waiter->request), &waiter->lock);
        if (!holder || holder->owner == change->lock.owner)
            return holder != NULL;
        LIST_FOREACH(waiter, &change->request.fs->locking->blocked, link)
            if (waiter->lock.owner == holder->owner)
                break;
    }
    return false;
}

static void commit_first(struct request *request);

static void block(struct request *request)
{
    struct lock_change *change = change_of(request);
    if (change->is_flock && lock_table_holds(locks_of(request), change->lock.owner, WHOLE_FILE)) {
        change->yielding = true; /* Or two holders who both convert would wait for ever. */
        commit_first(request);
    } else if (!change->is_flock && would_deadlock(change)) {
        end_turn_and_finish(request, EDEADLK);
    } else {
        if (!change->is_flock && !change->listed)
            LIST_INSERT_HEAD(&request->fs->locking->blocked, change, link);
        change->listed = !change->is_flock;
        pause_and_retry(request);
    }
}

static void refused(struct request *request, int error)
{
    if (error == EBUSY)
        pause_and_retry(request); /* The server's grace period, which all wait out. */
    else if (error == EAGAIN && change_of(request)->blocking)
        block(request);
    else
        end_turn_and_finish(request, error);
}

static void granted(struct request *request)
{
    pages_expire_attrs(request->node);
    end_turn_and_finish(request, 0);
}

/* Times are too coarse to show a same-size overwrite, so nothing cached is trusted. */
static void forget_contents(struct request *request)
{
    struct node *node = request->node;
    node->attrs.expired |= request->call.error != 0;
    file_invalidate(node->file);
    pages_drop(request, WHOLE_FILE, granted);
}

static void revalidate(struct request *request)
{
    request->call = (struct call){.op = OP_GETATTR};
    request_call(request, request->node, NULL, forget_contents);
}

static void lock_answered(struct request *request)
{
    struct lock_change *change = change_of(request);
    int error = locking_verdict(request);
    if (error) {
        refused(request, error);
        return;
    }
    change->lock.apart = change->is_flock && request->fs->locking->no_service;
    lock_table_set(locks_of(request), &change->lock, &change->spares);
    waiters_wake(request->fs->timers, &locks_of(request)->blocked); /* It may be a downgrade. */
    if (request->fs->locking->no_service)
        end_turn_and_finish(request, 0);
    else
        request_flush(request, revalidate);
}

static void unlock_answered(struct request *request)
{
    struct lock_change *change = change_of(request);
    int error = locking_verdict(request);
    bool yielded = change->yielding;
    change->yielding = false;
    if (error == EBUSY && request->fs->state == FS_SERVING) {
        pause_and_retry(request);
        return;
    }
    lock_table_clear(locks_of(request), change->lock.owner, change->lock.range, &change->spares);
    waiters_wake(request->fs->timers, &locks_of(request)->blocked);
    if (change->closes_file || (yielded && !error))
        attempt(request);
    else
        end_turn_and_finish(request, error == ESTALE ? 0 : error);
}

static void answer_test(struct request *request, const struct lock *holder)
{
    struct flock answer = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
    if (holder) {
        answer.l_type = holder->exclusive ? F_WRLCK : F_RDLCK;
        answer.l_start = (off_t)min_u64(holder->range.start, INT64_MAX);
        answer.l_len = holder->range.end > INT64_MAX ? 0 : (off_t)range_length(holder->range);
        answer.l_pid = holder->pid;
    }
    fuse_req_t req = request_take(request);
    if (req)
        fuse_reply_lock(req, &answer);
    end_turn_and_finish(request, 0);
}

static void test_answered(struct request *request)
{
    const struct lock_request *found = &request->call.lock;
    struct lock holder = {.range = found->range, .exclusive = found->exclusive};
    int error = locking_verdict(request);
    if (!error || error == EAGAIN)
        answer_test(request, error ? &holder : NULL);
    else
        refused(request, error);
}

static void send_change(struct request *request)
{
    const struct lock_change *change = change_of(request);
    struct file_locks *locks = locks_of(request);
    if (locks->in_doubt) {
        locks_await_certainty(request, send_change);
        return;
    }
    bool unlocks = change->unlock || change->yielding;
    enum backend_op op = change->test ? OP_TESTLOCK : unlocks ? OP_UNLOCK : OP_LOCK;
    request_step *next = change->test ? test_answered : unlocks ? unlock_answered : lock_answered;
    request->housekeeping = unlocks; /* A lock must go though its holder is killed. */
    request->call = lock_call(op, &change->lock);
    locks->calling = true;
    if (request->fs->locking->no_service)
        next(request);
    else
        request_call(request, request->node, NULL, next);
}

static void commit_first(struct request *request)
{
    request_flush(request, send_change);
}

static void attempt(struct request *request)
{
    struct lock_change *change = change_of(request);
    const struct file_locks *locks = locks_of(request);
    if (change->closes_file) {
        const struct lock *left = lock_table_taken_through(locks, request->open);
        change->lock.owner = left ? left->owner : 0;
    }
    change->lock.apart = change->is_flock && request->fs->locking->no_service;
    const struct lock *local = change->unlock ? NULL : lock_table_conflict(locks, &change->lock);
    bool releases = lock_table_holds(locks, change->lock.owner, change->lock.range);
    if (change->test && local)
        answer_test(request, local);
    else if (local)
        refused(request, EAGAIN);
    else if (change->unlock && !releases)
        end_turn_and_finish(request, 0);
    else if (change->test || !releases || request->fs->locking->no_service)
        send_change(request);
    else if (usage_may_be_dirtied(request->node->usage))
        pages_drop(request, WHOLE_FILE, commit_first); /* Which writes mapped pages back. */
    else
        commit_first(request);
}

static struct lock_change *start(fuse_req_t req, struct open_file *open, uint64_t owner,
                                 struct range range, int type)
{
    struct lock_change *change = request_start_open(req, open, sizeof *change);
    if (!change)
        return NULL;
    change->lock = (struct lock){.owner = owner,
                                 .range = range,
                                 .exclusive = type == F_WRLCK,
                                 .pid = change->request.caller,
                                 .open = open};
    change->unlock = type == F_UNLCK;
    if (lock_spares_get(&change->spares))
        return change;
    finish(&change->request, ENOLCK);
    return NULL;
}

static struct range range_of(const struct flock *lock)
{
    uint64_t start = (uint64_t)lock->l_start;
    return (struct range){start, lock->l_len ? start + (uint64_t)lock->l_len : UINT64_MAX};
}

static void run(struct lock_change *change, bool blocking)
{
    change->blocking = blocking;
    if (!change->unlock)
        fuse_req_interrupt_func(change->request.req, interrupt, change);
    locking_take_turn(&change->request, attempt);
}

void op_getlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, struct flock *lock)
{
    (void)ino;
    struct lock_change *change =
        start(req, open_of(info), info->lock_owner, range_of(lock), lock->l_type);
    if (!change)
        return;
    change->test = true;
    run(change, false);
}

void op_setlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, struct flock *lock,
              int blocking)
{
    (void)ino;
    struct lock_change *change =
        start(req, open_of(info), info->lock_owner, range_of(lock), lock->l_type);
    if (!change)
        return;
    change->lock.pid = lock->l_pid;
    run(change, blocking);
}

void op_flock(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, int operation)
{
    (void)ino;
    int type = operation & LOCK_UN ? F_UNLCK : operation & LOCK_EX ? F_WRLCK : F_RDLCK;
    struct lock_change *change = start(req, open_of(info), info->lock_owner, WHOLE_FILE, type);
    if (!change)
        return;
    change->is_flock = true;
    run(change, !(operation & LOCK_NB));
}

void locks_close_owner(struct request *request, uint64_t owner, int error)
{
    const struct file_locks *locks = locks_of(request);
    if (locks->busy || lock_table_holds(locks, owner, WHOLE_FILE)) {
        struct lock_change *change =
            start(request_take(request), request->open, owner, WHOLE_FILE, F_UNLCK);
        if (change) {
            change->close_error = error;
            run(change, false);
        }
    }
    request_finish(request, error);
}

void locks_close_file(struct open_file *open)
{
    struct file_locks *locks = &open->node->usage->locks;
    if (!locks->busy && !lock_table_taken_through(locks, open))
        return;
    struct lock_change *change = start(NULL, open, 0, WHOLE_FILE, F_UNLCK);
    if (!change) {
        open_hold(open); /* Out of memory: its locks stay, and they refer to it. */
        return;
    }
    change->closes_file = true;
    run(change, false);
}
