/*
 * Links that delay, reorder and lose calls and replies, and the cuts and crashes that end them.
 *
 * One thing never happens: a call running after the client has had another reply to it. No NFSv3
 * client can guard against that, only the server's duplicate cache.
 */
#include <stdlib.h>

#include "sim.h"

struct fake_transport {
    struct rpc_transport link;
    struct timer timer; /* Opens it, and later ends its congestion. */
    bool silent;
    TAILQ_HEAD(, message) messages;
    TAILQ_ENTRY(fake_transport) all;
};

/* A call on its way there, and then its reply on the way back. */
struct message {
    struct fake_transport *link;
    struct rpc_call *rpc;
    struct call call;
    bool executed;
    int outcome;
    struct timer timer;
    TAILQ_ENTRY(message) on_link;
    char data[];
};

static TAILQ_HEAD(, fake_transport) links = TAILQ_HEAD_INITIALIZER(links);
static struct rpc_dialer dialer;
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

static void discard_copies(struct fake_transport *fake, const struct rpc_call *rpc)
{
    struct message *message;
    struct message *next;
    TAILQ_FOREACH_SAFE(message, &fake->messages, on_link, next)
        if (!rpc || message->rpc == rpc)
            discard(message);
}

static void deliver(struct message *message)
{
    struct fake_transport *fake = message->link;
    struct rpc_call *rpc = message->rpc;
    struct call *call = call_of(rpc);
    const struct io *io = &message->call.io;
    int outcome = message->outcome;
    if (!outcome && rpc->bad_replies < 2 && mishap())
        outcome = RPC_MALFORMED;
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
    discard_copies(fake, rpc);
    rpc_connection_replied(fake->link.connection, rpc, outcome);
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
        message->outcome = mishap() ? RPC_LATER : server_execute(&message->call);
        arm_after(timer, some_delay());
    }
}

static int send_request(struct rpc_transport *link, struct rpc_call *rpc)
{
    struct fake_transport *fake = CONTAINER_OF(link, struct fake_transport, link);
    bool moves_data = rpc->procedure == PROC_READ || rpc->procedure == PROC_WRITE;
    const struct io *io = moves_data ? &call_of(rpc)->io : &(struct io){0};
    struct message *message = malloc(sizeof *message + io->length);
    *message =
        (struct message){.link = fake, .rpc = rpc, .call = *call_of(rpc), .timer.fire = arrive};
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
    struct rpc_transport *link = &CONTAINER_OF(timer, struct fake_transport, timer)->link;
    link->congested = false;
    rpc_connection_drained(link->connection);
}

static void flush(struct rpc_transport *link)
{
    struct fake_transport *fake = CONTAINER_OF(link, struct fake_transport, link);
    if (link->congested || !one_in(8))
        return;
    link->congested = true;
    fake->timer.fire = drain;
    arm_after(&fake->timer, some_delay());
}

static void close_transport(struct rpc_transport *link)
{
    struct fake_transport *fake = CONTAINER_OF(link, struct fake_transport, link);
    discard_copies(fake, NULL);
    timer_cancel(&timers, &fake->timer);
    TAILQ_REMOVE(&links, fake, all);
    free(fake);
}

static void answer_dial(struct timer *timer)
{
    struct fake_transport *fake = CONTAINER_OF(timer, struct fake_transport, timer);
    if (dialer.datagrams || timers.fake_now >= down_until)
        rpc_connection_opened(fake->link.connection);
    else if (one_in(2))
        rpc_connection_failed(fake->link.connection, ECONNREFUSED);
}

static struct rpc_transport *dial(struct rpc_dialer *base, struct rpc_connection *connection,
                                  bool doubtful)
{
    (void)base;
    (void)doubtful;
    struct fake_transport *fake = malloc(sizeof *fake);
    *fake = (struct fake_transport){
        .link = {.connection = connection,
                 .send = send_request,
                 .flush = flush,
                 .close = close_transport},
        .timer.fire = answer_dial,
    };
    TAILQ_INIT(&fake->messages);
    TAILQ_INSERT_TAIL(&links, fake, all);
    arm_after(&fake->timer, some_delay());
    return &fake->link;
}

/* A peer may vanish without a reset. A datagram socket outlives that. */
static void cut(struct fake_transport *fake)
{
    discard_copies(fake, NULL);
    if (one_in(4))
        fake->silent = !dialer.datagrams;
    else
        rpc_connection_failed(fake->link.connection, ECONNRESET);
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
    struct fake_transport *fake;
    TAILQ_FOREACH(fake, &links, all) {
        if (crash || one_in(2)) {
            cut(fake);
            totals->cuts += !crash;
        }
    }
}

struct rpc_dialer *network_start(bool datagrams)
{
    dialer = (struct rpc_dialer){.dial = dial, .datagrams = datagrams};
    faulty = true;
    down_until = 0;
    transmissions_at_last = totals->transmissions;
    latency = (nanos)(1 + draw(20)) * MILLISECOND;
    mishap_odds = (datagrams ? 10 : 100) << draw(5);
    fault_timer.fire = strike;
    arm_after(&fault_timer, latency);
    return &dialer;
}

void network_heal(void)
{
    faulty = false;
    timer_cancel(&timers, &fault_timer);
}
