#include "nfs/v4/request.h"

#include <stdlib.h>

#include "nfs/v4/client.h"

enum {
    /* Then I/O tries the anonymous stateid, for the server refuses one that it calls valid. */
    STATEID_ERRORS_MAX = 3,
    /* A soft mount's calls fail once the server has refused so many attempts at a session. */
    REFUSALS_MAX = 3,
    /* With the pauses between them, a minute for the first copy of a call to finish. */
    MISORDERS_MAX = 17,
};

void finish_unsent(struct client4 *client, struct call *call, int error)
{
    call->error = error;
    TAILQ_INSERT_TAIL(&client->unsent, call, link);
    timer_defer(client->rpc.timers, &client->unsent_timer);
}

void *request_create(struct client4 *client, struct call *call, size_t size)
{
    struct request4 *request = calloc(1, size);
    if (!request) {
        if (call)
            finish_unsent(client, call, ENOMEM);
        return NULL;
    }
    request->client = client;
    request->call = call;
    request->not_before = evidence_server_time(&client->evidence, client4_now(client));
    if (call && call->state)
        request->open = open4_of(open_state_hold(call->state));
    return request;
}

void request_free(struct request4 *request)
{
    if (request->open)
        open_state_release(&request->open->state);
    free(request);
}

void request_finish(struct request4 *request, int outcome)
{
    const struct client4 *client = request->client;
    struct call *call = request->call;
    request_free(request);
    if (!call)
        return;
    /* While mounting, the fault itself makes the message. */
    call->error = client->rpc.policy.impatient
                      ? outcome
                      : nfs_call_errno(call, outcome, client->timeout_error);
    call->done(call);
}

struct call *request_prepare(struct request4 *request, enum backend_op op,
                             const struct handle *handle)
{
    const struct cred *cred = request->call   ? request->call->cred
                              : request->open ? &request->open->state.cred
                                              : &request->client->cred;
    request->extra = (struct call){.op = op, .cred = cred, .handle = handle};
    return &request->extra;
}

void request_rely_on_state(struct request4 *request)
{
    request->relies_on_state = true;
}

/* A server whose locks are mandatory refuses the holder's own I/O under any other stateid. */
static const struct stateid *lock_stateid(const struct open4 *open, struct range range,
                                          unsigned access)
{
    const struct locker4 *locker;
    LIST_FOREACH(locker, &open->lockers, link) {
        const struct lock *lock;
        TAILQ_FOREACH(lock, &locker->granted, link)
            if (lock_overlaps(lock, range) && (lock->exclusive || access == SHARE_READ))
                return &locker->stateid;
    }
    return NULL;
}

int request_io_stateid(struct request4 *request, struct open4 *open, unsigned access,
                       struct stateid *stateid)
{
    *stateid = (struct stateid){{0}};
    if (open && open->lost_access)
        return EAGAIN;
    if (!open || !(open->access & access) || request->stateid_errors >= STATEID_ERRORS_MAX)
        return 0;
    const struct stateid *locked = lock_stateid(open, request->touched, access);
    *stateid = locked ? *locked : open->stateid;
    request_rely_on_state(request);
    return 0;
}

static enum slot_use slot_use_of(const struct rpc_call *rpc)
{
    return rpc->procedure == PROC_WRITE  ? SLOT_FOR_WRITE
           : rpc->procedure == PROC_READ ? SLOT_FOR_READ
                                         : SLOT_FOR_OTHER;
}

static void set_slot(struct request4 *request, bool has_slot)
{
    request->has_slot = has_slot;
    if (slot_use_of(&request->compound.nfs.rpc) == SLOT_FOR_OTHER)
        return;
    if (has_slot)
        request->open->transfers++;
    else
        request->open->transfers--;
}

/* Time in which several calls waited counts once. */
static void count_slot_wait(struct request4 *request)
{
    struct client4 *client = request->client;
    if (request->refused_at == NEVER)
        return;
    nanos now = client4_now(client);
    client->stats->count.slot_waits++;
    client->stats->count.slot_wait += now - max_i64(request->refused_at, client->slot_wait_counted);
    client->slot_wait_counted = now;
    request->refused_at = NEVER;
}

static int build(struct request4 *request)
{
    request->compound.minor_version = request->client->minor_version;
    request->compound.count = 0;
    request->relies_on_state = false;
    request->epoch = request->client->epoch;
    request->delayed = NULL;
    if (!request->sessionless)
        add_step(request, &op4_sequence, &request->sequence);
    return request->build ? request->build(request) : 0;
}

static bool is_recovery(const struct request4 *request)
{
    return request == &request->client->recovery.request;
}

/* Written data goes back to the cache while the mount lacks a ticket, or it would time out. */
static int verdict_in_recovery(const struct request4 *request)
{
    const struct client4 *client = request->client;
    unsigned procedure = request->compound.nfs.rpc.procedure;
    if (!client->rpc.policy.soft || request->persistent)
        return EAGAIN;
    if (client->recovery.failure == RPC_NO_TICKET)
        return procedure == PROC_WRITE || procedure == PROC_COMMIT ? RPC_NO_TICKET : EAGAIN;
    return client->recovery.failures >= REFUSALS_MAX ? EIO : EAGAIN;
}

/* A copy must be the same call again, so one that has its slot is not built anew. */
int request_admit(struct rpc_call *rpc)
{
    struct request4 *request = request_of(rpc);
    struct client4 *client = request->client;
    if (request->has_slot)
        return 0;
    if (request->sessionless)
        return build(request);
    if (request->lock_lost)
        return EIO;
    if (client->recovery.active && !is_recovery(request))
        return verdict_in_recovery(request);
    enum slot_use use = slot_use_of(rpc);
    bool file_is_busy = use != SLOT_FOR_OTHER && request->open->transfers;
    if (!session_has_room(&client->session, use, file_is_busy, !TAILQ_EMPTY(&client->rpc.bulk))) {
        if (request->refused_at == NEVER)
            request->refused_at = client4_now(client);
        return EAGAIN;
    }
    int outcome = build(request);
    if (outcome) {
        /* It waits for something else, so READs must not wait for it. */
        client->session.read_was_last &= use != SLOT_FOR_WRITE;
        return outcome;
    }
    count_slot_wait(request);
    session_take(&client->session, use, &request->sequence);
    request->sequence.cache = !proc_only_asks(rpc->procedure);
    set_slot(request, true);
    return 0;
}

static void release_slot(struct request4 *request, bool used)
{
    struct client4 *client = request->client;
    session_release(&client->session, &request->sequence, used);
    set_slot(request, false);
    if (client->recovery.active)
        recovery_ask(client, 0);
}

static void give_up_session(struct request4 *request, bool server_has_it)
{
    struct client4 *client = request->client;
    if (request->has_slot)
        release_slot(request, false);
    client->recovery.session_left = server_has_it;
    recovery_ask(client, NEED_SESSION);
}

/* The flags stay set until the state is seen to, and some that we cannot clear may stay for good.
 */
static void heed_flags(struct client4 *client, uint32_t flags)
{
    struct recovery4 *recovery = &client->recovery;
    uint32_t revoked = SEQUENCE_EXPIRED_ALL | SEQUENCE_EXPIRED_SOME | SEQUENCE_ADMIN_REVOKED;
    unsigned needs = flags & SEQUENCE_RECLAIM_NEEDED ? NEED_RECLAIM
                     : flags & revoked               ? NEED_TESTS
                                                     : 0;
    if (!needs)
        recovery->flags_ignored_until = 0;
    if (!needs || client4_now(client) < recovery->flags_ignored_until)
        return;
    recovery->flags_ignored_until = client4_now(client) + client->lease;
    recovery_ask(client, needs);
}

static void sequence_succeeded(struct request4 *request)
{
    struct client4 *client = request->client;
    release_slot(request, true);
    session_resize(&client->session, &request->sequence);
    client->stats->now.slots = client->session.usable;
    client->renewed_at = max_i64(client->renewed_at, request->compound.nfs.rpc.sent_at);
    if (!is_recovery(request))
        heed_flags(client, request->sequence.flags);
}

/* The recovery hears of it, and any other request is built anew. */
static int send_anew(struct request4 *request)
{
    struct rpc_call *rpc = &request->compound.nfs.rpc;
    request->in_doubt |= rpc->resent;
    rpc->resent = false;
    return is_recovery(request) && request->client->recovery.needs & NEED_SESSION ? ECONNRESET
                                                                                  : RPC_AGAIN;
}

static int sequence_failed(struct request4 *request)
{
    /* RFC 8881 lets a server say this in place of DELAY. In a new session, the call would run
     * beside its first copy. */
    if (request->compound.status == ERR4_SEQ_MISORDERED && request->compound.nfs.rpc.resent &&
        request->misorders++ < MISORDERS_MAX)
        return RPC_LATER;
    switch (request->compound.status) {
    case ERR4_DELAY: /* The first copy is still running, so this one keeps the slot. */
        return RPC_LATER;
    case ERR4_RETRY_UNCACHED_REP:
    case ERR4_SEQ_FALSE_RETRY:
        release_slot(request, true);
        return send_anew(request);
    case ERR4_BADSESSION:
    case ERR4_EXPIRED:
    case ERR4_STALE_CLIENTID:
        give_up_session(request, false);
        return send_anew(request);
    case ERR4_DEADSESSION:
    case ERR4_BADSLOT:
    case ERR4_BAD_HIGH_SLOT:
    case ERR4_SEQ_MISORDERED:
    case ERR4_CONN_NOT_BOUND_TO_SESSION:
        give_up_session(request, true);
        return send_anew(request);
    default:
        return EIO;
    }
}

static int stateid_refused(struct request4 *request)
{
    if (!request->relies_on_state || request->stateid_errors++ > STATEID_ERRORS_MAX)
        return EIO;
    recovery_ask(request->client, NEED_TESTS);
    return RPC_AGAIN;
}

static int judge(struct compound *compound)
{
    struct request4 *request = CONTAINER_OF(compound, struct request4, compound);
    if (request->sessionless)
        return compound_errno(compound);
    if (!compound->succeeded)
        return sequence_failed(request);
    sequence_succeeded(request);
    switch (compound->status) {
    case ERR4_RETRY_UNCACHED_REP:
        return send_anew(request);
    case ERR4_DEADSESSION:
    case ERR4_BADSESSION:
        give_up_session(request, compound->status == ERR4_DEADSESSION);
        return send_anew(request);
    case ERR4_STALE_CLIENTID:
        if (request->relies_on_state || is_recovery(request) ||
            request->stateid_errors++ > STATEID_ERRORS_MAX)
            return stateid_refused(request);
        give_up_session(request, true);
        return send_anew(request);
    case ERR4_EXPIRED:
    case ERR4_STALE_STATEID:
    case ERR4_OLD_STATEID:
    case ERR4_BAD_STATEID:
    case ERR4_ADMIN_REVOKED:
        return stateid_refused(request);
    case ERR4_DELAY:
        if (request->delayed)
            request->delayed(request);
        break;
    case ERR4_GRACE:
        if (request->busy_in_grace || is_recovery(request))
            return EBUSY;
        break;
    default:
        break;
    }
    compound->nfs.rpc.resent = false; /* Whatever ran is accounted for. */
    /* A required PUTFH comes before any change. */
    if (compound->status == ERR4_SERVERFAULT &&
        compound->steps[compound->succeeded].operation == &op4_putfh)
        return nfs_handle_fault(&compound->nfs.rpc, compound_errno(compound));
    return compound_errno(compound);
}

static void proceed(struct request4 *request)
{
    struct client4 *client = request->client;
    owner_wait_free(&client->owners, &request->compound.unmapped);
    TAILQ_REMOVE(&client->requests, request, link);
    request->sent = false;
    request->then(request, request->outcome);
}

static void collect_owners(struct waiter *waiter)
{
    struct request4 *request = CONTAINER_OF(waiter, struct request4, compound.unmapped.waiter);
    if (owners_collect(&request->client->owners, &request->compound.unmapped))
        proceed(request);
}

static void enlist(struct request4 *request, request_step *then)
{
    if (!request->sent)
        TAILQ_INSERT_TAIL(&request->client->requests, request, link);
    request->sent = true;
    request->then = then;
}

void request_await_owners(struct request4 *request, request_step *then, int outcome)
{
    enlist(request, then);
    request->outcome = outcome;
    request->compound.unmapped.waiter.done = collect_owners;
    collect_owners(&request->compound.unmapped.waiter);
}

void request_cancel(struct request4 *request)
{
    request->outcome = ESHUTDOWN;
    proceed(request);
}

static void probed(struct request4 *probe, int outcome)
{
    (void)outcome;
    request_free(probe);
}

/*
 * Nobody knows whether the server has seen the call, or will. A bare SEQUENCE with the same number
 * uses that number up either way, and if it comes first, the call can no longer run.
 */
static void abandon_slot(struct request4 *request)
{
    struct client4 *client = request->client;
    bool was_probe = request->then == probed || is_recovery(request);
    struct request4 *probe = was_probe ? NULL : request_create(client, NULL, sizeof *probe);
    if (!probe) {
        give_up_session(request, true);
        return;
    }
    probe->persistent = true;
    request_send(probe, request_prepare(probe, OP_GETATTR, NULL), PROC_SEQUENCE, NULL, probed);
    build(probe);
    probe->sequence = request->sequence;
    probe->compound.nfs.rpc.resent = true;
    set_slot(probe, true);
    set_slot(request, false);
}

static void rpc_done(struct rpc_call *rpc, int outcome);

static void submit(struct request4 *request, struct call *subject, enum proc proc)
{
    struct nfs_call *nfs = &request->compound.nfs;
    nfs_call_init(nfs, subject, proc, rpc_done);
    nfs_call_follow_losses(nfs);
    nfs->unawaited = !request->call;
    request->refused_at = NEVER;
    rpc_client_submit(&request->client->rpc, &nfs->rpc);
}

static void persist(struct request4 *request)
{
    struct rpc_call before = request->compound.nfs.rpc;
    if (request->timed_out)
        request->timed_out(request, ETIMEDOUT);
    submit(request, request_subject(request), before.procedure);
    request->compound.nfs.rpc.resent = request->has_slot;
}

static void rpc_done(struct rpc_call *rpc, int outcome)
{
    struct request4 *request = request_of(rpc);
    struct client4 *client = request->client;
    if (outcome == ETIMEDOUT && request->persistent && !client->rpc.policy.impatient) {
        persist(request);
        return;
    }
    if (request->has_slot && !client->rpc.aborted && !client->rpc.policy.impatient)
        abandon_slot(request);
    nfs_call_report_transmissions(rpc);
    evidence_observe(&client->evidence, rpc, outcome, client->rpc.last_reply);
    request_await_owners(request, request->then, outcome);
}

void request_send(struct request4 *request, struct call *subject, enum proc proc,
                  request_builder *build_steps, request_step *then)
{
    enlist(request, then);
    request->build = build_steps;
    request->has_slot = false;
    request->compound.owners = &request->client->owners;
    request->compound.judge = judge;
    request->compound.succeeded = request->compound.status = 0;
    submit(request, subject, proc);
}
