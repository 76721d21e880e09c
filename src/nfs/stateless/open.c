/*
 * Opening, where the server knows nothing of it: ACCESS checks the rights. A CREATE is always
 * GUARDED, as only so does the server tell whose file it is.
 */
#include <stdlib.h>

#include "base/hash.h"
#include "nfs/stateless/sequence.h"

struct open_key {
    struct cred cred;
    struct handle handle;
};

struct stateless_open {
    struct open_state state;
    struct client *client;
    UT_hash_handle hh;
    struct open_key key;
};

static void close_state(struct open_state *state)
{
    struct stateless_open *open = CONTAINER_OF(state, struct stateless_open, state);
    HASH_DEL(open->client->opens, open);
    free(open);
}

/* 0 or ENOMEM. */
static int give_state(struct client *client, struct call *call, const struct handle *handle)
{
    const struct cred *cred = call->cred;
    struct open_key key = {.cred = {cred->uid, cred->gid, cred->group_count, {0}}};
    memcpy(key.cred.groups, cred->groups, cred->group_count * sizeof cred->groups[0]);
    handle_copy(&key.handle, handle);
    unsigned key_size = (unsigned)(offsetof(struct open_key, handle) + handle_size(handle));

    struct stateless_open *open;
    HASH_FIND(hh, client->opens, &key, key_size, open);
    if (!open) {
        if (!(open = malloc(sizeof *open)))
            return ENOMEM;
        *open = (struct stateless_open){
            .state = {.cred = *cred, .close = close_state}, .client = client, .key = key};
        HASH_ADD(hh, client->opens, key, key_size, open);
        if (!open->hh.tbl) {
            free(open);
            return ENOMEM;
        }
    }
    call->state = open_state_hold(&open->state);
    return 0;
}

static int give_state_if_allowed(struct job *job, const struct handle *handle)
{
    struct call *call = job->call;
    return call->open.rights & ~call->rights ? EACCES : give_state(job->client, call, handle);
}

static void checked(struct job *job, int error)
{
    job_finish(job, error ? error : give_state_if_allowed(job, job->call->handle));
}

static void existing_checked(struct job *job, int error)
{
    struct call *call = job->call;
    if (error == ESTALE) {
        open_start(job); /* It has been removed again. */
        return;
    }
    call->rights = job->extra.rights;
    if (job->extra.object.has_after)
        call->other.after = job->extra.object.after;
    job_finish(job, error ? error : give_state_if_allowed(job, &call->found));
}

static void check_existing(struct job *job, int error)
{
    struct call *call = job->call;
    if (error || !S_ISREG(call->other.after.mode)) {
        job_finish(job, error);
    } else if (job->client->version == 2) {
        call->rights = rights_by_mode(call->cred, &call->other.after);
        job_finish(job, give_state_if_allowed(job, &call->found));
    } else {
        job_prepare(job, PROC_ACCESS, &call->found, NULL);
        job_send_extra(job, existing_checked);
    }
}

static void existing_found(struct job *job, int error)
{
    if (error == ENOENT) {
        open_start(job);
        return;
    }
    complete_adopt(job);
    job->last = check_existing;
    complete_results(job, error);
}

static void ownership_tested(struct job *job, int error)
{
    job->call->open.created = !error;
    if (error)
        check_existing(job, error == EPERM || error == EACCES ? 0 : error);
    else
        job_finish(job, give_state(job->client, job->call, &job->call->found));
}

static void created(struct job *job, int error)
{
    struct call *call = job->call;
    if (error == EEXIST && !call->open.exclusive) {
        job_prepare(job, PROC_LOOKUP, call->handle, call->name);
        job_send_extra(job, existing_found);
        return;
    }
    /* NFSv2 gives a file that exists as if it were new, and a resent CREATE may have found one. */
    const struct attr *attr = &call->other.after;
    bool certain = call->open.exclusive || (job->client->version == 3 && !job->error);
    if (error || !S_ISREG(attr->mode) || (!certain && attr->size > 0)) {
        check_existing(job, error);
    } else if (certain || attr->uid == call->cred->uid) {
        ownership_tested(job, 0);
    } else {
        /* The server may have squashed us. Only its owner may set a file's mode. */
        job_prepare(job, PROC_SETATTR, &call->found, NULL)->set =
            (struct new_attr){.fields = SET_MODE, .mode = attr->mode};
        job_send_extra(job, ownership_tested);
    }
}

void open_start(struct job *job)
{
    struct call *call = job->call;
    struct client *client = job->client;
    if (call->op == OP_OPEN && call->open.trusted) {
        free(job);
        client_finish_unsent(client, call,
                             client->channel.aborted ? 0 : give_state(client, call, call->handle));
        return;
    }
    job->error = 0;
    job->last = call->op == OP_OPEN ? checked : created;
    job_start(job);
}
