/*
 * Links that delay, reorder and lose calls and replies, and the cuts and crashes that end them.
 *
 * One thing never happens: a call running after the client has had another reply to it. No NFSv3
 * client can guard against that, only the server's duplicate cache.
 */
#include <stdlib.h>

#include "sim.h"

struct fake_link {
    struct link link;
    struct timer timer; /* Opens it, and later ends its congestion. */
    bool silent;
    TAILQ_HEAD(, message) messages;
    TAILQ_ENTRY(fake_link) all;
};

/* A call on its way there, and then its reply on the way back. */
struct message {
    struct fake_link *link;
    struct request *request;
    struct call call;
    bool executed;
    int outcome;
    struct timer timer;
    TAILQ_ENTRY(message) on_link;
    char data[];
};

static TAILQ_HEAD(, fake_link) links = TAILQ_HEAD_INITIALIZER(links);
static struct route route;
static struct timer fault_timer;
static bool faulty;
static nanos down_until;
static uint64_t transmissions_at_last; /* At the last cut or crash. */
static nanos latency;
static uint64_t mishap_odds; /* For each message. */

static nanos some_delay(void)
{
    return 1 + (nanos)draw((uint64_t)(one_in(20) ? 20 * latency : latency));
}

static bool mishap(void)
{
    return faulty && one_in(mishap_odds);
}

static void discard(struct message *message)
{
    timer_cancel(&timers, &message->timer);
    TAILQ_REMOVE(&message->link->messages, message, on_link);
    free(message);
}

static void discard_copies(struct fake_link *fake, const struct request *request)
{
    struct message *message;
    struct message *next;
    TAILQ_FOREACH_SAFE(message, &fake->messages, on_link, next)
        if (!request || message->request == request)
            discard(message);
}

static void deliver(struct message *message)
{
    struct fake_link *fake = message->link;
    struct request *request = message->request;
    struct call *call = request->call;
    const struct io *io = &message->call.io;
    int outcome = message->outcome;
    if (!outcome && request->bad_replies < 2 && mishap())
        outcome = FAULT_MALFORMED;
    if (call->op == OP_READ) /* libnfs 6 fills the buffer before it knows. */
        memset(call->io.data, '?', call->io.length);
    if (!outcome) {
        call->object = message->call.object;
    }
    if (!outcome && call->op != OP_SETATTR) {
        call->io.count = io->count;
        call->io.eof = io->eof;
        call->io.committed = io->committed;
        call->io.verifier = io->verifier;
        if (call->op == OP_READ)
            memcpy(call->io.data, message->data, io->count);
    }
    discard_copies(fake, request);
    lane_replied(fake->link.lane, request, outcome);
}

static void arrive(struct timer *timer)
{
    struct message *message = CONTAINER_OF(timer, struct message, timer);
    if (message->link->silent || timers.fake_now < down_until || mishap()) {
        discard(message);
    } else if (message->executed) {
        deliver(message);
    } else {
        message->executed = true;
        message->outcome = mishap() ? FAULT_LATER : server_execute(&message->call);
        arm_after(timer, some_delay());
    }
}

static int send_request(struct link *link, struct request *request)
{
    struct fake_link *fake = CONTAINER_OF(link, struct fake_link, link);
    bool moves_data = request->proc == PROC_READ || request->proc == PROC_WRITE;
    const struct io *io = moves_data ? &request->call->io : &(struct io){0};
    struct message *message = malloc(sizeof *message + io->length);
    *message = (struct message){
        .link = fake, .request = request, .call = *request->call, .timer.fire = arrive};
    if (moves_data)
        message->call.io.data = message->data;
    if (io->pieces)
        pieces_copy(io->pieces, message->data);
    TAILQ_INSERT_TAIL(&fake->messages, message, on_link);
    arm_after(&message->timer, some_delay());
    totals->transmissions++;
    return 0;
}

static void drain(struct timer *timer)
{
    struct link *link = &CONTAINER_OF(timer, struct fake_link, timer)->link;
    link->congested = false;
    lane_drained(link->lane);
}

static void flush(struct link *link)
{
    struct fake_link *fake = CONTAINER_OF(link, struct fake_link, link);
    if (link->congested || !one_in(8))
        return;
    link->congested = true;
    fake->timer.fire = drain;
    arm_after(&fake->timer, some_delay());
}

static void close_link(struct link *link)
{
    struct fake_link *fake = CONTAINER_OF(link, struct fake_link, link);
    discard_copies(fake, NULL);
    timer_cancel(&timers, &fake->timer);
    TAILQ_REMOVE(&links, fake, all);
    free(fake);
}

static void answer_dial(struct timer *timer)
{
    struct fake_link *fake = CONTAINER_OF(timer, struct fake_link, timer);
    if (route.datagrams || timers.fake_now >= down_until)
        lane_opened(fake->link.lane);
    else if (one_in(2))
        lane_failed(fake->link.lane, ECONNREFUSED);
}

static struct link *dial(struct route *base, struct lane *lane, bool doubtful)
{
    (void)base;
    (void)doubtful;
    struct fake_link *fake = malloc(sizeof *fake);
    *fake = (struct fake_link){
        .link = {.lane = lane, .send = send_request, .flush = flush, .close = close_link},
        .timer.fire = answer_dial,
    };
    TAILQ_INIT(&fake->messages);
    TAILQ_INSERT_TAIL(&links, fake, all);
    arm_after(&fake->timer, some_delay());
    return &fake->link;
}

/* A peer may vanish without a reset. A datagram socket outlives that. */
static void cut(struct fake_link *fake)
{
    discard_copies(fake, NULL);
    if (one_in(4))
        fake->silent = !route.datagrams;
    else
        lane_failed(fake->link.lane, ECONNRESET);
}

static void strike(struct timer *timer)
{
    arm_after(timer, 1 + (nanos)draw((uint64_t)(30 * latency)));
    /* An idle client would suffer them by the thousand, to no purpose. */
    if (totals->transmissions == transmissions_at_last || timers.fake_now < down_until)
        return;
    transmissions_at_last = totals->transmissions;
    bool crash = one_in(3);
    if (crash) {
        server_crash();
        app_check_acknowledged();
        down_until = timers.fake_now + (nanos)draw_scaled(10000) * MILLISECOND;
        totals->crashes++;
    }
    struct fake_link *fake;
    TAILQ_FOREACH(fake, &links, all) {
        if (crash || one_in(2)) {
            cut(fake);
            totals->cuts += !crash;
        }
    }
}

struct route *network_start(bool datagrams)
{
    route = (struct route){.dial = dial, .datagrams = datagrams};
    faulty = true;
    down_until = 0;
    transmissions_at_last = totals->transmissions;
    latency = (nanos)(1 + draw(20)) * MILLISECOND;
    mishap_odds = (datagrams ? 10 : 100) << draw(5);
    fault_timer.fire = strike;
    arm_after(&fault_timer, latency);
    return &route;
}

void network_heal(void)
{
    faulty = false;
    timer_cancel(&timers, &fault_timer);
}
