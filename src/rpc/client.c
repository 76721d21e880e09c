/* Which request goes out next and on which lane, and what its answer leads to. */
#include "rpc/client.h"

#include "base/random.h"

/* File data handed to one link between flushes: the most that a small call waits behind here. */
#define BATCH_BYTES (256 * KIB)
#define POSTPONE_MIN (100 * MILLISECOND)
#define POSTPONE_MAX (5 * SECOND)

/* As in Linux's client, the third bad reply to a call is final. */
enum { BAD_REPLIES_MAX = 3 };

void request_move(struct request *request, struct request_queue *queue, bool front)
{
    if (request->queue)
        TAILQ_REMOVE(request->queue, request, link);
    request->queue = queue;
    if (queue && front)
        TAILQ_INSERT_HEAD(queue, request, link);
    else if (queue)
        TAILQ_INSERT_TAIL(queue, request, link);
}

void channel_wake(struct channel *channel)
{
    timer_defer(channel->timers, &channel->dispatch);
}

static void enqueue(struct request *request, bool front)
{
    struct channel *channel = request->channel;
    /* Datagrams share one window, which a stream of urgent READs would never leave to WRITEs. */
    bool bulk =
        request->proc == PROC_WRITE || (request->proc == PROC_READ && channel->route->datagrams);
    request_move(request, bulk && !request->suspect ? &channel->bulk : &channel->urgent, front);
    channel_wake(channel);
}

void channel_submit(struct channel *channel, struct request *request)
{
    request->channel = channel;
    request->xid = channel->next_xid++;
    request->submitted = timers_now(channel->timers);
    request->waiting_since = request->submitted;
    if (channel->stats)
        channel->stats->now.rpcs_in_flight++;
    outage_watch(request);
    enqueue(request, false);
}

void channel_resend(struct request *request)
{
    request->replayed = request->transmissions > 0;
    enqueue(request, true);
}

static void count_finished(struct stats *stats, const struct request *request, int error)
{
    struct proc_stats *counts = &stats->count.procs[request->proc];
    stats->now.rpcs_in_flight--;
    if (error)
        counts->errors++;
    else if (request->proc == PROC_READ || request->proc == PROC_WRITE)
        counts->bytes += request->call->io.count;
    if (request->transmissions && !request->call->modelled)
        stats_rpc_latency(stats, request->proc,
                          timers_now(request->channel->timers) - request->submitted);
}

static void release(struct request *request)
{
    struct channel *channel = request->channel;
    if (request->queue != &channel->postponed)
        outage_unwatch(request);
    request_move(request, NULL, false);
    timer_cancel(channel->timers, &request->timer);
    channel->suspects -= request->suspect;
}

void channel_finish(struct request *request, int error)
{
    release(request);
    if (request->channel->stats)
        count_finished(request->channel->stats, request, error);
    request->done(request, error);
}

static void close_lanes(struct channel *channel)
{
    for (unsigned i = 0; i < channel->policy.lanes; i++)
        lane_close(&channel->lanes[i]);
}

static struct request *any_unsent(const struct channel *channel)
{
    if (!TAILQ_EMPTY(&channel->urgent))
        return TAILQ_FIRST(&channel->urgent);
    return TAILQ_EMPTY(&channel->bulk) ? TAILQ_FIRST(&channel->postponed)
                                       : TAILQ_FIRST(&channel->bulk);
}

void channel_fail_all(struct channel *channel, int error)
{
    close_lanes(channel);
    /* Apart from those that `done` submits, which get an attempt of their own. */
    struct request_queue failed = TAILQ_HEAD_INITIALIZER(failed);
    struct request *request;
    while ((request = any_unsent(channel))) {
        if (request->queue == &channel->postponed)
            outage_watch(request);
        request_move(request, &failed, false);
    }
    while ((request = TAILQ_FIRST(&failed)))
        channel_finish(request, error);
}

static void resume(struct timer *timer)
{
    struct request *request = CONTAINER_OF(timer, struct request, timer);
    /* The server's duplicate cache would answer the old XID with JUKEBOX again. */
    request->xid = request->channel->next_xid++;
    request->timeouts = 0;
    request->waiting_since = timers_now(request->channel->timers);
    outage_watch(request);
    enqueue(request, false);
}

static void postpone(struct request *request)
{
    struct channel *channel = request->channel;
    nanos delay = min_i64(POSTPONE_MIN << min_u64(request->postponements++, 6), POSTPONE_MAX);
    channel->suspects -= request->suspect;
    request->suspect = false;
    outage_unwatch(request);
    request_move(request, &channel->postponed, false);
    request->timer.fire = resume;
    timer_arm(channel->timers, &request->timer, timers_now(channel->timers) + delay);
}

void channel_answered(struct request *request, int outcome)
{
    struct channel *channel = request->channel;
    bool bad = outcome == FAULT_MALFORMED || outcome == FAULT_FRAGMENTED;
    if (bad && ++request->bad_replies < BAD_REPLIES_MAX) {
        channel_resend(request);
    } else if (outcome == FAULT_LATER && !channel->policy.impatient) {
        postpone(request);
    } else {
        if (bad || outcome == FAULT_DENIED)
            outage_complain(channel, outcome);
        channel_finish(request, outcome);
    }
}

static bool has_room(const struct channel *channel)
{
    unsigned in_flight = 0;
    for (unsigned i = 0; i < channel->policy.lanes; i++)
        in_flight += channel->lanes[i].sent_count;
    if (channel->suspects)
        return in_flight == 0;
    return !channel->route->datagrams || in_flight < channel->pacing.window;
}

static bool takes_bulk(const struct lane *lane)
{
    return !lane->link->congested && lane->unflushed < BATCH_BYTES;
}

/* The open lane with the least ahead of a new request. */
static struct lane *best_lane(struct channel *channel, bool bulk)
{
    struct lane *best = NULL;
    for (unsigned i = 0; i < channel->policy.lanes; i++) {
        struct lane *lane = &channel->lanes[i];
        if (lane->state != LANE_OPEN || (bulk && !takes_bulk(lane)))
            continue;
        if (!best || lane->sent_count < best->sent_count)
            best = lane;
    }
    return best;
}

static void send_from(struct channel *channel, struct request_queue *queue)
{
    struct lane *lane;
    while (!TAILQ_EMPTY(queue) && has_room(channel) &&
           (lane = best_lane(channel, queue == &channel->bulk)))
        lane_send(lane, TAILQ_FIRST(queue));
}

static bool flush_lanes(struct channel *channel)
{
    bool flushed = false;
    for (unsigned i = 0; i < channel->policy.lanes; i++) {
        struct lane *lane = &channel->lanes[i];
        if (lane->unflushed && lane->state == LANE_OPEN) {
            lane->unflushed = 0;
            lane->link->flush(lane->link);
            flushed = true;
        }
    }
    return flushed;
}

static void dispatch(struct timer *timer)
{
    struct channel *channel = CONTAINER_OF(timer, struct channel, dispatch);
    if (channel->aborted) {
        channel_fail_all(channel, ESHUTDOWN);
        return;
    }
    if (TAILQ_EMPTY(&channel->urgent) && TAILQ_EMPTY(&channel->bulk))
        return;
    for (unsigned i = 0; i < channel->policy.lanes; i++)
        if (channel->lanes[i].state == LANE_CLOSED)
            lane_dial(&channel->lanes[i]);
    do {
        send_from(channel, &channel->urgent);
        send_from(channel, &channel->bulk);
    } while (flush_lanes(channel));
}

void channel_init(struct channel *channel, const struct channel_policy *policy, struct route *route,
                  struct timers *timers, struct stats *stats)
{
    *channel = (struct channel){
        .policy = *policy,
        .route = route,
        .timers = timers,
        .stats = stats,
        .dispatch.fire = dispatch,
    };
    TAILQ_INIT(&channel->urgent);
    TAILQ_INIT(&channel->bulk);
    TAILQ_INIT(&channel->postponed);
    for (unsigned i = 0; i < NFS_NCONNECT_MAX; i++)
        lane_init(&channel->lanes[i], channel);
    outage_init(channel);
    pacing_init(&channel->pacing, policy->timeo);
    /* The server's duplicate cache may remember the XIDs of an earlier mount. */
    channel->next_xid = (uint32_t)random_u64();
}

void channel_set_policy(struct channel *channel, const struct channel_policy *policy)
{
    channel->policy = *policy;
    channel->pacing.timeo = policy->timeo;
    timer_cancel(channel->timers, &channel->patience);
}

void channel_abort(struct channel *channel)
{
    channel->aborted = true;
    channel_wake(channel);
}

void channel_close(struct channel *channel)
{
    close_lanes(channel);
    struct request *request;
    while ((request = any_unsent(channel)))
        release(request);
    timer_cancel(channel->timers, &channel->dispatch);
    timer_cancel(channel->timers, &channel->patience);
}
