/* NFS lets a server leave out handles and attributes that the filesystem cannot do without. */
#include "nfs/stateless/sequence.h"

static void take_attributes(struct change_info *report, const struct change_info *fetched)
{
    report->has_after = fetched->has_after;
    report->after = fetched->after;
}

void complete_adopt(struct job *job)
{
    job->call->found = job->extra.found;
    take_attributes(&job->call->other, &job->extra.other);
}

static void got_object(struct job *job, int error)
{
    take_attributes(&job->call->object, &job->extra.object);
    job_finish(job, error);
}

static void got_other(struct job *job, int error)
{
    take_attributes(&job->call->other, &job->extra.object);
    complete_results(job, error);
}

static void got_handle(struct job *job, int error)
{
    complete_adopt(job);
    complete_results(job, error);
}

/* An exclusive CREATE carries its verifier in place of attributes, and leaves it in the times. */
static void set_created_attributes(struct job *job)
{
    struct new_attr set = job->call->set;
    set.fields |= SET_MODE;
    if (!(set.fields & SET_ATIME))
        set.fields |= SET_ATIME_NOW;
    if (!(set.fields & SET_MTIME))
        set.fields |= SET_MTIME_NOW;
    job->holds_verifier = false;
    job_prepare(job, PROC_SETATTR, &job->call->found, NULL)->set = set;
    job_send_extra(job, got_other);
}

void complete_results(struct job *job, int error)
{
    struct call *call = job->call;
    bool finds = !error && (job->proc == PROC_LOOKUP || proc_creates(job->proc));
    bool describes = !error && (job->proc == PROC_SETATTR || job->proc == PROC_ACCESS);
    if (finds && call->found.length == 0) {
        job_prepare(job, PROC_LOOKUP, call->handle, call->name);
        job_send_extra(job, got_handle);
    } else if (finds && job->holds_verifier) {
        set_created_attributes(job);
    } else if (finds && !call->other.has_after) {
        job_prepare(job, PROC_GETATTR, &call->found, NULL);
        job_send_extra(job, got_other);
    } else if (describes && !call->object.has_after) {
        job_prepare(job, PROC_GETATTR, call->handle, NULL);
        job_send_extra(job, got_object);
    } else {
        job_finish(job, error);
    }
}
