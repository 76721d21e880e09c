#include "nfs/v4/client.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "nfs/v4/calls.h"
#include "nfs/v4/extensions.h"
#include "nfs/v4/lock.h"
#include "nfs/v4/open.h"
#include "nfs/v4/recovery.h"

#define ASSUMED_LEASE (30 * SECOND) /* If the server does not say. */
enum { RENEWALS_PER_LEASE = 3 };

static struct client4 *client_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct client4, backend);
}

static void submit(struct backend *backend, struct call *call)
{
    struct client4 *client = client_of(backend);
    if (client->rpc.aborted)
        finish_unsent(client, call, ESHUTDOWN);
    else if (call->op == OP_OPEN)
        open4_submit(client, call);
    else if (call_proc(call) == PROC_CREATE)
        create4_submit(client, call);
    else if (op_properties[call->op].locks)
        lock4_submit(client, call);
    else if (op_properties[call->op].extension)
        extension_submit(client, call);
    else
        calls_submit(client, call);
}

static void set_listener(struct backend *backend, struct backend_events *events)
{
    client_of(backend)->events = events;
}

/* An open that stays behind hinders nobody until the lease ends it. A lock does. */
static bool quiet(struct backend *backend)
{
    const struct client4 *client = client_of(backend);
    if (client->rpc.aborted || (client->rpc.down && !client->lockers))
        return true;
    const struct request4 *request;
    TAILQ_FOREACH(request, &client->requests, link)
        if (request->chore)
            return false;
    return true;
}

static void abort_calls(struct backend *backend)
{
    struct client4 *client = client_of(backend);
    const struct request4 *request;
    if (!client->rpc.aborted)
        TAILQ_FOREACH(request, &client->requests, link)
            client->gave_up |= request->call || request->chore;
    rpc_client_abort(&client->rpc);
    owners_stop(&client->owners);
}

static void finish_all_unsent(struct timer *timer)
{
    struct client4 *client = CONTAINER_OF(timer, struct client4, unsent_timer);
    struct call *call;
    while ((call = TAILQ_FIRST(&client->unsent))) {
        TAILQ_REMOVE(&client->unsent, call, link);
        call->done(call);
    }
}

static void renewed(struct request4 *request, int outcome)
{
    struct client4 *client = request->client;
    timer_arm(client->rpc.timers, &client->lease_timer,
              client4_now(client) + (outcome ? SECOND : 0));
}

static void renew(struct client4 *client)
{
    struct request4 *request = &client->renewal;
    if (request->sent || client->rpc.aborted)
        return;
    *request = (struct request4){.client = client, .persistent = true};
    request_send(request, request_prepare(request, OP_GETATTR, NULL), PROC_SEQUENCE, NULL, renewed);
    timer_arm(client->rpc.timers, &client->lease_timer,
              client4_now(client) + client->lease / RENEWALS_PER_LEASE);
}

/* Every COMPOUND renews the lease, so only an idle mount has to. */
static void check_lease(struct timer *timer)
{
    struct client4 *client = CONTAINER_OF(timer, struct client4, lease_timer);
    nanos due = client->renewed_at + client->lease / RENEWALS_PER_LEASE;
    if (due > client4_now(client))
        timer_arm(client->rpc.timers, timer, due);
    else if (!client->renewal.sent)
        renew(client);
    else if (client->lockers && client->rpc.last_reply < client->renewal.compound.nfs.rpc.submitted)
        rpc_client_reconnect(&client->rpc); /* The locks would be gone before timeo has passed. */
}

/* If the server has restarted, its grace period is running. */
static void interrupted(struct rpc_client *rpc)
{
    struct client4 *client = CONTAINER_OF(rpc, struct client4, rpc);
    if (!LIST_EMPTY(&client->all_opens) && TAILQ_EMPTY(&client->requests))
        renew(client);
}

static int build_root(struct request4 *request)
{
    add_step(request, &op4_putrootfh, NULL);
    add_step(request, &op4_getfh, &request->call->found);
    add_step(request, &op4_describe, &request->call->other);
    return 0;
}

void client4_find_root(struct client4 *client, struct call *call)
{
    struct request4 *request = request_create(client, call, sizeof *request);
    if (request)
        request_send(request, call, PROC_LOOKUP, build_root, request_finish);
}

static int build_limits(struct request4 *request)
{
    add_step(request, &op4_putfh, request->call->handle);
    add_step(request, &op4_getattr, &request->places);
    return 0;
}

void client4_ask_limits(struct client4 *client, struct call *call, struct limits4 *limits)
{
    struct request4 *request = request_create(client, call, sizeof *request);
    if (!request)
        return;
    request->places = (struct attr_places){.asked = ATTRS_OF_LIMITS, .limits = limits};
    request_send(request, call, PROC_FSINFO, build_limits, request_finish);
}

void client4_init(struct client4 *client, const struct client4_options *options,
                  const struct rpc_retry_policy *policy, struct rpc_dialer *dialer,
                  struct timers *timers, struct stats *stats)
{
    *client = (struct client4){
        .backend = {.submit = submit, .listen = set_listener, .quiet = quiet, .abort = abort_calls},
        .stats = stats,
        .cred = options->cred,
        .timeout_error = EIO,
        .minor_version = options->minor_version ? options->minor_version : MINOR_HIGHEST,
        .may_lower_version = !options->minor_version,
        .verifier = random_u64(),
        .lease = ASSUMED_LEASE,
        .lease_timer.fire = check_lease,
        .unsent_timer.fire = finish_all_unsent,
        .next_verifier = first_create_verifier(),
    };
    /* Two mounts with one name would each take the other for its own rebooted self. */
    snprintf(client->name, sizeof client->name, "nfschunkfs %s %016" PRIx64, options->host_name,
             random_u64());
    TAILQ_INIT(&client->requests);
    TAILQ_INIT(&client->unsent);
    owners_init(&client->owners, timers);
    rpc_client_init(&client->rpc, policy, dialer, timers);
    client->rpc.admit = request_admit;
    client->rpc.interrupted = interrupted;
    nfs_count_calls(&client->rpc, stats);
    recovery_init(client);
}

static void drop_locks(struct client4 *client)
{
    struct locker4 *locker;
    struct locker4 *next;
    HASH_ITER(hh, client->lockers, locker, next) {
        lock_table_empty(&locker->granted);
        locker_tidy(locker);
    }
}

/* The end of one request may begin another. */
static void cancel_requests(struct client4 *client)
{
    for (;;) {
        rpc_client_close(&client->rpc);
        if (TAILQ_EMPTY(&client->requests))
            return;
        request_cancel(TAILQ_FIRST(&client->requests));
    }
}

void client4_close(struct client4 *client)
{
    abort_calls(&client->backend);
    cancel_requests(client);
    recovery_close(client);
    drop_locks(client);
    cancel_requests(client);
    owners_free(&client->owners);
    timer_cancel(client->rpc.timers, &client->recovery.timer);
    timer_cancel(client->rpc.timers, &client->lease_timer);
    timer_cancel(client->rpc.timers, &client->unsent_timer);
}
