/* When a major timeout of nfs(5) is due, and what the log says about a silent server. */
#include "base/log.h"
#include "rpc/internal.h"

#define DATAGRAM_PATIENCE_MAX (60 * SECOND)
#define COMPLAINT_INTERVAL (60 * SECOND)

/* Linux's client reckons it the same way. */
nanos outage_patience(const struct rpc_client *client)
{
    const struct rpc_retry_policy *policy = &client->policy;
    if (!client->dialer->datagrams)
        return policy->timeo * (nanos)(min_u64(policy->retrans, 10000) + 1);
    nanos timeo = min_i64(policy->timeo, DATAGRAM_PATIENCE_MAX);
    return min_i64(timeo << min_u64(policy->retrans, 10), DATAGRAM_PATIENCE_MAX);
}

/* Any reply shows that the server is there. A datagram that it never answers has only itself to go
 * by, while on a stream such a call is counted out by its connection. */
nanos outage_deadline(const struct rpc_call *call)
{
    const struct rpc_client *client = call->client;
    bool ignored = client->dialer->datagrams && call->timeouts > client->policy.retrans;
    nanos since = call->waiting_since;
    return (ignored ? since : max_i64(since, client->last_reply)) + outage_patience(client);
}

void outage_watch(struct rpc_call *call)
{
    struct rpc_client *client = call->client;
    TAILQ_INSERT_TAIL(&client->by_age, call, by_age);
    if (!timer_armed(&client->patience))
        timer_arm(client->timers, &client->patience, outage_deadline(call));
}

void outage_unwatch(struct rpc_call *call)
{
    TAILQ_REMOVE(&call->client->by_age, call, by_age);
}

void outage_restart(struct rpc_call *call)
{
    outage_unwatch(call);
    call->waiting_since = timers_now(call->client->timers);
    outage_watch(call);
}

void outage_begin(struct rpc_client *client, int fault)
{
    if (client->down)
        return;
    client->down = true;
    HOOK(client, event, client, RPC_EVENT_OUTAGE_BEGAN);
    log_warning("server %s not responding (%s), %s", client->policy.server, rpc_status_text(fault),
                client->policy.soft ? "calls will time out" : "still trying");
}

void outage_end(struct rpc_client *client)
{
    if (!client->down)
        return;
    client->down = false;
    HOOK(client, event, client, RPC_EVENT_OUTAGE_ENDED);
    log_notice("server %s OK, responding again", client->policy.server);
}

void outage_complain(struct rpc_client *client, int fault)
{
    nanos now = timers_now(client->timers);
    if (client->policy.impatient || now < client->next_complaint)
        return;
    client->next_complaint = now + COMPLAINT_INTERVAL;
    log_error("a call to server %s failed: %s", client->policy.server, rpc_status_text(fault));
}

void outage_report_breach(struct rpc_client *client, int fault)
{
    nanos now = timers_now(client->timers);
    if (fault == RPC_TLS_DAMAGED || fault == RPC_UNVERIFIED)
        HOOK(client, event, client, RPC_EVENT_BAD_REPLY);
    if (fault == client->last_breach && now < client->next_breach_report)
        return;
    client->last_breach = fault;
    client->next_breach_report = now + COMPLAINT_INTERVAL;
    log_error("dropped a connection to server %s: %s", client->policy.server,
              rpc_status_text(fault));
}
