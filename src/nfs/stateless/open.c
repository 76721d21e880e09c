/*
 * Opening, where the server knows nothing of it: ACCESS checks the rights. A CREATE is never
 * UNCHECKED, as only so does the server tell whose file it is.
 */
#include <stdlib.h>

#include "nfs/open_key.h"
#include "nfs/stateless/sequence.h"

/* Others may remove the file each time, but a server that contradicts itself would never stop. */
enum { ATTEMPTS_MAX = 64 };

struct stateless_open {
    struct open_state state;
    struct nfs_client *client;
    UT_hash_handle hh;
    struct open_key key;
};

static void close_state(struct open_state *state)
{
    struct stateless_open *open = CONTAINER_OF(state, struct stateless_open, state);
    HASH_DEL(open->client->opens, open);
    free(open);
}

int open_give_state(struct nfs_client *client, struct call *call, const struct handle *handle)
{
    const struct cred *cred = call->cred;
    struct open_key key;
    unsigned key_size = open_key_make(&key, cred, handle);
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

static int give_state_if_allowed(struct nfs_sequence *sequence, const struct handle *handle)
{
    struct call *call = sequence->call;
    return call->open.rights & ~call->rights ? EACCES
                                             : open_give_state(sequence->client, call, handle);
}

static void checked(struct nfs_sequence *sequence, int error)
{
    sequence_finish(sequence,
                    error ? error : give_state_if_allowed(sequence, sequence->call->handle));
}

static void existing_checked(struct nfs_sequence *sequence, int error)
{
    struct call *call = sequence->call;
    if (error == ESTALE) {
        open_start(sequence); /* It has been removed again. */
        return;
    }
    call->rights = sequence->extra.rights;
    if (sequence->extra.object.has_after)
        call->other.after = sequence->extra.object.after;
    sequence_finish(sequence, error ? error : give_state_if_allowed(sequence, &call->found));
}

static void check_existing(struct nfs_sequence *sequence, int error)
{
    struct call *call = sequence->call;
    if (error || !S_ISREG(call->other.after.mode)) {
        sequence_finish(sequence, error);
    } else if (sequence->client->version == 2) {
        call->rights = rights_by_mode(call->cred, &call->other.after);
        sequence_finish(sequence, give_state_if_allowed(sequence, &call->found));
    } else {
        sequence_prepare(sequence, PROC_ACCESS, &call->found, NULL);
        sequence_send_extra(sequence, existing_checked);
    }
}

static void existing_found(struct nfs_sequence *sequence, int error)
{
    if (error == ENOENT) {
        open_start(sequence);
        return;
    }
    fill_in_adopt(sequence);
    sequence->last = check_existing;
    fill_in_results(sequence, error);
}

static void ownership_tested(struct nfs_sequence *sequence, int error)
{
    sequence->call->open.created = !error;
    if (sequence->sent.rpc.procedure == PROC_SETATTR && sequence->extra.object.has_after)
        sequence->call->other.after = sequence->extra.object.after;
    if (error)
        check_existing(sequence, error == EPERM || error == EACCES ? 0 : error);
    else
        sequence_finish(sequence,
                        open_give_state(sequence->client, sequence->call, &sequence->call->found));
}

static void created(struct nfs_sequence *sequence, int error)
{
    struct call *call = sequence->call;
    if (error == EEXIST && !call->open.exclusive) {
        sequence_prepare(sequence, PROC_LOOKUP, call->handle, call->name);
        sequence_send_extra(sequence, existing_found);
        return;
    }
    /* NFSv2 gives a file that exists as if it were new, and a resent CREATE may have found one. */
    const struct attr *attr = &call->other.after;
    bool certain = call->open.exclusive || (sequence->client->version == 3 && !sequence->error);
    bool looks_new =
        attr->size == 0 && (attr->mode & ACCESSPERMS) == (call->set.mode & ACCESSPERMS);
    if (error || !S_ISREG(attr->mode) || !(certain || looks_new)) {
        check_existing(sequence, error);
    } else if (certain || attr->uid == call->cred->uid) {
        ownership_tested(sequence, 0);
    } else {
        /* The server may have squashed us. Only its owner may set a file's mode. */
        sequence_prepare(sequence, PROC_SETATTR, &call->found, NULL)->set =
            (struct new_attr){.fields = SET_MODE, .mode = attr->mode};
        sequence_send_extra(sequence, ownership_tested);
    }
}

void open_start(struct nfs_sequence *sequence)
{
    struct call *call = sequence->call;
    if (sequence->attempts++ == ATTEMPTS_MAX) {
        sequence_finish(sequence, ESTALE);
        return;
    }
    sequence->error = 0;
    sequence->last = call->op == OP_OPEN ? checked : created;
    dispatch_start(sequence);
}
