/* ACCESS and an exclusive CREATE, made from the procedures that NFSv2 has. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "nfs/stateless/sequence.h"

static bool in_group(const struct cred *cred, uint32_t gid)
{
    for (uint32_t i = 0; i < cred->group_count; i++)
        if (cred->groups[i] == gid)
            return true;
    return cred->gid == gid;
}

unsigned rights_by_mode(const struct cred *cred, const struct attr *attr)
{
    mode_t bits = attr->mode;
    if (cred->uid == 0)
        bits = S_IROTH | S_IWOTH | (S_ISDIR(bits) || (bits & 0111) ? S_IXOTH : 0);
    else if (cred->uid == attr->uid)
        bits >>= 6;
    else if (in_group(cred, attr->gid))
        bits >>= 3;

    unsigned rights = bits & S_IROTH ? RIGHT_READ : 0;
    if (bits & S_IWOTH)
        rights |= RIGHT_MODIFY | RIGHT_EXTEND | (S_ISDIR(attr->mode) ? RIGHT_DELETE : 0U);
    if (bits & S_IXOTH)
        rights |= S_ISDIR(attr->mode) ? RIGHT_LOOKUP : RIGHT_EXECUTE;
    return rights;
}

static void got_mode(struct job *job, int error)
{
    struct call *call = job->call;
    call->object = job->extra.object;
    if (!error)
        call->rights = rights_by_mode(call->cred, &call->object.after);
    job_finish(job, error);
}

void missing2_access(struct job *job)
{
    job_prepare(job, PROC_GETATTR, job->call->handle, NULL);
    job_send_extra(job, got_mode);
}

/*
 * NFSv2's CREATE takes over a file that exists, but its LINK does not. So the file is created under
 * a name of its own and linked into place, and of two that race only one can win.
 */

static void looked_before_creating(struct job *job, int error)
{
    if (error == ENOENT)
        job_send_own(job, complete_results);
    else
        job_finish(job, error ? error : EEXIST);
}

static void temporary_removed(struct job *job, int error)
{
    (void)error; /* The outcome is settled, and at worst a name is left over. */
    job->call->other.has_after = false;
    if (job->error == EOPNOTSUPP || job->error == EPERM) {
        /* Without hard links on the server, looking first is all that can be done. */
        job_prepare(job, PROC_LOOKUP, job->call->handle, job->call->name);
        job_send_extra(job, looked_before_creating);
    } else {
        complete_results(job, job->error);
    }
}

static void remove_temporary(struct job *job, int outcome)
{
    job->error = outcome;
    job_prepare(job, PROC_REMOVE, job->call->handle, job->temporary);
    job_send_extra(job, temporary_removed);
}

static void found_winner(struct job *job, int error)
{
    bool ours = !error && handle_equal(&job->extra.found, &job->call->found);
    remove_temporary(job, ours ? 0 : EEXIST);
}

static void linked(struct job *job, int error)
{
    if (error == EEXIST && job->request.replayed) {
        job_prepare(job, PROC_LOOKUP, job->call->handle, job->call->name);
        job_send_extra(job, found_winner);
    } else {
        remove_temporary(job, error);
    }
}

static void temporary_created(struct job *job, int error)
{
    if (error) {
        job_finish(job, error);
        return;
    }
    complete_adopt(job);
    struct call *link = job_prepare(job, PROC_LINK, &job->call->found, NULL);
    link->to_dir = job->call->handle;
    link->to_name = job->call->name;
    job_send_extra(job, linked);
}

static void temporary_tried(struct job *job, int error)
{
    if (error == EEXIST && job->request.replayed) {
        job_prepare(job, PROC_LOOKUP, job->call->handle, job->temporary);
        job_send_extra(job, temporary_created);
    } else {
        temporary_created(job, error);
    }
}

void missing2_exclusive_create(struct job *job)
{
    snprintf(job->temporary, sizeof job->temporary, ".nfsnew%016" PRIx64,
             job->client->next_verifier++);
    job_prepare(job, PROC_CREATE, job->call->handle, job->temporary)->set = job->call->set;
    job_send_extra(job, temporary_tried);
}
