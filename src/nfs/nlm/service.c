#include "nfs/nlm/service.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"

/* A rebooted host resets a connection only when spoken to, and its grace period may be short. */
#define HEARTBEAT (2 * SECOND)

static void lock_done(struct rpc_call *rpc, int outcome)
{
    struct nlm_call *nlm = CONTAINER_OF(rpc, struct nlm_call, sent.rpc);
    struct call *call = call_of(rpc);
    bool refused = outcome == RPC_DENIED || outcome == EOPNOTSUPP;
    call->error = refused ? ENOLCK : nfs_client_errno(nlm->locker->client, outcome);
    free(nlm);
    call->done(call);
}

static void send_lock_call(struct locker *locker, struct call *call)
{
    struct nlm_call *nlm = malloc(sizeof *nlm);
    if (!nlm) {
        nfs_client_finish_unsent(locker->client, call, ENOMEM);
        return;
    }
    *nlm = (struct nlm_call){
        .locker = locker,
        .owner = (call->lock.owner + locker->owner_offset) & INT32_MAX,
        .host = locker->endpoint.host->client_name,
    };
    snprintf(nlm->owner_name, sizeof nlm->owner_name, "%" PRIu32, nlm->owner);
    nfs_call_init(&nlm->sent, call, call_proc(call), lock_done);
    rpc_client_submit(&locker->rpc, &nlm->sent.rpc);
}

static void ping(struct locker *locker, void (*done)(struct rpc_call *rpc, int outcome))
{
    nfs_call_init(&locker->ping, &locker->ping_call, PROC_NULL, done);
    rpc_client_submit(&locker->rpc, &locker->ping.rpc);
}

static void end_search(struct locker *locker, int error)
{
    locker->state = error ? LOCKER_UNKNOWN : LOCKER_FOUND;
    struct call *call;
    while ((call = TAILQ_FIRST(&locker->waiting))) {
        TAILQ_REMOVE(&locker->waiting, call, link);
        if (error)
            nfs_client_finish_unsent(locker->client, call, error);
        else
            send_lock_call(locker, call);
    }
}

static void interrupted(struct rpc_client *rpc)
{
    locker_doubt(CONTAINER_OF(rpc, struct locker, rpc));
}

static void note_search_outcome(struct rpc_call *rpc, int outcome)
{
    struct locker *locker = CONTAINER_OF(rpc, struct locker, ping.rpc);
    locker->search_outcome = outcome;
    timer_defer(locker->rpc.timers, &locker->search);
}

static void open_client(struct locker *locker, const struct nfs_server *server,
                        enum nfs_transport transport)
{
    struct rpc_retry_policy policy = rpc_one_attempt(&server->host, transport == NFS_UDP);
    portmap_endpoint_init(&locker->endpoint, &server->host, &nlm4_program, transport == NFS_UDP, 0);
    rpc_client_init(&locker->rpc, &policy, &locker->endpoint.dialer, &server->host.loop->timers);
    nfs_count_side_calls(&locker->rpc, locker->client->stats);
    locker->rpc.interrupted = interrupted;
}

static void search_over(struct locker *locker, enum nfs_transport transport)
{
    if (locker->client->rpc.aborted) {
        end_search(locker, ESHUTDOWN);
        return;
    }
    rpc_client_close(&locker->rpc);
    open_client(locker, nfs_server_of(&locker->endpoint), transport);
    ping(locker, note_search_outcome);
}

static void server_answered(struct call *call)
{
    struct locker *locker = CONTAINER_OF(call, struct locker, nfs_ping);
    locker->server_was_up = true;
    if (call->error)
        end_search(locker, call->error);
    else
        search_over(locker, NFS_TCP);
}

static void settle(struct locker *locker)
{
    struct rpc_retry_policy policy = locker->client->rpc.policy;
    policy.server = locker->title;
    policy.connections = 1;
    if (!locker->endpoint.dialer.datagrams && locker->client->rpc.dialer->datagrams)
        policy.timeo = max_i64(policy.timeo, locker->rpc.policy.timeo);
    rpc_client_set_policy(&locker->rpc, &policy);
    end_search(locker, 0);
}

/* TCP comes first even on a UDP mount, as the loss of a connection is what reveals a restart. */
static void continue_search(struct timer *timer)
{
    struct locker *locker = CONTAINER_OF(timer, struct locker, search);
    int outcome = locker->search_outcome;
    bool absent = outcome == RPC_UNREGISTERED || portmapper_failed(&locker->endpoint, outcome);
    if (!outcome) {
        settle(locker);
    } else if (!locker->server_was_up) {
        /* A server that is merely down must not pass for one without locks. */
        locker->nfs_ping = (struct call){.done = server_answered};
        nfs_client_submit_as(locker->client, &locker->nfs_ping, PROC_NULL);
    } else if (absent && !locker->endpoint.dialer.datagrams &&
               locker->client->rpc.dialer->datagrams) {
        search_over(locker, NFS_UDP);
    } else {
        if (!absent && outcome != ESHUTDOWN)
            log_error("cannot lock on server %s, port %u: %s", locker->title, locker->endpoint.port,
                      rpc_status_text(outcome));
        end_search(locker, absent ? EPROTONOSUPPORT : ENOLCK);
    }
}

void locker_submit(struct locker *locker, struct call *call)
{
    if (locker->state == LOCKER_FOUND) {
        send_lock_call(locker, call);
        return;
    }
    TAILQ_INSERT_TAIL(&locker->waiting, call, link);
    if (locker->state == LOCKER_UNKNOWN) {
        locker->state = LOCKER_SEARCHING;
        locker->server_was_up = false;
        search_over(locker, NFS_TCP);
    }
}

static void schedule_heartbeat(struct locker *locker)
{
    struct timers *timers = locker->rpc.timers;
    if (locker->watcher && !locker->pinging && !timer_armed(&locker->heartbeat))
        timer_arm(timers, &locker->heartbeat, timers_now(timers) + HEARTBEAT);
}

static void heartbeat_done(struct rpc_call *rpc, int outcome)
{
    struct locker *locker = CONTAINER_OF(rpc, struct locker, ping.rpc);
    locker->pinging = false;
    if (outcome == ESHUTDOWN)
        return;
    /* Over UDP, a silence is all that a restart may show. */
    if (outcome || (locker->endpoint.dialer.datagrams && rpc->timeouts > 1))
        locker_doubt(locker);
    schedule_heartbeat(locker);
}

static void beat(struct timer *timer)
{
    struct locker *locker = CONTAINER_OF(timer, struct locker, heartbeat);
    if (!locker->watcher || locker->state != LOCKER_FOUND)
        return;
    locker->pinging = true;
    ping(locker, heartbeat_done);
}

void locker_watch(struct locker *locker, struct lock_watcher *watcher)
{
    locker->watcher = watcher;
    schedule_heartbeat(locker);
}

void locker_doubt(struct locker *locker)
{
    if (locker->watcher)
        locker->watcher->in_doubt(locker->watcher);
}

void locker_init(struct locker *locker, struct nfs_client *client, const struct nfs_server *server)
{
    *locker = (struct locker){
        .client = client,
        .owner_offset = (uint32_t)random_u64(),
        .search.fire = continue_search,
        .heartbeat.fire = beat,
    };
    TAILQ_INIT(&locker->waiting);
    snprintf(locker->title, sizeof locker->title, "%s (locks)", server->options.host);
    open_client(locker, server, NFS_TCP);
}

void locker_close(struct locker *locker)
{
    timer_cancel(locker->rpc.timers, &locker->search);
    timer_cancel(locker->rpc.timers, &locker->heartbeat);
    rpc_client_close(&locker->rpc);
}
