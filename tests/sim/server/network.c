/*
 * Transports that delay, reorder and lose calls and replies, and the cuts and crashes that end
 * them.
 *
 * A call may take seconds inside the server, and runs on when its connection is gone. As in
 * nfs-ganesha, a duplicate cache knows a change by source port and XID: it drops a copy of one that
 * is running, and repeats the reply of one that has run. Any other copy runs again.
 */
#include <stdlib.h>

#include "base/hash.h"
#include "../sim.h"

struct fake_transport {
    struct rpc_transport transport;
    struct timer timer; /* Opens it, and later ends its congestion. */
    uint16_t port;
    bool silent;
    TAILQ_ENTRY(fake_transport) all;
};

enum stage { ON_THE_WAY, RUNNING, ON_THE_WAY_BACK };

/* One transmission of a call, and then its reply. */
struct message {
    struct fake_transport *via; /* Null once that is closed or cut. */
    uint64_t key;               /* The source port and the XID. */
    enum stage stage;
    struct call call;
    struct handle handle;
    int outcome;
    struct timer timer;
    TAILQ_ENTRY(message) all;
    char data[];
};

struct cached_reply {
    UT_hash_handle hh;
    uint64_t key;
    bool running;
    int outcome;
    struct call call;
};

static TAILQ_HEAD(, message) messages = TAILQ_HEAD_INITIALIZER(messages);
static struct cached_reply *duplicate_cache;
static uint16_t last_port;
static TAILQ_HEAD(, fake_transport) transports = TAILQ_HEAD_INITIALIZER(transports);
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
    TAILQ_REMOVE(&messages, message, all);
    free(message);
}

static void discard_travelling(const struct fake_transport *fake)
{
    struct message *message;
    struct message *next;
    TAILQ_FOREACH_SAFE(message, &messages, all, next) {
        if (message->via == fake && message->stage == RUNNING)
            message->via = NULL;
        else if (message->via == fake)
            discard(message);
    }
}

static void forget_everything(void)
{
    struct message *message;
    struct message *next;
    TAILQ_FOREACH_SAFE(message, &messages, all, next)
        discard(message);
    struct cached_reply *cached = duplicate_cache;
    HASH_CLEAR(hh, duplicate_cache);
    for (struct cached_reply *following; cached; cached = following) {
        following = cached->hh.next;
        free(cached);
    }
}

static void deliver(const struct message *message)
{
    struct rpc_connection *connection = message->via->transport.connection;
    struct rpc_call *rpc = rpc_connection_find(connection, (uint32_t)message->key);
    if (!rpc)
        return;
    struct call *call = call_of(rpc);
    const struct io *io = &message->call.io;
    int outcome = message->outcome;
    if (!outcome && rpc->bad_replies < 2 && mishap())
        outcome = RPC_MALFORMED;
    if (call->op == OP_READ) /* libnfs 6 fills the buffer before it knows. */
        memset(call->io.data, '?', call->io.length);
    if (!outcome)
        call->object = message->call.object;
    if (!outcome && call->op != OP_SETATTR) {
        call->io.count = io->count;
        call->io.eof = io->eof;
        call->io.committed = io->committed;
        call->io.verifier = io->verifier;
        if (call->op == OP_READ)
            memcpy(call->io.data, message->data, io->count);
    }
    rpc_connection_replied(connection, rpc, outcome);
}

static struct cached_reply *find_cached(const struct message *message)
{
    struct cached_reply *cached;
    HASH_FIND(hh, duplicate_cache, &message->key, sizeof message->key, cached);
    return cached;
}

static void send_back(struct message *message)
{
    message->stage = ON_THE_WAY_BACK;
    arm_after(&message->timer, some_delay());
}

static void reach_server(struct message *message)
{
    struct cached_reply *cached = find_cached(message);
    if (cached && cached->running) {
        totals->late_duplicates++;
        discard(message);
        return;
    }
    if (cached) {
        message->outcome = cached->outcome;
        message->call = cached->call;
        send_back(message);
        return;
    }
    if (op_properties[message->call.op].changes) {
        cached = malloc(sizeof *cached);
        *cached = (struct cached_reply){.key = message->key, .running = true};
        HASH_ADD(hh, duplicate_cache, key, sizeof cached->key, cached);
    }
    message->stage = RUNNING;
    arm_after(&message->timer, faulty && one_in(30) ? (nanos)draw_scaled(5000) * MILLISECOND : 0);
}

static void execute(struct message *message)
{
    message->outcome = mishap() ? RPC_LATER : server_execute(&message->call);
    struct cached_reply *cached = find_cached(message);
    if (cached) {
        cached->running = false;
        cached->outcome = message->outcome;
        cached->call = message->call;
    }
    if (message->via)
        send_back(message);
    else
        discard(message);
}

static void step(struct timer *timer)
{
    struct message *message = CONTAINER_OF(timer, struct message, timer);
    if (message->stage == RUNNING) {
        execute(message);
    } else if (message->via->silent || timers.fake_now < down_until || mishap()) {
        discard(message);
    } else if (message->stage == ON_THE_WAY) {
        reach_server(message);
    } else {
        deliver(message);
        discard(message);
    }
}

static struct fake_transport *fake_of(struct rpc_transport *transport)
{
    return CONTAINER_OF(transport, struct fake_transport, transport);
}

static int send_call(struct rpc_transport *transport, struct rpc_call *rpc)
{
    struct message *message = malloc(sizeof *message + rpc->length);
    *message = (struct message){
        .via = fake_of(transport),
        .key = (uint64_t)fake_of(transport)->port << 32 | rpc->xid,
        .call = *call_of(rpc),
        .timer.fire = step,
    };
    handle_copy(&message->handle, message->call.handle);
    message->call.handle = &message->handle;
    if (rpc->length)
        message->call.io.data = message->data;
    if (rpc->payload)
        pieces_copy(rpc->payload, message->data);
    TAILQ_INSERT_TAIL(&messages, message, all);
    arm_after(&message->timer, some_delay());
    totals->transmissions++;
    return 0;
}

static void drain(struct timer *timer)
{
    rpc_connection_set_congested(
        CONTAINER_OF(timer, struct fake_transport, timer)->transport.connection, false);
}

static void flush(struct rpc_transport *transport)
{
    struct fake_transport *fake = fake_of(transport);
    if (transport->congested || !one_in(8))
        return;
    rpc_connection_set_congested(transport->connection, true);
    fake->timer.fire = drain;
    arm_after(&fake->timer, some_delay());
}

static void close_transport(struct rpc_transport *transport)
{
    struct fake_transport *fake = fake_of(transport);
    discard_travelling(fake);
    timer_cancel(&timers, &fake->timer);
    TAILQ_REMOVE(&transports, fake, all);
    free(fake);
}

static void answer_dial(struct timer *timer)
{
    struct fake_transport *fake = CONTAINER_OF(timer, struct fake_transport, timer);
    if (dialer.datagrams || timers.fake_now >= down_until)
        rpc_connection_opened(fake->transport.connection);
    else if (one_in(2))
        rpc_connection_failed(fake->transport.connection, ECONNREFUSED);
}

static struct rpc_transport *dial(struct rpc_dialer *base, struct rpc_connection *connection,
                                  bool doubtful)
{
    (void)base;
    (void)doubtful;
    if (!connection->source_port)
        connection->source_port = ++last_port;
    struct fake_transport *fake = malloc(sizeof *fake);
    *fake = (struct fake_transport){
        .port = connection->source_port,
        .transport = {.connection = connection,
                      .send = send_call,
                      .flush = flush,
                      .close = close_transport},
        .timer.fire = answer_dial,
    };
    TAILQ_INSERT_TAIL(&transports, fake, all);
    arm_after(&fake->timer, some_delay());
    return &fake->transport;
}

/* A peer may vanish without a reset. A datagram socket outlives that. */
static void cut(struct fake_transport *fake)
{
    discard_travelling(fake);
    if (one_in(4))
        fake->silent = !dialer.datagrams;
    else
        rpc_connection_failed(fake->transport.connection, ECONNRESET);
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
        forget_everything();
        server_crash();
        app_check_acknowledged();
        down_until = timers.fake_now + (nanos)draw_scaled(10000) * MILLISECOND;
        totals->crashes++;
    }
    struct fake_transport *fake;
    TAILQ_FOREACH(fake, &transports, all) {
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
    last_port = 0;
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

void network_stop(void)
{
    forget_everything();
}
