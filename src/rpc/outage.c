/* Major timeouts as in nfs(5), and what the log says about a server that does not answer. */
#include "base/log.h"
#include "rpc/client.h"

#define DATAGRAM_PATIENCE_MAX (60 * SECOND)
#define COMPLAINT_INTERVAL (60 * SECOND)

/* Linux's client reckons it the same way. */
nanos outage_patience(const struct channel *channel)
{
    const struct channel_policy *policy = &channel->policy;
    if (!channel->route->datagrams)
        return policy->timeo * (nanos)(min_u64(policy->retrans, 10000) + 1);
    nanos timeo = min_i64(policy->timeo, DATAGRAM_PATIENCE_MAX);
    return min_i64(timeo << min_u64(policy->retrans, 10), DATAGRAM_PATIENCE_MAX);
}

/* Any reply shows that the server is there. A datagram that it never answers has only itself to go
 * by, while on a stream such a request is counted out by its lane. */
static nanos deadline(const struct request *request)
{
    const struct channel *channel = request->channel;
    bool ignored = channel->route->datagrams && request->timeouts > channel->policy.retrans;
    nanos since = request->waiting_since;
    return (ignored ? since : max_i64(since, channel->last_reply)) + outage_patience(channel);
}

void outage_watch(struct request *request)
{
    struct channel *channel = request->channel;
    TAILQ_INSERT_TAIL(&channel->by_age, request, by_age);
    if (!timer_armed(&channel->patience))
        timer_arm(channel->timers, &channel->patience, deadline(request));
}

void outage_unwatch(struct request *request)
{
    TAILQ_REMOVE(&request->channel->by_age, request, by_age);
}

void outage_major_timeout(struct request *request)
{
    struct channel *channel = request->channel;
    if (channel->policy.impatient) {
        channel_fail_all(channel, ETIMEDOUT);
        return;
    }
    nanos now = timers_now(channel->timers);
    channel->stats->count.procs[request->proc].timeouts++;
    bool silent = now - channel->last_reply >= outage_patience(channel);
    bool final = channel->policy.recovery != NFS_HARD;
    if (silent)
        outage_begin(channel, ETIMEDOUT);
    else if (final)
        outage_complain(channel, ETIMEDOUT);

    if (final) {
        /* Only so does the link let go of the caller's buffers. */
        if (request->lane) {
            lane_close(request->lane);
            if (channel->interrupted)
                channel->interrupted(channel);
        }
        channel_finish(request, ETIMEDOUT);
        return;
    }
    if (channel->route->datagrams) {
        /* The back-off starts over, or a run of plain losses could cost minutes. */
        request->timeouts = request->timeouts > 0;
        /* Nothing else tells a socket that the program may have moved. */
        if (silent && request->lane)
            lane_failed(request->lane, ETIMEDOUT);
    }
    outage_unwatch(request);
    request->waiting_since = now;
    outage_watch(request);
}

static void patience_ended(struct timer *timer)
{
    struct channel *channel = CONTAINER_OF(timer, struct channel, patience);
    nanos now = timers_now(channel->timers);
    struct request *oldest;
    while ((oldest = TAILQ_FIRST(&channel->by_age)) && deadline(oldest) <= now)
        outage_major_timeout(oldest);
    if (oldest)
        timer_arm(channel->timers, timer, deadline(oldest));
}

void outage_init(struct channel *channel)
{
    TAILQ_INIT(&channel->by_age);
    channel->patience.fire = patience_ended;
}

void outage_begin(struct channel *channel, int fault)
{
    if (channel->down)
        return;
    channel->down = true;
    if (!channel->policy.secondary) {
        channel->stats->count.outages++;
        channel->stats->now.server_down = true;
    }
    log_warning("server %s not responding (%s), %s", channel->policy.server, fault_text(fault),
                channel->policy.recovery == NFS_HARD ? "still trying" : "calls will time out");
}

void outage_end(struct channel *channel)
{
    if (!channel->down)
        return;
    channel->down = false;
    if (!channel->policy.secondary)
        channel->stats->now.server_down = false;
    log_notice("server %s OK, responding again", channel->policy.server);
}

void outage_complain(struct channel *channel, int fault)
{
    nanos now = timers_now(channel->timers);
    if (channel->policy.impatient || now < channel->next_complaint)
        return;
    channel->next_complaint = now + COMPLAINT_INTERVAL;
    log_error("a call to server %s failed: %s", channel->policy.server, fault_text(fault));
}
