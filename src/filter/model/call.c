/*
 * A call goes to the real server at once. Meanwhile its journey is played through the model, and
 * the caller hears of the result when both have ended, so the real server's time is not added.
 *
 *   step          at its time
 *   send_request  the request takes the link
 *   serve         the server takes the request
 *   reply         the reply takes the link, once the real reply has given its length
 *   resend        the request or the reply was lost, and the timeout has passed
 *   deliver       the caller gets the result
 *
 * Each step's time is reckoned from the time of the step before, never from the clock, so a late
 * wake-up does not carry into the schedule.
 */
#include "filter/model/call.h"

#include <stdlib.h>

#include "filter/model/message_size.h"

/* A call this soon after a late delivery is taken to have waited for it, and is backdated. */
#define FOLLOW_UP (5 * MILLISECOND)
/* Enough for a busy machine or a slow fsync. An outage must not be followed by a long sprint. */
#define CATCH_UP_MAX (100 * MILLISECOND)
/* A call makes up at most this, or a quarter of its time: clients size their windows by latency. */
#define INSTALMENT MILLISECOND
/* The default of timeo over UDP. */
#define FIRST_TIMEOUT (1100 * MILLISECOND)
/* A loss that no large RPC survives would otherwise hold written data for ever. */
enum { TRANSMISSIONS_MAX = 64 };

struct journey {
    struct journeys *all;
    struct call *call;
    void (*done)(struct call *call); /* The caller's, with its context. */
    void *context;
    nanos submitted;
    nanos began;   /* In the model: earlier, if it was backdated. */
    bool answered; /* By the real server. */
    bool served;   /* By the modelled one. */

    void (*step)(struct journey *journey); /* Null while it waits for the window. */
    nanos time;                            /* Of `step`. */
    struct timer timer;

    nanos sent; /* The latest transmission. */
    nanos timeout;
    unsigned timeouts;
    TAILQ_ENTRY(journey) link;
};

static void send_request(struct journey *journey);

static void schedule(struct journey *journey, void (*step)(struct journey *), nanos time)
{
    journey->step = step;
    journey->time = time;
    timer_arm(journey->all->timers, &journey->timer, time);
}

static void take_step(struct timer *timer)
{
    struct journey *journey = CONTAINER_OF(timer, struct journey, timer);
    journey->step(journey);
}

/* A link that loses nothing stands for TCP as well, whose window is no limit here. */
static bool is_paced(const struct model_tunables *model)
{
    return model->link_timeout == AUTO && (model->link_loss || model->link_burst_loss);
}

static void admit_waiting(struct journeys *all, nanos time)
{
    struct journey *journey;
    while ((journey = TAILQ_FIRST(&all->waiting)) &&
           (!is_paced(&all->model) || all->travelling_count < all->pacing.window)) {
        TAILQ_REMOVE(&all->waiting, journey, link);
        TAILQ_INSERT_TAIL(&all->travelling, journey, link);
        all->travelling_count++;
        journey->time = max_i64(journey->time, time);
        send_request(journey);
    }
}

static void note_delivery(const struct journey *journey)
{
    struct journeys *all = journey->all;
    enum proc proc = call_proc(journey->call);
    nanos now = timers_now(all->timers);
    nanos late = now - journey->time;
    all->lateness[proc] = (struct lateness){min_i64(late, CATCH_UP_MAX), now};
    all->stats->count.model_overrun += late - all->lateness[proc].amount;
    all->stats->now.rpcs_in_flight--;
    stats_rpc_latency(all->stats, proc, now - journey->submitted);
    pacing_answered(&all->pacing, proc, journey->timeouts, journey->time - journey->sent,
                    all->travelling_count);
}

static void deliver(struct journey *journey)
{
    struct journeys *all = journey->all;
    struct call *call = journey->call;
    nanos duration = journey->time - journey->began;
    nanos earliest = journey->submitted + duration - max_i64(duration / 4, INSTALMENT);
    if (timers_now(all->timers) < earliest) {
        timer_arm(all->timers, &journey->timer, earliest);
        return;
    }
    note_delivery(journey);
    TAILQ_REMOVE(&all->travelling, journey, link);
    all->travelling_count--;
    admit_waiting(all, timers_now(all->timers) - all->lateness[call_proc(call)].amount);

    call->done = journey->done;
    call->context = journey->context;
    call->modelled = false;
    free(journey);
    call->done(call);
}

static void resend(struct journey *journey)
{
    struct journeys *all = journey->all;
    pacing_lost(&all->pacing, call_proc(journey->call), journey->timeouts, journey->sent,
                journey->time);
    journey->timeouts++;
    all->stats->count.model_retrans++;
    send_request(journey);
}

/* Goes on to `next` if the message gets through. */
static void carry(struct journey *journey, enum way way, uint64_t bytes,
                  void (*next)(struct journey *))
{
    struct journeys *all = journey->all;
    struct passage passage = link_carry(&all->link, way, bytes, journey->time);
    if (!passage.lost_fragments) {
        schedule(journey, next, passage.arrival);
    } else if (journey->timeouts + 1 == TRANSMISSIONS_MAX) {
        all->stats->count.model_forced++;
        schedule(journey, next, passage.arrival);
    } else {
        all->stats->count.model_lost_fragments += passage.lost_fragments;
        schedule(journey, resend, max_i64(journey->sent + journey->timeout, passage.arrival));
    }
}

static void reply(struct journey *journey)
{
    if (journey->answered)
        carry(journey, TO_CLIENT, reply_bytes(journey->call), deliver);
}

static void serve(struct journey *journey)
{
    struct server *server = &journey->all->server;
    schedule(journey, reply,
             journey->served ? server_repeat(server, journey->time)
                             : server_serve(server, journey->call, journey->time));
    journey->served = true;
}

static void send_request(struct journey *journey)
{
    const struct journeys *all = journey->all;
    journey->sent = journey->time;
    journey->timeout =
        all->model.link_timeout == AUTO
            ? pacing_timeout(&all->pacing, call_proc(journey->call), journey->timeouts)
            : (nanos)all->model.link_timeout;
    carry(journey, TO_SERVER, request_bytes(journey->call), serve);
}

static void take_answer(struct call *call)
{
    struct journey *journey = call->context;
    journey->answered = true;
    journey->all->stats->now.rpcs_in_flight++; /* The real backend has stopped counting it. */
    if (journey->step == reply)
        schedule(journey, reply, journey->time);
}

void journey_begin(struct journeys *journeys, struct call *call)
{
    struct journey *journey = malloc(sizeof *journey);
    if (!journey)
        return;
    nanos now = timers_now(journeys->timers);
    const struct lateness *lateness = &journeys->lateness[call_proc(call)];
    nanos began = now - lateness->delivered_at <= FOLLOW_UP ? now - lateness->amount : now;
    *journey = (struct journey){
        .all = journeys,
        .call = call,
        .done = call->done,
        .context = call->context,
        .submitted = now,
        .began = began,
        .time = began,
        .timer.fire = take_step,
    };
    call->done = take_answer;
    call->context = journey;
    call->modelled = true;
    journeys->stats->count.model_calls++;
    TAILQ_INSERT_TAIL(&journeys->waiting, journey, link);
    admit_waiting(journeys, journey->time);
}

void journeys_remodel(struct journeys *journeys, const struct model_tunables *model)
{
    journeys->model = *model;
    link_init(&journeys->link, &journeys->model);
    server_init(&journeys->server, &journeys->model);
    pacing_init(&journeys->pacing, FIRST_TIMEOUT);
    memset(journeys->lateness, 0, sizeof journeys->lateness);

    nanos now = timers_now(journeys->timers);
    struct journey *journey;
    while ((journey = TAILQ_LAST(&journeys->travelling, journey_queue))) {
        TAILQ_REMOVE(&journeys->travelling, journey, link);
        TAILQ_INSERT_HEAD(&journeys->waiting, journey, link);
        timer_cancel(journeys->timers, &journey->timer);
        journey->step = NULL;
        journey->began = journey->submitted;
        journey->time = now;
        journey->timeouts = 0;
        journey->served = false;
    }
    journeys->travelling_count = 0;
    admit_waiting(journeys, now);
}

void journeys_init(struct journeys *journeys, struct timers *timers, struct stats *stats)
{
    *journeys = (struct journeys){.timers = timers, .stats = stats};
    TAILQ_INIT(&journeys->waiting);
    TAILQ_INIT(&journeys->travelling);
}
