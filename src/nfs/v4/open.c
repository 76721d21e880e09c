/*
 * An open is one COMPOUND, which also checks the rights and fetches the attributes. Nobody waits
 * for a CLOSE. A creation is never UNCHECKED, as only so does the server tell whose file it is.
 */
#include "nfs/v4/open.h"

#include <stdlib.h>

#include "base/log.h"
#include "nfs/v4/client.h"
#include "nfs/v4/complete.h"

/* Others may remove the file each time, but a server that contradicts itself would never stop. */
enum { ATTEMPTS_MAX = 64 };

struct closing {
    struct request4 request;
    uint64_t epoch;
    struct open_key key;
};

static int build_close(struct request4 *request)
{
    const struct closing *closing = (struct closing *)request;
    if (closing->epoch != request->epoch)
        return RPC_WITHDRAWN;
    add_step(request, &op4_putfh, &closing->key.handle);
    add_step(request, &op4_close, &request->stateid);
    return 0;
}

static int build_free(struct request4 *request)
{
    add_step(request, &op4_free_stateid, &request->stateid);
    return 0;
}

/* The server keeps a revoked stateid, and flags every reply, until it is freed. */
static void closed(struct request4 *request, int outcome)
{
    uint32_t status = request->compound.status;
    if (outcome == EIO && (status == ERR4_ADMIN_REVOKED || status == ERR4_EXPIRED))
        request_send(request, &request->extra, PROC_CLOSE, build_free, request_finish);
    else
        request_finish(request, outcome);
}

static void close_open(struct open_state *state)
{
    struct open4 *open = open4_of(state);
    struct client4 *client = open->client;
    struct closing *closing = open->access ? request_create(client, NULL, sizeof *closing) : NULL;
    if (closing) {
        struct request4 *request = &closing->request;
        closing->epoch = client->epoch;
        closing->key = open->key;
        request->stateid = open->stateid;
        request->persistent = request->chore = true;
        request_prepare(request, OP_OPEN, NULL)->cred = &closing->key.cred;
        request_send(request, &request->extra, PROC_CLOSE, build_close, closed);
    }
    if (open->hashed)
        HASH_DEL(client->opens, open);
    LIST_REMOVE(open, link);
    free(open);
}

/*
 * With a reference. Null if memory ran out. An owner `number` other than 0 has just made the file,
 * and gets a record to itself should somebody have opened the file even sooner.
 */
static struct open4 *obtain(struct client4 *client, const struct cred *cred,
                            const struct handle *handle, uint64_t number)
{
    struct open_key key;
    unsigned key_size = open_key_make(&key, cred, handle);
    struct open4 *known;
    HASH_FIND(hh, client->opens, &key, key_size, known);
    if (known && !number)
        return open4_of(open_state_hold(&known->state));
    struct open4 *open = malloc(sizeof *open);
    if (!open)
        return NULL;
    *open = (struct open4){.state = {.cred = *cred, .references = 1, .close = close_open},
                           .client = client,
                           .number = number ? number : ++client->last_owner,
                           .key = key};
    LIST_INSERT_HEAD(&client->all_opens, open, link);
    if (!known) {
        HASH_ADD(hh, client->opens, key, key_size, open);
        open->hashed = open->hh.tbl != NULL;
    }
    return open;
}

static void add_open(struct request4 *request)
{
    request->opening.opened = false;
    request->opening.owner.client_id = request->client->id;
    add_step(request, &op4_open, &request->opening);
}

static int build_open(struct request4 *request)
{
    request->opening.owner.number = request->open->number;
    request->delayed = open4_granted;
    add_step(request, &op4_putfh, &request->open->key.handle);
    add_open(request);
    return 0;
}

void open4_send(struct request4 *request, unsigned access, enum open_how how, request_step *then)
{
    request->opening = (struct open_arguments){.access = access, .how = how};
    request_prepare(request, OP_OPEN, NULL)->cred = &request->open->state.cred;
    request_send(request, &request->extra, PROC_OPEN, build_open, then);
}

void open4_granted(struct request4 *request)
{
    struct open4 *open = request->open;
    const struct open_arguments *opening = &request->opening;
    if (!opening->opened || request->epoch != request->client->epoch)
        return;
    /* With a new stateid the server shows that it had forgotten the old. */
    if (open->access && !stateid_equal(&open->stateid, &opening->stateid)) {
        open->access = 0;
        open->superseded = open->stateid;
        recovery_ask(request->client, NEED_TESTS);
    }
    open->stateid = opening->stateid;
    open->access |= opening->access;
}

static int build_reopen(struct request4 *request)
{
    if (request->open->state.references == 1 || !request->open->lost_access)
        return RPC_WITHDRAWN;
    request->opening.access = request->open->lost_access;
    return build_open(request);
}

/* It may fail though the I/O will not: a file's owner may write it whatever its mode has become. */
static void reopened(struct request4 *request, int outcome)
{
    open4_granted(request);
    if (outcome && outcome != RPC_WITHDRAWN)
        log_debug("a file could not be opened again: %s", rpc_status_text(outcome));
    request->open->lost_access = 0;
    request->open->reopening = false;
    rpc_client_wake(&request->client->rpc);
    request_free(request);
}

void open4_reopen(struct open4 *open)
{
    if (open->reopening || !open->lost_access)
        return;
    struct request4 *request = request_create(open->client, NULL, sizeof *request);
    if (!request) {
        open->lost_access = 0;
        return;
    }
    open->reopening = true;
    request->open = open4_of(open_state_hold(&open->state));
    request->persistent = true;
    request_send(request, request_prepare(request, OP_OPEN, NULL), PROC_OPEN, build_reopen,
                 reopened);
}

static unsigned access_for(unsigned rights)
{
    return (rights & (RIGHT_READ | RIGHT_EXECUTE) ? SHARE_READ : 0U) |
           (rights & RIGHT_MODIFY ? SHARE_WRITE : 0U);
}

static int build_checked_open(struct request4 *request)
{
    if (request->opening.access)
        build_open(request);
    else
        add_step(request, &op4_putfh, &request->open->key.handle);
    add_step(request, &op4_access, NULL);
    add_step(request, &op4_describe, &request_subject(request)->object);
    return 0;
}

static void open_existing(struct request4 *request, struct call *subject, request_step *then)
{
    unsigned access = access_for(request->call->open.rights);
    request->opening =
        (struct open_arguments){.access = access & ~request->open->access ? access : 0};
    enum proc proc = request->opening.access ? PROC_OPEN : PROC_ACCESS;
    if (subject == request->call)
        subject->sent_as = proc;
    request_send(request, subject, proc, build_checked_open, then);
}

static void give_state(struct request4 *request, int outcome)
{
    if (!outcome && request->call->op != OP_MKNOD)
        request->call->state = open_state_hold(&request->open->state);
    request_finish(request, outcome);
}

static void opened(struct request4 *request, int outcome)
{
    const struct call *call = request->call;
    open4_granted(request);
    give_state(request, !outcome && call->open.rights & ~call->rights ? EACCES : outcome);
}

void open4_submit(struct client4 *client, struct call *call)
{
    struct open4 *open = obtain(client, call->cred, call->handle, 0);
    if (!open || call->open.trusted) {
        call->state = open ? &open->state : NULL;
        finish_unsent(client, call, open ? 0 : ENOMEM);
        return;
    }
    struct request4 *request = request_create(client, call, sizeof *request);
    if (!request) {
        open_state_release(&open->state);
        return;
    }
    request->open = open;
    open_existing(request, call, opened);
}

static void create(struct request4 *request, enum open_how how);

static void existing_opened(struct request4 *request, int outcome)
{
    struct call *call = request->call;
    call->rights = request->extra.rights;
    if (!outcome)
        call->other = request->extra.object;
    if (outcome != ESTALE) {
        opened(request, outcome);
        return;
    }
    open4_granted(request);
    open_state_release(&request->open->state);
    request->open = NULL;
    create(request, OPEN_GUARDED); /* It has been removed again. */
}

static void existing_found(struct request4 *request, int outcome)
{
    struct call *call = request->call;
    if (outcome == ENOENT) {
        create(request, OPEN_GUARDED);
        return;
    }
    if (!outcome)
        adopt_found(request);
    if (outcome || !S_ISREG(call->other.after.mode))
        request_finish(request, outcome);
    else if (!(request->open = obtain(request->client, call->cred, &call->found, 0)))
        request_finish(request, ENOMEM);
    else
        open_existing(request, request_prepare(request, OP_OPEN, &call->found), existing_opened);
}

static int build_first_attributes(struct request4 *request)
{
    add_step(request, &op4_putfh, request->extra.handle);
    add_step(request, &op4_setattr, &request->setattr);
    add_step(request, &op4_describe, &request->extra.object);
    return 0;
}

static void verifier_replaced(struct request4 *request, int outcome)
{
    if (!outcome)
        request->call->other = request->extra.object;
    give_state(request, outcome);
}

static void created(struct request4 *request, int outcome)
{
    struct call *call = request->call;
    const struct open_arguments *opening = &request->opening;
    if (outcome == EEXIST && call->op == OP_CREATE && !call->open.exclusive) {
        lookup_extra(request, call->handle, call->name, existing_found);
        return;
    }
    if (!outcome && !(request->open = obtain(request->client, call->cred, &call->found,
                                             opening->opened ? opening->owner.number : 0)))
        outcome = ENOMEM;
    if (outcome) {
        request_finish(request, outcome);
        return;
    }
    open4_granted(request);
    /* A file that is only judged to be ours may have been written since. */
    call->open.created = opening->opened || call->other.after.size == 0;
    /* The server keeps the verifier in the times, where it must stay until we have the reply. */
    call->open.unset = opening->how == OPEN_EXCLUSIVE ? SET_ATIME_NOW | SET_MTIME_NOW : 0;
    if (!call->open.unset || call->op == OP_CREATE) {
        give_state(request, 0);
        return;
    }
    request_prepare(request, OP_SETATTR, &call->found)->set =
        (struct new_attr){.fields = call->open.unset};
    request_send(request, &request->extra, PROC_SETATTR, build_first_attributes, verifier_replaced);
}

static int build_create(struct request4 *request)
{
    struct call *call = request->call;
    add_step(request, &op4_putfh, call->handle);
    add_open(request);
    add_optional_step(request, &op4_getfh, &call->found);
    add_optional_step(request, &op4_describe, &call->other);
    add_optional_step(request, &op4_putfh, call->handle);
    add_optional_step(request, &op4_describe, &call->object);
    return 0;
}

static void create_answered(struct request4 *request, int outcome)
{
    uint32_t status = request->compound.status;
    if (request->opening.how == OPEN_EXCLUSIVE && (outcome == EOPNOTSUPP || status == ERR4_INVAL)) {
        create(request, OPEN_GUARDED); /* The server has nowhere to keep a verifier. */
        return;
    }
    if (outcome == EISDIR || status == ERR4_SYMLINK || status == ERR4_WRONG_TYPE)
        outcome = EEXIST;
    if (!outcome)
        note_directory_change(&request->call->object, &request->opening.change);
    request->finally = created;
    request_complete(request, outcome);
}

static void create(struct request4 *request, enum open_how how)
{
    struct client4 *client = request->client;
    if (request->attempts++ == ATTEMPTS_MAX) {
        request_finish(request, ESTALE);
        return;
    }
    unsigned access = access_for(request->call->open.rights);
    request->call->other.has_after = false;
    request->call->found.length = 0;
    request->opening = (struct open_arguments){.owner.number = ++client->last_owner,
                                               .access = access ? access : SHARE_READ,
                                               .how = how,
                                               .verifier = client->next_verifier++};
    request_send(request, request->call, PROC_CREATE, build_create, create_answered);
}

void create4_submit(struct client4 *client, struct call *call)
{
    struct request4 *request = request_create(client, call, sizeof *request);
    if (request)
        create(request,
               call->open.exclusive || call->op == OP_MKNOD ? OPEN_EXCLUSIVE : OPEN_GUARDED);
}
