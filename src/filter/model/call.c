/*
 * A call goes to the real server at once. Meanwhile it is played through the model, and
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

#include <errno.h>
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

struct model_call {
    struct model_calls *all;
    struct call *call;
    void (*done)(struct call *call); /* The caller's, with its context. */
    void *context;
    bool (*worth_sending)(struct call *call); /* The caller's too: the model asks it instead. */
    unsigned losses;
    bool withdrawn;
    nanos submitted;
    nanos began;   /* In the model: earlier, if it was backdated. */
    bool answered; /* By the real server. */
    bool served;   /* By the modelled one. */

    void (*step)(struct model_call *modelled); /* Null while it waits for the window. */
    nanos time;                                /* Of `step`. */
    struct timer timer;

    nanos first_sent;
    nanos sent; /* The latest transmission. */
    nanos timeout;
    unsigned timeouts;
    TAILQ_ENTRY(model_call) link;
};

static void send_request(struct model_call *modelled);

static bool moves_data(const struct call *call)
{
    return call->op == OP_READ || call->op == OP_WRITE;
}

static void schedule(struct model_call *modelled, void (*step)(struct model_call *), nanos time)
{
    modelled->step = step;
    modelled->time = time;
    timer_arm(modelled->all->timers, &modelled->timer, time);
}

static void take_step(struct timer *timer)
{
    struct model_call *modelled = CONTAINER_OF(timer, struct model_call, timer);
    modelled->step(modelled);
}

/* A link that loses nothing stands for TCP as well, whose window is no limit here. */
static bool is_paced(const struct model_tunables *model)
{
    return model->link_timeout == AUTO && (model->link_loss || model->link_burst_loss);
}

static void admit_waiting(struct model_calls *all, nanos time)
{
    struct model_call *modelled;
    while ((modelled = TAILQ_FIRST(&all->waiting)) &&
           (!is_paced(&all->model) || all->in_flight_count < all->retransmit.window)) {
        TAILQ_REMOVE(&all->waiting, modelled, link);
        TAILQ_INSERT_TAIL(&all->in_flight, modelled, link);
        all->in_flight_count++;
        modelled->first_sent = modelled->time = max_i64(modelled->time, time);
        send_request(modelled);
    }
}

static void end_timing(const struct model_call *modelled, nanos now)
{
    const struct call *call = modelled->call;
    struct timed_call timed = call_timed(call, call_proc(call), !call->error);
    timed.submitted = modelled->submitted;
    timed.sent = max_i64(modelled->sent, modelled->submitted);
    timed.clean = !modelled->timeouts;
    timing_call_ended(&modelled->all->stats->timing, &timed, now);
}

static void note_delivery(const struct model_call *modelled)
{
    struct model_calls *all = modelled->all;
    enum proc proc = call_proc(modelled->call);
    nanos now = timers_now(all->timers);
    nanos late = now - modelled->time;
    all->lateness[modelled->call->op] = (struct lateness){min_i64(late, CATCH_UP_MAX), now};
    all->stats->count.model_overrun += late - all->lateness[modelled->call->op].amount;
    all->stats->now.rpcs_in_flight--;
    stats_rpc_latency(all->stats, proc, now - modelled->submitted);
    end_timing(modelled, now);
    if (!modelled->withdrawn)
        retransmit_answered(&all->retransmit, proc_timer_class(proc), modelled->timeouts,
                            modelled->time - modelled->sent, all->in_flight_count);
}

static void deliver(struct model_call *modelled)
{
    struct model_calls *all = modelled->all;
    struct call *call = modelled->call;
    nanos duration = modelled->time - modelled->began;
    nanos earliest = modelled->submitted + duration - max_i64(duration / 4, INSTALMENT);
    if (timers_now(all->timers) < earliest) {
        timer_arm(all->timers, &modelled->timer, earliest);
        return;
    }
    if (modelled->withdrawn && !call->error)
        call->error = EMSGSIZE;
    if (moves_data(call)) {
        call->io.losses = (unsigned)max_u64(call->io.losses, modelled->losses);
        call->io.sent_at = max_i64(call->io.sent_at, modelled->first_sent);
        call->io.worth_sending = modelled->worth_sending;
    }
    note_delivery(modelled);
    TAILQ_REMOVE(&all->in_flight, modelled, link);
    all->in_flight_count--;
    admit_waiting(all, timers_now(all->timers) - all->lateness[call->op].amount);

    call->done = modelled->done;
    call->context = modelled->context;
    call->modelled = false;
    free(modelled);
    call->done(call);
}

static void resend(struct model_call *modelled)
{
    struct model_calls *all = modelled->all;
    retransmit_lost(&all->retransmit, proc_timer_class(call_proc(modelled->call)),
                    modelled->timeouts, modelled->sent, modelled->time);
    modelled->timeouts++;
    modelled->losses++;
    all->stats->count.model_retrans++;
    timing_call_resent(&all->stats->timing, timers_now(all->timers));
    send_request(modelled);
}

/* Goes on to `next` if the message gets through. */
static void carry(struct model_call *modelled, enum way way, uint64_t bytes,
                  void (*next)(struct model_call *))
{
    struct model_calls *all = modelled->all;
    struct model_arrival arrival = model_link_carry(&all->link, way, bytes, modelled->time);
    if (!arrival.lost_fragments) {
        schedule(modelled, next, arrival.time);
    } else if (modelled->timeouts + 1 == TRANSMISSIONS_MAX) {
        all->stats->count.model_forced++;
        schedule(modelled, next, arrival.time);
    } else {
        all->stats->count.model_lost_fragments += arrival.lost_fragments;
        schedule(modelled, resend, max_i64(modelled->sent + modelled->timeout, arrival.time));
    }
}

static void reply(struct model_call *modelled)
{
    if (modelled->answered && modelled->withdrawn)
        schedule(modelled, deliver, modelled->time);
    else if (modelled->answered)
        carry(modelled, TO_CLIENT, reply_bytes(modelled->call), deliver);
}

static void serve(struct model_call *modelled)
{
    struct model_server *server = &modelled->all->server;
    schedule(modelled, reply,
             modelled->served ? model_server_repeat(server, modelled->time)
                              : model_server_serve(server, modelled->call, modelled->time));
    modelled->served = true;
}

static void send_request(struct model_call *modelled)
{
    const struct model_calls *all = modelled->all;
    modelled->sent = modelled->time;
    if (modelled->worth_sending) {
        modelled->call->io.losses = modelled->losses;
        modelled->withdrawn = !modelled->worth_sending(modelled->call);
    }
    if (modelled->withdrawn) {
        schedule(modelled, reply, modelled->time);
        return;
    }
    modelled->timeout =
        all->model.link_timeout == AUTO
            ? retransmit_timeout(&all->retransmit, proc_timer_class(call_proc(modelled->call)),
                                 modelled->timeouts)
            : (nanos)all->model.link_timeout;
    carry(modelled, TO_SERVER, request_bytes(modelled->call), serve);
}

static void take_answer(struct call *call)
{
    struct model_call *modelled = call->context;
    modelled->answered = true;
    modelled->all->stats->now.rpcs_in_flight++; /* The real backend has stopped counting it. */
    if (modelled->step == reply)
        schedule(modelled, reply, modelled->time);
}

void model_call_begin(struct model_calls *calls, struct call *call)
{
    struct model_call *modelled = malloc(sizeof *modelled);
    if (!modelled)
        return;
    nanos now = timers_now(calls->timers);
    const struct lateness *lateness = &calls->lateness[call->op];
    nanos began = now - lateness->delivered_at <= FOLLOW_UP ? now - lateness->amount : now;
    *modelled = (struct model_call){
        .all = calls,
        .call = call,
        .done = call->done,
        .context = call->context,
        .submitted = now,
        .began = began,
        .time = began,
        .timer.fire = take_step,
    };
    if (moves_data(call)) {
        modelled->worth_sending = call->io.worth_sending;
        call->io.worth_sending = NULL;
    }
    call->done = take_answer;
    call->context = modelled;
    call->modelled = true;
    calls->stats->count.model_calls++;
    timing_call_began(&calls->stats->timing, now);
    TAILQ_INSERT_TAIL(&calls->waiting, modelled, link);
    admit_waiting(calls, modelled->time);
}

void model_calls_remodel(struct model_calls *calls, const struct model_tunables *model)
{
    calls->model = *model;
    model_link_init(&calls->link, &calls->model);
    model_server_init(&calls->server, &calls->model);
    retransmit_init(&calls->retransmit, FIRST_TIMEOUT);
    memset(calls->lateness, 0, sizeof calls->lateness);

    nanos now = timers_now(calls->timers);
    struct model_call *modelled;
    while ((modelled = TAILQ_LAST(&calls->in_flight, model_call_queue))) {
        TAILQ_REMOVE(&calls->in_flight, modelled, link);
        TAILQ_INSERT_HEAD(&calls->waiting, modelled, link);
        timer_cancel(calls->timers, &modelled->timer);
        modelled->step = NULL;
        modelled->began = modelled->submitted;
        modelled->time = now;
        modelled->timeouts = 0;
        modelled->served = false;
    }
    calls->in_flight_count = 0;
    admit_waiting(calls, now);
}

void model_calls_init(struct model_calls *calls, struct timers *timers, struct stats *stats)
{
    *calls = (struct model_calls){.timers = timers, .stats = stats};
    TAILQ_INIT(&calls->waiting);
    TAILQ_INIT(&calls->in_flight);
}
