#include "nfs/evidence.h"

#include "base/random.h"

/* File times come from a clock that moves in ticks, or in whole seconds (two on FAT). */
#define CLOCK_TICK (20 * MILLISECOND)
#define COARSE_CLOCK_TICK (2 * SECOND)
enum { DRIFT_DIVISOR = 1000 };

static nanos extrapolate(struct clock_sample sample, nanos now)
{
    nanos elapsed = now - sample.local;
    return min_i64(sample.server, INT64_MAX - elapsed) + (elapsed - elapsed / DRIFT_DIVISOR);
}

nanos evidence_server_time(const struct evidence *evidence, nanos now)
{
    if (!evidence->clock.server)
        return 0;
    nanos tick = evidence->clock.server % SECOND ? CLOCK_TICK : COARSE_CLOCK_TICK;
    return extrapolate(evidence->clock, now) - tick;
}

void evidence_observe(struct evidence *evidence, const struct rpc_call *rpc, int outcome, nanos now)
{
    const struct call *call = call_of(rpc);
    if (outcome)
        return;
    bool created = proc_creates(rpc->procedure) && call->other.has_after;
    if (created && rpc->procedure != PROC_CREATE && call->other.after.uid != call->cred->uid) {
        evidence->squash.asked = call->cred->uid;
        evidence->squash.got = call->other.after.uid;
    }
    const struct change_info *report = created ? &call->other : &call->object;
    if (!report->has_after || report->after.ctime < 0)
        return;
    /* Any ctime has passed. That of our own change is recent, so it also corrects a step back. */
    bool fresh = created || rpc->procedure == PROC_WRITE || rpc->procedure == PROC_REMOVE;
    if (fresh || report->after.ctime > extrapolate(evidence->clock, now))
        evidence->clock = (struct clock_sample){report->after.ctime, now};
}

bool may_be_own_doing(enum proc proc, const struct call *call, int error)
{
    switch (proc) {
    case PROC_MKDIR:
    case PROC_SYMLINK:
    case PROC_MKNOD:
    case PROC_LINK:
        return error == EEXIST;
    case PROC_CREATE:
        return error == EEXIST && call->op == OP_CREATE && !call->open.exclusive;
    case PROC_REMOVE:
    case PROC_RMDIR:
    case PROC_RENAME:
        return error == ENOENT;
    default:
        return false;
    }
}

static bool owner_matches(const struct evidence *evidence, uint32_t uid, uint32_t owner)
{
    bool anonymous = owner == NOBODY || owner == (uint32_t)-2;
    return owner == uid || anonymous ||
           (uid == evidence->squash.asked && owner == evidence->squash.got && owner != 0);
}

static mode_t created_type(enum proc proc, const struct call *call)
{
    switch (proc) {
    case PROC_MKDIR:
        return S_IFDIR;
    case PROC_SYMLINK:
        return S_IFLNK;
    case PROC_MKNOD:
        return call->set.mode & S_IFMT;
    default:
        return S_IFREG;
    }
}

bool evidence_of_creation(const struct evidence *evidence, enum proc proc, const struct call *call,
                          const struct attr *found, nanos not_before)
{
    bool device = S_ISCHR(found->mode) || S_ISBLK(found->mode);
    bool young = min_i64(found->atime, min_i64(found->mtime, found->ctime)) >= not_before;
    return (found->mode & S_IFMT) == created_type(proc, call) &&
           owner_matches(evidence, call->cred->uid, found->uid) && young &&
           (!device || found->rdev == call->rdev);
}

bool evidence_of_change(const struct change_info *directory, nanos not_before)
{
    return !directory->has_after || directory->after.ctime >= not_before;
}

bool evidence_of_move(enum proc proc, const struct call *call, const struct handle *found)
{
    const struct handle *expected = proc == PROC_LINK ? call->handle : call->moved;
    return !expected || handle_equal(expected, found);
}

/* Servers keep a verifier as two file times, and some drop the sign bits. Never 0. */
uint64_t first_create_verifier(void)
{
    return (random_u64() & UINT64_C(0x3fffffff3fffffff)) + 1;
}
