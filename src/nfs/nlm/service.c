#include "nfs/nlm/service.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/random.h"

/* A starting server may answer NFS before it has registered its lock service. */
#define FIRST_PATIENCE (3 * SECOND)
#define RETRY_PAUSE (200 * MILLISECOND)
/* Later searches hold a lock up for at most this long, and for a tenth of the time in all. */
#define LATER_WAIT (250 * MILLISECOND)
#define LATER_PAUSE_MIN (100 * MILLISECOND)
#define MAJOR_MAX (60 * SECOND) /* Over UDP, from nfs(5). */

static bool read_start(const char *path, void *bytes, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t count = read(fd, bytes, size);
    close(fd);
    return count > 0;
}

/*
 * FreeBSD and illumos take a LOCK with another NSM state than the host's last for a reboot, and
 * drop all its locks. illumos knows a host by its address, so no other name would help: we must say
 * what the kernel's client says. statd's file is last boot's until sm-notify has run. Before that
 * we say 0, which FreeBSD ignores.
 */
static int32_t read_host_state(void)
{
    char text[16] = "";
    int32_t state = 0;
    if (read_start("/proc/sys/fs/nfs/nsm_local_state", text, sizeof text - 1))
        state = (int32_t)strtol(text, NULL, 10);
    if (!state && access("/run/sm-notify.pid", F_OK) == 0)
        read_start("/var/lib/nfs/state", &state, sizeof state);
    return state;
}

static void lock_done(struct rpc_call *rpc, int outcome)
{
    struct nlm_call *nlm = CONTAINER_OF(rpc, struct nlm_call, sent.rpc);
    if (outcome == RPC_DENIED || outcome == EOPNOTSUPP)
        outcome = ENOLCK;
    nlm->call.error = outcome == ETIMEDOUT ? outcome : nfs_client_errno(nlm->service->nfs, outcome);
    nlm->call.done(&nlm->call);
}

static void commit_done(struct call *call)
{
    struct nlm_call *nlm = CONTAINER_OF(call, struct nlm_call, call);
    const struct nfs_client *nfs = nlm->service->nfs;
    if (call->error == nfs->timeout_error && nfs->rpc.down)
        call->error = ETIMEDOUT;
    nlm->done(call);
}

void nlm_service_send(struct nlm_service *service, struct nlm_call *nlm)
{
    struct call *call = &nlm->call;
    nlm->service = service;
    call->submitted = timers_now(service->timers);
    if (call->op == OP_COMMIT) {
        nlm->done = call->done;
        call->done = commit_done;
        nfs_client_submit(service->nfs, call);
        return;
    }
    if (call->op == OP_LOCK && !service->host_state)
        service->host_state = read_host_state();
    nlm->svid = (call->lock.owner + service->owner_offset) & INT32_MAX;
    snprintf(nlm->owner_name, sizeof nlm->owner_name, "%" PRIu32, nlm->svid);
    nfs_call_init(&nlm->sent, call, call_proc(call), lock_done);
    rpc_client_submit(&service->rpc, &nlm->sent.rpc);
}

static void interrupted(struct rpc_client *rpc)
{
    struct nlm_service *service = CONTAINER_OF(rpc, struct nlm_service, rpc);
    if (service->presence == NLM_FOUND)
        service->interrupted(service);
}

static void open_client(struct nlm_service *service, enum nfs_transport transport)
{
    const struct rpc_host *host = &service->server->host;
    struct rpc_retry_policy policy = rpc_one_attempt(host, transport == NFS_UDP);
    portmap_endpoint_init(&service->endpoint, host, &nlm4_program, transport == NFS_UDP, 0);
    rpc_client_init(&service->rpc, &policy, &service->endpoint.dialer, service->timers);
    nfs_count_side_calls(&service->rpc, service->nfs->stats);
    service->rpc.interrupted = interrupted;
}

static void end_search(struct nlm_service *service, int error)
{
    nanos now = timers_now(service->timers);
    nanos waited = min_i64(now - service->search_began, LATER_WAIT);
    bool first = service->give_up_at != 0;
    service->next_search = now + max_i64(first ? 0 : 10 * waited, LATER_PAUSE_MIN);
    service->searching = false;
    timer_cancel(service->timers, &service->wait_limit);
    service->searched(service, service->presence == NLM_UNKNOWN ? error : 0);
}

static void judge_ping(struct timer *timer);

/* A client cannot be closed from its own callback. */
static void pinged(struct rpc_call *rpc, int outcome)
{
    struct nlm_service *service = CONTAINER_OF(rpc, struct nlm_service, ping.rpc);
    service->outcome = outcome;
    service->step.fire = judge_ping;
    timer_defer(service->timers, &service->step);
}

static void ping_over(struct nlm_service *service, enum nfs_transport transport)
{
    service->ping_call = (struct call){0};
    nfs_call_init(&service->ping, &service->ping_call, PROC_NULL, pinged);
    if (service->nfs->rpc.aborted) {
        pinged(&service->ping.rpc, ESHUTDOWN);
        return;
    }
    rpc_client_close(&service->rpc);
    open_client(service, transport);
    rpc_client_submit(&service->rpc, &service->ping.rpc);
}

/* TCP comes first even on a UDP mount, as the loss of a connection shows a restart soonest. */
static void ping(struct timer *timer)
{
    ping_over(CONTAINER_OF(timer, struct nlm_service, step), NFS_TCP);
}

static void ping_after(struct nlm_service *service, nanos pause)
{
    service->step.fire = ping;
    timer_arm(service->timers, &service->step, timers_now(service->timers) + pause);
}

static void nfs_answered(struct call *call)
{
    struct nlm_service *service = CONTAINER_OF(call, struct nlm_service, ping_call);
    if (call->error) {
        end_search(service, call->error);
        return;
    }
    /* A server that went down meanwhile gets its time anew. */
    nanos now = timers_now(service->timers);
    if (!service->give_up_at || now - call->submitted > FIRST_PATIENCE / 2)
        service->give_up_at = now + FIRST_PATIENCE;
    ping_after(service, RETRY_PAUSE);
}

static void adopt_mount_policy(struct nlm_service *service)
{
    const struct rpc_client *nfs = &service->nfs->rpc;
    struct rpc_retry_policy policy = nfs->policy;
    policy.server = service->title;
    policy.connections = 1;
    /* A datagram's timeouts double and a stream's do not. The major timeout stays the mount's. */
    if (!service->endpoint.dialer.datagrams && nfs->dialer->datagrams) {
        nanos major = min_i64(policy.timeo, MAJOR_MAX) << min_u64(policy.retrans, 10);
        policy.timeo = min_i64(major, MAJOR_MAX) / ((nanos)policy.retrans + 1);
        policy.timeo = max_i64(policy.timeo, nfs->policy.timeo);
    }
    rpc_client_set_policy(&service->rpc, &policy);
}

static void judge_ping(struct timer *timer)
{
    struct nlm_service *service = CONTAINER_OF(timer, struct nlm_service, step);
    int outcome = service->outcome;
    nanos now = timers_now(service->timers);
    /* Asked for version 4, a portmapper gives the port of an older one. */
    bool absent = outcome == RPC_UNREGISTERED || outcome == RPC_NO_VERSION ||
                  portmapper_failed(&service->endpoint, outcome);
    if (!outcome) {
        service->presence = NLM_FOUND;
        adopt_mount_policy(service);
        end_search(service, 0);
    } else if (absent && !service->endpoint.dialer.datagrams &&
               service->nfs->rpc.dialer->datagrams) {
        ping_over(service, NFS_UDP);
    } else if (service->presence == NLM_ABSENT || outcome == ESHUTDOWN) {
        end_search(service, outcome);
    } else if (!service->give_up_at || now < service->give_up_at) {
        /* A server that is merely down must not pass for one without locks. */
        service->ping_call = (struct call){.done = nfs_answered, .submitted = now};
        nfs_client_submit_as(service->nfs, &service->ping_call, PROC_NULL);
    } else if (absent) {
        service->presence = NLM_ABSENT;
        end_search(service, 0);
    } else {
        log_error("cannot lock on server %s, port %u: %s", service->title, service->endpoint.port,
                  rpc_status_text(outcome));
        end_search(service, ENOLCK);
    }
}

static void stop_waiting(struct timer *timer)
{
    struct nlm_service *service = CONTAINER_OF(timer, struct nlm_service, wait_limit);
    service->searched(service, 0);
}

bool nlm_service_search(struct nlm_service *service)
{
    nanos now = timers_now(service->timers);
    bool unknown = service->presence == NLM_UNKNOWN;
    if (!service->searching && (unknown || now >= service->next_search)) {
        service->searching = true;
        service->search_began = now;
        service->give_up_at = 0;
        if (!unknown)
            timer_arm(service->timers, &service->wait_limit, now + LATER_WAIT);
        ping_after(service, 0);
    }
    return unknown || timer_armed(&service->wait_limit);
}

void nlm_service_init(struct nlm_service *service, struct nfs_client *nfs,
                      const struct nfs_server *server)
{
    *service = (struct nlm_service){
        .nfs = nfs,
        .server = server,
        .timers = nfs->rpc.timers,
        .owner_offset = (uint32_t)random_u64(),
        .wait_limit.fire = stop_waiting,
    };
    snprintf(service->title, sizeof service->title, "%s (locks)", server->options.host);
    open_client(service, NFS_TCP);
}

void nlm_service_close(struct nlm_service *service)
{
    timer_cancel(service->timers, &service->step);
    timer_cancel(service->timers, &service->wait_limit);
    rpc_client_close(&service->rpc);
}
