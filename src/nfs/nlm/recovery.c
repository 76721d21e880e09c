/*
 * No status monitor tells us of a restart, and a lost connection is only a reason to look. Each
 * lock's range is tested in the name of a stranger:
 *
 *   the answer                     the lock is
 *   a grace period                 reclaimed, and kept if the grace period outlasts the reclaim
 *   one of our owners holds it     kept
 *   it is free, or a rival has it  lost
 *   anything else, such as         kept if the server has run all along, as its write verifier or
 *   another client's shared lock   else a connection that has lasted shows; otherwise lost
 *
 * The test comes first because FreeBSD and illumos grant a late reclaim as a new lock.
 */
#include "nfs/nlm/recovery.h"

#include <errno.h>

#define RETRY_PAUSE (100 * MILLISECOND)

typedef void recovery_step(struct nlm_recovery *recovery, int error);

enum finding { GRACE_PERIOD, PRESENT, GONE, UNCLEAR, SEEMS_FREE };

static struct lock stranger_to(const struct lock *lock)
{
    struct lock stranger = *lock;
    stranger.owner ^= 1;
    stranger.exclusive = true;
    return stranger;
}

struct call *nlm_begin_check(struct nlm_file *file, const struct lock *lock)
{
    struct lock stranger = stranger_to(lock);
    return nlm_file_begin_call(file, OP_TESTLOCK, &stranger);
}

static enum finding judge_check(struct nlm_recovery *recovery, const struct nlm_file *file,
                                const struct lock *lock)
{
    const struct call *call = &file->call.call;
    const struct lock_request *holder = &call->lock;
    if (call->error == EBUSY)
        return GRACE_PERIOD;
    if (!call->error)
        return lock->exclusive ? GONE : SEEMS_FREE;
    if (call->error != EAGAIN)
        return UNCLEAR;
    if (lock_table_holds(&file->granted, holder->owner, WHOLE_FILE)) {
        recovery->names_holders = true;
        return holder->exclusive || !lock->exclusive ? PRESENT : UNCLEAR;
    }
    return recovery->names_holders && (holder->exclusive || lock->exclusive) ? GONE : UNCLEAR;
}

bool nlm_check_failed(struct nlm_recovery *recovery, const struct nlm_file *file,
                      const struct lock *lock)
{
    enum finding finding = judge_check(recovery, file, lock);
    return finding == GONE || (finding == SEEMS_FREE && !recovery->hides_shared);
}

struct nlm_verifier nlm_verifier_of(const struct nlm_call *nlm)
{
    bool known = !nlm->call.error && nlm->service->nfs->version == 3;
    return (struct nlm_verifier){.asked = true, .known = known, .value = nlm->call.io.verifier};
}

static void announce(struct nlm_recovery *recovery, bool began)
{
    if (recovery->announced == began)
        return;
    recovery->announced = began;
    (began ? recovery->events->recovery_began : recovery->events->recovery_ended)(recovery->events);
}

static void finish(struct nlm_recovery *recovery)
{
    recovery->verifier = recovery->present;
    recovery->signs = 0;
    recovery->running = recovery->stalled = recovery->adopting = recovery->restarted = false;
    announce(recovery, false);
    recovery->ended(recovery);
}

static void pause_over(struct timer *timer)
{
    nlm_recovery_run(CONTAINER_OF(timer, struct nlm_recovery, pause));
}

static void run_again_soon(struct nlm_recovery *recovery)
{
    struct timers *timers = recovery->service->timers;
    recovery->pause.fire = pause_over;
    timer_arm(timers, &recovery->pause, timers_now(timers) + RETRY_PAUSE);
}

static void answered(struct call *call)
{
    struct nlm_recovery *recovery = call->context;
    int error = call->error;
    bool cut_short = error == ETIMEDOUT || recovery->start_over;
    if (cut_short && recovery->as_stranger)
        nlm_file_doubt(recovery->file, call);
    nlm_file_end_call(recovery->file);
    if (error == ESHUTDOWN) {
        finish(recovery);
    } else if (error == ETIMEDOUT) {
        recovery->stalled = true;
        announce(recovery, false);
        recovery->timed_out(recovery, call->submitted);
        run_again_soon(recovery);
    } else if (cut_short) {
        nlm_recovery_run(recovery); /* The answers so far may be those of two servers. */
    } else {
        recovery->next(recovery, error);
    }
}

static void send_call(struct nlm_recovery *recovery, struct call *call, recovery_step *next)
{
    bool changes = call->op == OP_LOCK || call->op == OP_UNLOCK;
    recovery->as_stranger = changes && call->lock.owner != recovery->lock->owner;
    recovery->file->relocked |= changes && !recovery->as_stranger;
    recovery->next = next;
    call->done = answered;
    call->context = recovery;
    nlm_service_send(recovery->service, &recovery->file->call);
}

static void ask(struct nlm_recovery *recovery, enum backend_op op, recovery_step *next)
{
    send_call(recovery, nlm_file_begin_call(recovery->file, op, recovery->lock), next);
}

static void ask_as_stranger(struct nlm_recovery *recovery, enum backend_op op, recovery_step *next)
{
    struct lock stranger = stranger_to(recovery->lock);
    send_call(recovery, nlm_file_begin_call(recovery->file, op, &stranger), next);
}

static void check_from(struct nlm_recovery *recovery, struct nlm_file *file, struct lock *lock);

static void keep(struct nlm_recovery *recovery)
{
    check_from(recovery, recovery->file, TAILQ_NEXT(recovery->lock, link));
}

static void lose(struct nlm_recovery *recovery)
{
    struct lock *lock = recovery->lock;
    struct lock *next = TAILQ_NEXT(lock, link);
    struct lock_request lost = {
        .owner = (uint32_t)lock->owner, .range = lock->range, .exclusive = lock->exclusive};
    announce(recovery, true);
    recovery->events->state_lost(recovery->events, lock->state, &lost);
    recovery->file->lost_any = true;
    lock_table_remove(&recovery->file->granted, lock);
    check_from(recovery, recovery->file, next);
}

static void locked(struct nlm_recovery *recovery, int error)
{
    if (error == EBUSY)
        run_again_soon(recovery);
    else if (error)
        lose(recovery);
    else
        keep(recovery);
}

static bool lock_link_lasted(const struct nlm_recovery *recovery)
{
    return !recovery->service->rpc.dialer->datagrams && !(recovery->signs & NLM_LOCK_LINK_LOST);
}

static bool ran_all_along(const struct nlm_recovery *recovery)
{
    const struct nlm_service *service = recovery->service;
    if (recovery->restarted)
        return false;
    if (recovery->verifier.known && recovery->present.known)
        return recovery->verifier.value == recovery->present.value;
    /* On NFSv2, the COMMIT has not tried the connection. */
    bool nfs_link = !service->nfs->rpc.dialer->datagrams && service->nfs->version == 3 &&
                    !(recovery->signs & NLM_NFS_LINK_LOST);
    return lock_link_lasted(recovery) || nfs_link;
}

static void weigh_evidence(struct nlm_recovery *recovery);

static void committed(struct nlm_recovery *recovery, int error)
{
    (void)error;
    recovery->present = nlm_verifier_of(&recovery->file->call);
    weigh_evidence(recovery);
}

/* Locking again changes nothing if the lock is there, and fails if a rival has it. */
static void weigh_evidence(struct nlm_recovery *recovery)
{
    if (!recovery->present.asked)
        ask(recovery, OP_COMMIT, committed);
    else if (ran_all_along(recovery))
        ask(recovery, OP_LOCK, locked);
    else
        lose(recovery);
}

static void stranger_left(struct nlm_recovery *recovery, int error)
{
    (void)error;
    recovery->restarted = true;
    lose(recovery);
}

static void stranger_tried(struct nlm_recovery *recovery, int error)
{
    recovery->hides_shared |= error == EAGAIN;
    if (error)
        weigh_evidence(recovery);
    else
        ask_as_stranger(recovery, OP_UNLOCK, stranger_left);
}

static void reclaim_checked(struct nlm_recovery *recovery, int error)
{
    recovery->in_grace = error == EBUSY;
    recovery->file->relocked = !recovery->in_grace;
    if (recovery->in_grace)
        keep(recovery);
    else
        lose(recovery);
}

static void reclaimed(struct nlm_recovery *recovery, int error)
{
    if (error)
        lose(recovery);
    else
        ask_as_stranger(recovery, OP_TESTLOCK, reclaim_checked);
}

static void checked(struct nlm_recovery *recovery, int error)
{
    struct nlm_file *file = recovery->file;
    enum finding finding = judge_check(recovery, file, recovery->lock);
    recovery->in_grace = error == EBUSY;
    recovery->restarted |= finding == GRACE_PERIOD || finding == GONE;
    if (finding == GRACE_PERIOD) {
        struct call *call = nlm_file_begin_call(file, OP_LOCK, recovery->lock);
        file->call.reclaim = true;
        send_call(recovery, call, reclaimed);
    } else if (finding == GONE) {
        lose(recovery);
    } else if (finding == PRESENT && !file->relocked) {
        keep(recovery);
    } else if (finding == SEEMS_FREE && nlm_file_reserve(file)) {
        /* Linux 6.1's server leaves shared locks out of its answers to TEST, but enforces them. */
        ask_as_stranger(recovery, OP_LOCK, stranger_tried);
    } else {
        weigh_evidence(recovery);
    }
}

/* Moves on to a lock, from the end of one file's to the next file. False after the last. */
static bool seek(struct nlm_recovery *recovery, struct nlm_file *file, struct lock *lock)
{
    while (file && !lock && (file = file->hh.next))
        lock = TAILQ_FIRST(&file->granted);
    recovery->file = file;
    recovery->lock = lock;
    return lock != NULL;
}

static bool seek_first(struct nlm_recovery *recovery)
{
    struct nlm_file *file = *recovery->files;
    return seek(recovery, file, file ? TAILQ_FIRST(&file->granted) : NULL);
}

static void committed_last(struct nlm_recovery *recovery, int error)
{
    (void)error;
    recovery->present = nlm_verifier_of(&recovery->file->call);
    finish(recovery);
}

static void check_from(struct nlm_recovery *recovery, struct nlm_file *file, struct lock *lock)
{
    if (!seek(recovery, file, lock)) {
        /* The next recovery needs the verifier under which these locks were last seen. */
        if (!recovery->present.asked && !recovery->restarted && lock_link_lasted(recovery))
            recovery->present = recovery->verifier;
        if (!recovery->present.asked && seek_first(recovery))
            ask(recovery, OP_COMMIT, committed_last);
        else
            finish(recovery);
    } else if (recovery->adopting) {
        ask(recovery, OP_LOCK, locked);
    } else {
        ask_as_stranger(recovery, OP_TESTLOCK, checked);
    }
}

void nlm_recovery_run(struct nlm_recovery *recovery)
{
    recovery->running = true;
    recovery->start_over = false;
    recovery->present = (struct nlm_verifier){0};
    seek_first(recovery);
    check_from(recovery, recovery->file, recovery->lock);
}

void nlm_recovery_suspect(struct nlm_recovery *recovery, enum nlm_sign sign)
{
    recovery->signs |= sign;
    recovery->start_over = true;
    if (!recovery->stalled)
        announce(recovery, true);
}
