/*
 * The life of a connection, and the timeouts of the requests on it.
 *
 *   state     its timer ends                       and leads to
 *   CLOSED    (dials when a request waits)         OPENING
 *   OPENING   the wait for the link                BROKEN
 *   OPEN      the wait for a stream's oldest call  BROKEN
 *   BROKEN    the callback that saw the failure    RESTING, with all its requests resent
 *   RESTING   the back-off                         CLOSED
 */
#include "base/log.h"
#include "rpc/client.h"

#define REST_MIN (10 * MILLISECOND)
#define REST_MAX (2 * SECOND)
#define OPENING_STEP (10 * SECOND)
#define OPENING_MAX (30 * SECOND)
#define STREAM_TIMEOUT_MAX (600 * SECOND) /* From nfs(5). */

enum { HEADER_BYTES = 256 }; /* About. It only sizes batches. */

static nanos now(const struct lane *lane)
{
    return timers_now(lane->channel->timers);
}

static void arm(struct lane *lane, nanos due)
{
    timer_arm(lane->channel->timers, &lane->timer, due);
}

/* A stream times only its oldest request, from when it became that: the others wait in line, which
 * on a slow link may rightly take longer than timeo. */
static nanos oldest_deadline(const struct lane *lane)
{
    nanos timeout = lane->channel->policy.timeo * (TAILQ_FIRST(&lane->sent)->timeouts + 1);
    return lane->oldest_since + min_i64(timeout, STREAM_TIMEOUT_MAX);
}

static void time_oldest(struct lane *lane, nanos since)
{
    if (lane->channel->route->datagrams || lane->state != LANE_OPEN || TAILQ_EMPTY(&lane->sent))
        return;
    lane->oldest_since = since;
    /* A timer that is early looks again, which saves moving it for each reply. */
    if (!timer_armed(&lane->timer) || lane->timer.due > oldest_deadline(lane))
        arm(lane, oldest_deadline(lane));
}

static void take_off(struct lane *lane, struct request *request)
{
    timer_cancel(lane->channel->timers, &request->timer);
    request_move(request, NULL, false);
    request->lane = NULL;
    lane->sent_count--;
}

static void close_link(struct lane *lane)
{
    if (lane->link)
        lane->link->close(lane->link);
    lane->link = NULL;
    lane->unflushed = 0;
}

void lane_close(struct lane *lane)
{
    lane->state = LANE_CLOSED;
    timer_cancel(lane->channel->timers, &lane->timer);
    close_link(lane);
    struct request *request;
    while ((request = TAILQ_LAST(&lane->sent, request_queue))) {
        take_off(lane, request);
        channel_resend(request);
    }
}

/* An unreadable stream does not say whose reply spoiled it. Its requests go again one at a time,
 * so that only the culprit fails. Returns the culprit, if it was alone. */
static struct request *blame(struct lane *lane)
{
    struct channel *channel = lane->channel;
    struct request *request;
    TAILQ_FOREACH(request, &lane->sent, link) {
        channel->suspects += !request->suspect;
        request->suspect = true;
    }
    if (channel->stats)
        channel->stats->count.bad_replies++;
    return lane->sent_count == 1 ? TAILQ_FIRST(&lane->sent) : NULL;
}

/* If even the answer to the opening NULL comes in fragments, no call can ever succeed. The calls
 * fail in turn, except that written data waits for a better server. */
static struct request *first_to_give_up(const struct channel *channel)
{
    struct request *request;
    TAILQ_FOREACH(request, &channel->urgent, link)
        if (request->proc != PROC_WRITE && request->proc != PROC_COMMIT)
            break;
    return request;
}

static bool any_open(const struct channel *channel)
{
    for (unsigned i = 0; i < channel->policy.lanes; i++)
        if (channel->lanes[i].state == LANE_OPEN)
            return true;
    return false;
}

/* A soft call must live to see a whole attempt, or it could fail with the server back again. */
static nanos within_patience(const struct lane *lane, nanos wait, nanos divisor)
{
    const struct channel_policy *policy = &lane->channel->policy;
    bool soft = policy->recovery != NFS_HARD && !policy->impatient;
    return soft ? min_i64(wait, outage_patience(lane->channel) / divisor) : wait;
}

static void rest(struct lane *lane)
{
    /* The first attempt comes at once: most losses are of the connection, not of the server. */
    nanos pause = lane->failures < 2 ? 0 : REST_MIN << min_u64(lane->failures - 2, 8);
    lane->state = LANE_RESTING;
    arm(lane, now(lane) + within_patience(lane, min_i64(pause, REST_MAX), 8));
}

static void recover(struct lane *lane)
{
    struct channel *channel = lane->channel;
    int fault = lane->fault;
    if (channel->policy.impatient) {
        channel_fail_all(channel, fault);
        return;
    }
    log_debug("connection to %s: %s", channel->policy.server, fault_text(fault));
    bool unreadable = lane->opened && (fault == FAULT_MALFORMED || fault == FAULT_FRAGMENTED);
    struct request *culprit = unreadable ? blame(lane) : NULL;
    if (!lane->opened && fault == FAULT_FRAGMENTED)
        culprit = first_to_give_up(channel);
    struct request *oldest = fault == ETIMEDOUT ? TAILQ_FIRST(&lane->sent) : NULL;
    lane->failures = unreadable || culprit ? 0 : lane->failures + 1;
    lane_close(lane);
    rest(lane);

    /* A datagram socket opens without the server's help. */
    if (lane->failures >= 2 && (!lane->opened || channel->route->datagrams) && !any_open(channel))
        outage_begin(channel, fault);
    if (lane->opened && channel->interrupted)
        channel->interrupted(channel);
    if (culprit)
        channel_answered(culprit, fault);
    else if (oldest && !channel->route->datagrams &&
             ++oldest->timeouts % (channel->policy.retrans + 1) == 0)
        outage_major_timeout(oldest);
}

static void lane_timer_fired(struct timer *timer)
{
    struct lane *lane = CONTAINER_OF(timer, struct lane, timer);
    if (lane->state == LANE_BROKEN) {
        recover(lane);
    } else if (lane->state == LANE_RESTING) {
        lane->state = LANE_CLOSED;
        channel_wake(lane->channel);
    } else if (lane->state == LANE_OPENING) {
        lane_failed(lane, ETIMEDOUT);
    } else if (!TAILQ_EMPTY(&lane->sent)) {
        if (oldest_deadline(lane) > now(lane))
            arm(lane, oldest_deadline(lane));
        else
            lane_failed(lane, ETIMEDOUT);
    }
}

void lane_init(struct lane *lane, struct channel *channel)
{
    *lane = (struct lane){.channel = channel, .timer.fire = lane_timer_fired};
    TAILQ_INIT(&lane->sent);
}

void lane_hand_over(struct lane *lane, struct link *link)
{
    nanos allowed = min_i64(lane->channel->policy.timeo, OPENING_STEP) * (lane->failures + 1);
    lane->link = link;
    if (link && !link->stand_in && lane->state == LANE_OPENING)
        arm(lane, now(lane) + within_patience(lane, min_i64(allowed, OPENING_MAX), 2));
}

void lane_dial(struct lane *lane)
{
    struct route *route = lane->channel->route;
    lane->state = LANE_OPENING;
    lane->opened = false;
    lane_hand_over(lane, route->dial(route, lane, lane->failures >= 2));
}

void lane_opened(struct lane *lane)
{
    if (lane->state != LANE_OPENING)
        return;
    lane->state = LANE_OPEN;
    lane->opened = true;
    timer_cancel(lane->channel->timers, &lane->timer);
    if (lane->channel->stats)
        lane->channel->stats->count.connects++;
    channel_wake(lane->channel);
}

void lane_drained(struct lane *lane)
{
    channel_wake(lane->channel);
}

void lane_failed(struct lane *lane, int fault)
{
    if (lane->state != LANE_OPENING && lane->state != LANE_OPEN)
        return;
    lane->state = LANE_BROKEN;
    lane->fault = fault;
    timer_defer(lane->channel->timers, &lane->timer);
}

struct request_queue *lane_requests(struct lane *lane)
{
    return &lane->sent;
}

static void count_sent(struct stats *stats, const struct request *request)
{
    bool sized = request->proc == PROC_READ || request->proc == PROC_WRITE;
    if (request->transmissions)
        stats->count.procs[request->proc].retrans++;
    else
        stats_rpc_sent(stats, request->proc, sized ? request->call->io.length : 0,
                       request->sent_at - request->submitted);
}

static void datagram_timed_out(struct timer *timer);

static int transmit(struct lane *lane, struct request *request)
{
    struct channel *channel = lane->channel;
    request->sent_at = now(lane);
    int error = lane->link->send(lane->link, request);
    if (error)
        return error;
    if (channel->stats)
        count_sent(channel->stats, request);
    request->transmissions++;
    lane->unflushed += HEADER_BYTES + (request->proc == PROC_WRITE ? request->call->io.length : 0);
    if (channel->route->datagrams) {
        nanos timeout = pacing_timeout(&channel->pacing, request->proc, request->timeouts);
        request->timer.fire = datagram_timed_out;
        timer_arm(channel->timers, &request->timer, request->sent_at + timeout);
    }
    return 0;
}

static void datagram_timed_out(struct timer *timer)
{
    struct request *request = CONTAINER_OF(timer, struct request, timer);
    struct lane *lane = request->lane;
    if (lane->state != LANE_OPEN)
        return;
    pacing_lost(&lane->channel->pacing, request->proc, request->timeouts, request->sent_at,
                now(lane));
    request->timeouts++;
    request->replayed = true;
    int error = transmit(lane, request);
    if (error) {
        lane_failed(lane, error);
        return;
    }
    lane->unflushed = 0;
    lane->link->flush(lane->link);
}

void lane_send(struct lane *lane, struct request *request)
{
    request->lane = lane;
    request_move(request, &lane->sent, false);
    lane->sent_count++;
    int error = transmit(lane, request);
    if (error) {
        take_off(lane, request);
        channel_finish(request, error);
    } else if (lane->sent_count == 1) {
        time_oldest(lane, request->sent_at);
    }
}

void lane_replied(struct lane *lane, struct request *request, int outcome)
{
    struct channel *channel = lane->channel;
    /* A server that is starting or stopping says so. */
    if (outcome == FAULT_NO_PROGRAM || outcome == FAULT_NO_VERSION)
        lane_failed(lane, outcome);
    if (lane->state != LANE_OPEN)
        return;

    lane->failures = 0;
    channel->last_reply = now(lane);
    outage_end(channel);
    if (outcome == FAULT_MALFORMED && channel->stats)
        channel->stats->count.bad_replies++;
    if (channel->route->datagrams)
        pacing_answered(&channel->pacing, request->proc, request->timeouts,
                        channel->last_reply - request->sent_at, lane->sent_count);

    bool was_oldest = request == TAILQ_FIRST(&lane->sent);
    take_off(lane, request);
    if (was_oldest)
        time_oldest(lane, channel->last_reply);
    if (!TAILQ_EMPTY(&channel->urgent) || !TAILQ_EMPTY(&channel->bulk))
        channel_wake(channel);
    channel_answered(request, outcome);
}
