/*
 * Transports that delay, reorder and lose calls and replies, and the cuts and crashes that end
 * them.
 *
 * A call may take seconds inside the server, and runs on when its connection is gone. As in
 * nfs-ganesha, a duplicate cache knows a change by source port and XID: it drops a copy of one that
 * is running, and repeats the reply of one that has run. Any other copy runs again.
 *
 * NFSv4 has its slots for that, so there a copy may even arrive long after its connection has gone.
 */
#include "network.h"

#include <assert.h>

#include "base/hash.h"
#include "nfs/nlm/service.h"
#include "nfs/v4/wire/compound.h"
#include "rpc/message.h"
#include "v4/compound.h"

struct fake_dialer {
    struct rpc_dialer dialer;
    unsigned client;
};

struct fake_transport {
    struct rpc_transport transport;
    struct timer timer; /* Opens it, and later ends its congestion. */
    const struct fake_dialer *way;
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
    bool changes;
    struct server_call sent;
    struct served_compound served; /* In its place, if it has a `call`. */
    int outcome;
    struct timer timer;
    TAILQ_ENTRY(message) all;
    _Alignas(struct listed) char data[];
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
static struct fake_dialer dialers[CLIENTS][2]; /* The second for datagrams. */
static struct fault_plan plan;
static struct timer fault_timer;
static bool faulty;
static nanos down_until;
static uint64_t transmissions_at_last; /* At the last cut or crash. */
static nanos latency;
static uint64_t mishap_odds; /* For each message. */

static bool is_listing(enum proc proc)
{
    return proc == PROC_READDIR || proc == PROC_READDIRPLUS;
}

static nanos some_delay(void)
{
    return 1 + (nanos)draw((uint64_t)(faulty && one_in(20) ? 20 * latency : latency));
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
        if (message->via != fake)
            continue;
        message->via = NULL;
        if (message->stage == ON_THE_WAY && message->served.call && one_in(2))
            arm_after(&message->timer, (nanos)draw_scaled(5000) * MILLISECOND);
        else if (message->stage != RUNNING)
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

static void take_listing(struct listing *listing, const struct message *message)
{
    const struct listed *listed = (const void *)message->data;
    *listing = message->sent.call.listing;
    listing->entries = malloc(listing->count * (sizeof *listing->entries + NAME_BYTES) + 1);
    char *names = (char *)(listing->entries + listing->count);
    for (size_t i = 0; i < listing->count; i++) {
        listing->entries[i] = listed[i].entry;
        listing->entries[i].name = strcpy(names + i * NAME_BYTES, listed[i].name);
    }
}

static void take_results(struct call *call, const struct message *message, int outcome)
{
    const struct call *reply = &message->sent.call;
    const struct io *io = &reply->io;
    enum proc proc = message->sent.proc;
    call->object = reply->object;
    call->other = reply->other;
    if (proc == PROC_TESTLOCK && outcome == EAGAIN)
        call->lock = reply->lock;
    if (outcome)
        return;
    if (proc == PROC_READ || proc == PROC_WRITE || proc == PROC_COMMIT) {
        call->io.count = io->count;
        call->io.eof = io->eof;
        call->io.committed = io->committed;
        call->io.verifier = io->verifier;
    }
    if (proc == PROC_READ)
        memcpy(buffer_room(call->io.into), message->data, io->count);
    else if (is_listing(proc))
        take_listing(&call->listing, message);
    else if (proc == PROC_ACCESS)
        call->rights = reply->rights;
    else if (proc == PROC_LOOKUP || proc == PROC_CREATE || proc == PROC_MKDIR)
        call->found = reply->found;
}

static int decode_compound(const struct served_compound *served, struct rpc_call *rpc)
{
    ZDR zdr;
    zdrmem_create(&zdr, served->reply, served->reply_length, ZDR_DECODE);
    int outcome = nfs4_program.own_codec->decode(&zdr, rpc);
    if (outcome == RPC_MALFORMED)
        fail_seed("client %u cannot read a reply", served->client);
    return outcome;
}

static void deliver(const struct message *message)
{
    struct rpc_connection *connection = message->via->transport.connection;
    struct rpc_call *rpc = rpc_connection_find(connection, (uint32_t)message->key);
    if (!rpc)
        return;
    int outcome = message->outcome;
    if (!outcome && rpc->bad_replies < 2 && mishap())
        outcome = RPC_MALFORMED;
    if (rpc->receive.buffer) /* libnfs 6 fills the buffer before it knows. */
        memset(buffer_room(rpc->receive), '?', rpc->length);
    if (outcome != RPC_MALFORMED && message->served.call)
        outcome = decode_compound(&message->served, rpc);
    else if (outcome != RPC_MALFORMED && outcome != RPC_LATER)
        take_results(call_of(rpc), message, outcome);
    trace("client %u: reply %08x arrives", message->sent.client, rpc->xid);
    rpc_connection_replied(connection, rpc, outcome);
    timers.fake_now++; /* Whoever it has woken runs later, as on a real clock. */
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
    if (message->via)
        arm_after(&message->timer, some_delay());
    else
        discard(message);
}

static void start_running(struct message *message)
{
    message->stage = RUNNING;
    arm_after(&message->timer,
              faulty && one_in(plan.spacing) ? (nanos)draw_scaled(5000) * MILLISECOND : 0);
}

static void reach_slot(struct message *message)
{
    if (compound_arrive(&message->served, message->via != NULL))
        send_back(message);
    else
        start_running(message);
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
        message->sent.call = cached->call;
        send_back(message);
        return;
    }
    if (message->changes) {
        cached = malloc(sizeof *cached);
        *cached = (struct cached_reply){.key = message->key, .running = true};
        HASH_ADD(hh, duplicate_cache, key, sizeof cached->key, cached);
    }
    start_running(message);
}

static void execute(struct message *message)
{
    const struct server_call *sent = &message->sent;
    bool later = sent->proc < PROC_LOCK && mishap();
    message->outcome = later ? RPC_LATER : server_execute(&message->sent, message->data);
    trace("client %u: call %08x, %s %d %s %s, gives %d", sent->client, (uint32_t)message->key,
          proc_name(sent->proc), sent->handle.bytes[0], sent->name, sent->to_name,
          message->outcome);
    struct cached_reply *cached = find_cached(message);
    if (cached) {
        cached->running = false;
        cached->outcome = message->outcome;
        cached->call = message->sent.call;
    }
}

static void step(struct timer *timer)
{
    struct message *message = CONTAINER_OF(timer, struct message, timer);
    assert(message->via || message->stage == ON_THE_WAY || message->stage == RUNNING);
    if (message->stage == RUNNING) {
        if (message->served.call)
            compound_run(&message->served, mishap());
        else
            execute(message);
        send_back(message);
    } else if ((message->via && message->via->silent) || timers.fake_now < down_until || mishap()) {
        discard(message);
    } else if (message->stage == ON_THE_WAY) {
        (message->served.call ? reach_slot : reach_server)(message);
    } else {
        deliver(message);
        discard(message);
    }
}

static struct fake_transport *fake_of(struct rpc_transport *transport)
{
    return CONTAINER_OF(transport, struct fake_transport, transport);
}

/* The call may be gone by the time its copy runs. */
static void copy_arguments(struct server_call *sent, const struct rpc_call *rpc)
{
    const struct call *call = call_of(rpc);
    enum proc proc = sent->proc = rpc->procedure;
    sent->call = *call;
    sent->call.object = sent->call.other = (struct change_info){0};
    sent->submitted = rpc->submitted;
    sent->uid = call->cred->uid;
    sent->create_verifier = nfs_call_of(rpc)->create_verifier;
    sent->reclaim = proc == PROC_LOCK && CONTAINER_OF(rpc, struct nlm_call, sent.rpc)->reclaim;
    handle_copy(&sent->handle, call->handle);
    if (proc == PROC_LOOKUP || (proc >= PROC_CREATE && proc <= PROC_RENAME))
        strcpy(sent->name, call->name);
    if (proc == PROC_RENAME || proc == PROC_LINK) {
        handle_copy(&sent->to_dir, call->to_dir);
        strcpy(sent->to_name, call->to_name);
    }
}

static void encode_compound(struct message *message, const struct rpc_call *rpc)
{
    char head[COMPOUND_ROOM];
    uint32_t payload_at;
    ZDR zdr;
    zdrmem_create(&zdr, head, sizeof head, ZDR_ENCODE);
    if (!nfs4_program.own_codec->encode(&zdr, rpc, &payload_at))
        fail_seed("a COMPOUND is too long");
    char *end = mempcpy(message->data, head, payload_at);
    if (rpc->payload) {
        pieces_copy(rpc->payload, end);
        end += rpc->length + message_padding(rpc->length);
    }
    end = mempcpy(end, head + payload_at, zdr_getpos(&zdr) - payload_at);
    message->served = (struct served_compound){
        .client = message->sent.client,
        .uid = rpc->cred->uid,
        .submitted = rpc->submitted,
        .faulty = faulty,
        .call = message->data,
        .call_length = (uint32_t)(end - message->data),
        .reply = end,
        .reply_length = COMPOUND_ROOM + (rpc->receive.buffer ? rpc->length : 0)};
}

static int send_call(struct rpc_transport *transport, struct rpc_call *rpc)
{
    struct fake_transport *fake = fake_of(transport);
    size_t room = is_listing(rpc->procedure) ? LISTED_MAX * sizeof(struct listed) : rpc->length;
    bool compound = speaks_v4 && rpc->procedure != PROC_NULL;
    struct message *message = malloc(sizeof *message + room + (compound ? 2 * COMPOUND_ROOM : 0));
    *message = (struct message){
        .via = fake,
        .key = (uint64_t)fake->port << 32 | rpc->xid,
        .changes = rpc->changes && rpc->procedure != PROC_COMMIT,
        .sent.client = fake->way->client,
        .timer.fire = step,
    };
    if (compound)
        encode_compound(message, rpc);
    else if (rpc->procedure != PROC_NULL)
        copy_arguments(&message->sent, rpc);
    if (rpc->payload && !compound)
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
    if (fake->way->dialer.datagrams || timers.fake_now >= down_until)
        rpc_connection_opened(fake->transport.connection);
    else if (one_in(2))
        rpc_connection_failed(fake->transport.connection, ECONNREFUSED);
}

static struct rpc_transport *dial(struct rpc_dialer *base, struct rpc_connection *connection,
                                  bool doubtful)
{
    (void)doubtful;
    if (!connection->source_port)
        connection->source_port = ++last_port;
    struct fake_transport *fake = malloc(sizeof *fake);
    *fake = (struct fake_transport){
        .way = CONTAINER_OF(base, struct fake_dialer, dialer),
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
        fake->silent = !fake->way->dialer.datagrams;
    else
        rpc_connection_failed(fake->transport.connection, ECONNRESET);
}

static void strike(struct timer *timer)
{
    arm_after(timer, 1 + (nanos)draw(plan.spacing * (uint64_t)latency));
    /* An idle client would suffer them by the thousand, to no purpose. */
    if (totals->transmissions == transmissions_at_last || timers.fake_now < down_until)
        return;
    transmissions_at_last = totals->transmissions;
    if (speaks_v4 && one_in(2))
        sessions_strike(plan.crashes && one_in(3));
    bool crash = plan.crashes && one_in(3);
    trace("%s", crash ? "the server crashes" : "connections are cut");
    if (crash) {
        plan.crashes--;
        forget_everything();
        server_crash();
        plan.crashed();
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

struct rpc_dialer *network_dialer(unsigned client, bool datagrams)
{
    struct fake_dialer *way = &dialers[client][datagrams];
    *way = (struct fake_dialer){{.dial = dial, .datagrams = datagrams}, client};
    return &way->dialer;
}

void network_start(const struct fault_plan *faults)
{
    plan = *faults;
    faulty = true;
    last_port = 0;
    down_until = 0;
    transmissions_at_last = totals->transmissions;
    latency = (nanos)(1 + draw(20)) * MILLISECOND;
    mishap_odds = (plan.lossy ? plan.spacing / 3 : 3 * plan.spacing) << draw(5);
    fault_timer.fire = strike;
    arm_after(&fault_timer, latency);
}

void network_heal(void)
{
    faulty = false;
    timer_cancel(&timers, &fault_timer);
}

void network_mend_silences(void)
{
    struct fake_transport *fake;
    TAILQ_FOREACH(fake, &transports, all)
        if (fake->silent)
            rpc_connection_failed(fake->transport.connection, ECONNRESET);
}

void network_stop(void)
{
    forget_everything();
}
