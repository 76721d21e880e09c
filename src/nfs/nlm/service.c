#include "nfs/nlm/service.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"

/* A rebooted host resets a connection only when spoken to, and its grace period may be short. */
#define HEARTBEAT (2 * SECOND)

static void lock_done(struct request *request, int outcome)
{
    struct lock_job *job = CONTAINER_OF(request, struct lock_job, request);
    struct call *call = request->call;
    bool refused = outcome == FAULT_DENIED || outcome == EOPNOTSUPP;
    call->error = refused ? ENOLCK : client_errno(job->locker->client, outcome);
    free(job);
    call->done(call);
}

static void send_lock_call(struct locker *locker, struct call *call)
{
    struct lock_job *job = malloc(sizeof *job);
    if (!job) {
        client_finish_unsent(locker->client, call, ENOMEM);
        return;
    }
    *job = (struct lock_job){
        .request = {.proc = call_proc(call), .call = call, .done = lock_done},
        .locker = locker,
        .owner = (call->lock.owner + locker->owner_offset) & INT32_MAX,
        .host = locker->route.server->client_name,
    };
    snprintf(job->owner_name, sizeof job->owner_name, "%" PRIu32, job->owner);
    channel_submit(&locker->channel, &job->request);
}

static void ping(struct locker *locker, void (*done)(struct request *request, int outcome))
{
    locker->ping = (struct request){.proc = PROC_NULL, .call = &locker->ping_call, .done = done};
    channel_submit(&locker->channel, &locker->ping);
}

static void end_search(struct locker *locker, int error)
{
    locker->state = error ? LOCKER_UNKNOWN : LOCKER_FOUND;
    struct call *call;
    while ((call = TAILQ_FIRST(&locker->waiting))) {
        TAILQ_REMOVE(&locker->waiting, call, link);
        if (error)
            client_finish_unsent(locker->client, call, error);
        else
            send_lock_call(locker, call);
    }
}

static void interrupted(struct channel *channel)
{
    locker_doubt(CONTAINER_OF(channel, struct locker, channel));
}

static void note_search_outcome(struct request *request, int outcome)
{
    struct locker *locker = CONTAINER_OF(request, struct locker, ping);
    locker->search_outcome = outcome;
    timer_defer(locker->channel.timers, &locker->search);
}

static void open_channel(struct locker *locker, const struct server *server,
                         enum nfs_transport transport)
{
    struct channel_policy policy = server_one_attempt(server, transport);
    server_route_init(&locker->route, server, &nlm4_program, transport, 0);
    channel_init(&locker->channel, &policy, &locker->route.route, &server->loop->timers,
                 locker->client->channel.stats);
    locker->channel.interrupted = interrupted;
}

static void search_over(struct locker *locker, enum nfs_transport transport)
{
    if (locker->client->channel.aborted) {
        end_search(locker, ESHUTDOWN);
        return;
    }
    channel_close(&locker->channel);
    open_channel(locker, locker->route.server, transport);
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
    struct channel_policy policy = locker->client->channel.policy;
    policy.server = locker->title;
    policy.secondary = true;
    policy.lanes = 1;
    if (locker->route.transport == NFS_TCP && locker->client->channel.route->datagrams)
        policy.timeo = max_i64(policy.timeo, locker->channel.policy.timeo);
    channel_set_policy(&locker->channel, &policy);
    end_search(locker, 0);
}

/* TCP comes first even on a UDP mount, as the loss of a connection is what reveals a restart. */
static void continue_search(struct timer *timer)
{
    struct locker *locker = CONTAINER_OF(timer, struct locker, search);
    int outcome = locker->search_outcome;
    bool absent = outcome == FAULT_UNREGISTERED || portmapper_failed(&locker->route, outcome);
    if (!outcome) {
        settle(locker);
    } else if (!locker->server_was_up) {
        /* A server that is merely down must not pass for one without locks. */
        locker->nfs_ping = (struct call){.done = server_answered};
        client_submit_as(locker->client, &locker->nfs_ping, PROC_NULL);
    } else if (absent && locker->route.transport == NFS_TCP &&
               locker->client->channel.route->datagrams) {
        search_over(locker, NFS_UDP);
    } else {
        if (!absent && outcome != ESHUTDOWN)
            log_error("cannot lock on server %s, port %u: %s", locker->title, locker->route.port,
                      fault_text(outcome));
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
    struct timers *timers = locker->channel.timers;
    if (locker->watcher && !locker->pinging && !timer_armed(&locker->heartbeat))
        timer_arm(timers, &locker->heartbeat, timers_now(timers) + HEARTBEAT);
}

static void heartbeat_done(struct request *request, int outcome)
{
    struct locker *locker = CONTAINER_OF(request, struct locker, ping);
    locker->pinging = false;
    if (outcome == ESHUTDOWN)
        return;
    /* Over UDP, a silence is all that a restart may show. */
    if (outcome || (locker->route.route.datagrams && request->timeouts > 1))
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

void locker_init(struct locker *locker, struct client *client, const struct server *server)
{
    *locker = (struct locker){
        .client = client,
        .owner_offset = (uint32_t)random_u64(),
        .search.fire = continue_search,
        .heartbeat.fire = beat,
    };
    TAILQ_INIT(&locker->waiting);
    snprintf(locker->title, sizeof locker->title, "%s (locks)", server->options.host);
    open_channel(locker, server, NFS_TCP);
}

void locker_close(struct locker *locker)
{
    timer_cancel(locker->channel.timers, &locker->search);
    timer_cancel(locker->channel.timers, &locker->heartbeat);
    channel_close(&locker->channel);
}
