/*
 * A call that is executed twice fails on its own first effect, with EEXIST or ENOENT. Such an error
 * is forgiven if the call was resent and the server now looks as that call would have left it.
 * An exclusive CREATE is never forgiven here: the server recognises its verifier.
 */
#include <stdlib.h>
#include <sys/stat.h>

#include "nfs/stateless/sequence.h"

/* File times come from a clock that moves in ticks, or in whole seconds (two on FAT). */
#define CLOCK_TICK (20 * MILLISECOND)
#define COARSE_CLOCK_TICK (2 * SECOND)

enum { DRIFT_DIVISOR = 1000, NOBODY = 65534 };

static nanos extrapolate(struct clock_sample sample, nanos now)
{
    nanos elapsed = now - sample.local;
    return sample.server + elapsed - elapsed / DRIFT_DIVISOR;
}

nanos replay_server_time(const struct client *client, nanos now)
{
    if (!client->clock.server)
        return 0;
    nanos tick = client->clock.server % SECOND ? CLOCK_TICK : COARSE_CLOCK_TICK;
    return extrapolate(client->clock, now) - tick;
}

void replay_observe(struct client *client, const struct request *request, int error, nanos now)
{
    const struct call *call = request->call;
    if (error)
        return;
    bool created = proc_creates(request->proc) && call->other.has_after;
    if (created && request->proc != PROC_CREATE && call->other.after.uid != call->cred->uid) {
        client->squash.asked = call->cred->uid;
        client->squash.got = call->other.after.uid;
    }
    const struct change_info *report = created ? &call->other : &call->object;
    if (!report->has_after)
        return;
    /* Any ctime has passed. That of our own change is recent, so it also corrects a step back. */
    bool fresh = created || request->proc == PROC_WRITE || request->proc == PROC_REMOVE;
    if (fresh || report->after.ctime > extrapolate(client->clock, now))
        client->clock = (struct clock_sample){report->after.ctime, now};
}

bool replay_suspected(const struct job *job, int error)
{
    if (!job->request.replayed)
        return false;
    switch (job->proc) {
    case PROC_MKDIR:
    case PROC_SYMLINK:
    case PROC_MKNOD:
    case PROC_LINK:
        return error == EEXIST;
    case PROC_CREATE:
        return error == EEXIST && job->call->op == OP_CREATE && !job->call->open.exclusive;
    case PROC_REMOVE:
    case PROC_RMDIR:
    case PROC_RENAME:
        return error == ENOENT;
    default:
        return false;
    }
}

static void judge(struct job *job, bool ours)
{
    /* What was said of the state before belongs to the second execution. */
    job->call->object.has_before = false;
    job->call->other.has_before = false;
    complete_results(job, ours ? 0 : job->error);
}

static bool changed_since_sent(const struct job *job, const struct change_info *report)
{
    return !report->has_after || report->after.ctime >= job->not_before;
}

static bool owner_matches(const struct job *job, uint32_t owner)
{
    uint32_t uid = job->call->cred->uid;
    bool anonymous = owner == NOBODY || owner == (uint32_t)-2;
    return owner == uid || anonymous ||
           (uid == job->client->squash.asked && owner == job->client->squash.got && owner != 0);
}

static mode_t created_type(const struct job *job)
{
    switch (job->proc) {
    case PROC_MKDIR:
        return S_IFDIR;
    case PROC_SYMLINK:
        return S_IFLNK;
    case PROC_MKNOD:
        return job->call->set.mode & S_IFMT;
    default:
        return S_IFREG;
    }
}

static void got_link_text(struct job *job, int error)
{
    bool same = !error && strcmp(job->extra.text, job->call->link_text) == 0;
    if (!error)
        free(job->extra.text);
    judge(job, same);
}

static bool looks_ours(const struct job *job, const struct attr *attr)
{
    bool device = S_ISCHR(attr->mode) || S_ISBLK(attr->mode);
    bool young = min_i64(attr->atime, min_i64(attr->mtime, attr->ctime)) >= job->not_before;
    return (attr->mode & S_IFMT) == created_type(job) && owner_matches(job, attr->uid) && young &&
           (!device || attr->rdev == job->call->rdev);
}

static void judge_created(struct job *job, const struct attr *attr)
{
    struct call *call = job->call;
    bool ours = looks_ours(job, attr);
    if (ours && job->proc == PROC_SYMLINK) {
        job_prepare(job, PROC_READLINK, &call->found, NULL);
        job_send_extra(job, got_link_text);
    } else {
        judge(job, ours);
    }
}

static void got_attributes(struct job *job, int error)
{
    job->call->other = job->extra.object;
    if (error)
        judge(job, false);
    else
        judge_created(job, &job->call->other.after);
}

static void found_created(struct job *job, int error)
{
    if (error) {
        judge(job, false);
        return;
    }
    complete_adopt(job);
    if (job->call->other.has_after) {
        judge_created(job, &job->call->other.after);
    } else {
        job_prepare(job, PROC_GETATTR, &job->call->found, NULL);
        job_send_extra(job, got_attributes);
    }
}

static void found_destination(struct job *job, int error)
{
    const struct call *call = job->call;
    const struct handle *expected = job->proc == PROC_LINK ? call->handle : call->moved;
    bool there = !error && (!expected || handle_equal(expected, &job->extra.found));
    judge(job, there && changed_since_sent(job, &job->extra.object));
}

static void got_directory(struct job *job, int error)
{
    judge(job, !error && changed_since_sent(job, &job->extra.object));
}

void replay_examine(struct job *job, int error)
{
    const struct call *call = job->call;
    job->error = error;
    if (job->proc == PROC_LINK || job->proc == PROC_RENAME) {
        job_prepare(job, PROC_LOOKUP, call->to_dir, call->to_name);
        job_send_extra(job, found_destination);
    } else if (proc_creates(job->proc)) {
        job_prepare(job, PROC_LOOKUP, call->handle, call->name);
        job_send_extra(job, found_created);
    } else {
        /* The name is gone. If the directory has not changed since, it never was there. */
        job_prepare(job, PROC_GETATTR, call->handle, NULL);
        job_send_extra(job, got_directory);
    }
}
