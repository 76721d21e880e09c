/* Which call goes out next, and on which connection. */
#include "rpc/internal.h"

#include "base/random.h"

/* File data handed to a transport between flushes: the most that a small call waits behind. */
#define BATCH_BYTES (256 * KIB)
/* How long a call waits for its own connection to come back, before another will do. */
#define HOME_WAIT (30 * SECOND)

void rpc_client_submit(struct rpc_client *client, struct rpc_call *call)
{
    call->client = client;
    call->xid = client->next_xid++;
    call->submitted = timers_now(client->timers);
    call->waiting_since = call->submitted;
    CALL_HOOK(call, submitted, call);
    outage_watch(call);
    call_enqueue(call, false);
}

static bool has_room(const struct rpc_client *client)
{
    unsigned in_flight = 0;
    for (unsigned i = 0; i < client->policy.connections; i++)
        in_flight += client->connections[i].sent_count;
    if (client->suspects)
        return in_flight == 0;
    return !client->dialer->datagrams || in_flight < client->retransmit.window;
}

static bool takes(const struct rpc_connection *connection, bool bulk)
{
    return connection->state == CONNECTION_OPEN &&
           (!bulk || (!connection->transport->congested && connection->unflushed < BATCH_BYTES));
}

/* The open connection with the least ahead of a new call. */
static struct rpc_connection *best_connection(struct rpc_client *client, bool bulk)
{
    struct rpc_connection *best = NULL;
    for (unsigned i = 0; i < client->policy.connections; i++) {
        struct rpc_connection *connection = &client->connections[i];
        if (!takes(connection, bulk))
            continue;
        if (!best || connection->sent_count < best->sent_count)
            best = connection;
    }
    return best;
}

static bool stays_home(const struct rpc_call *call)
{
    return call->home && (call->home->state == CONNECTION_OPEN ||
                          timers_now(call->client->timers) - call->home->lost_at < HOME_WAIT);
}

/* Credentials come first, so that a call never waits for them in a slot. */
static int admit(struct rpc_call *call)
{
    const struct rpc_client *client = call->client;
    struct rpc_auth *auth = rpc_auth_for(client->dialer, call);
    int verdict = auth ? auth->admit(auth, call) : 0;
    return verdict || !client->admit || call->control ? verdict : client->admit(call);
}

static void send_from(struct rpc_client *client, struct rpc_call_queue *queue)
{
    bool bulk = queue == &client->bulk;
    struct rpc_call *call;
    struct rpc_call *next;
    TAILQ_FOREACH_SAFE(call, queue, link, next) {
        struct rpc_connection *best = has_room(client) ? best_connection(client, bulk) : NULL;
        if (!best)
            return;
        int verdict = admit(call);
        call->held = verdict == EAGAIN;
        if (call->held)
            continue;
        if (verdict)
            call_finish(call, verdict);
        else if (!stays_home(call))
            connection_send(best, call);
        else if (takes(call->home, bulk))
            connection_send(call->home, call);
    }
}

static bool flush_connections(struct rpc_client *client)
{
    bool flushed = false;
    for (unsigned i = 0; i < client->policy.connections; i++) {
        struct rpc_connection *connection = &client->connections[i];
        if (connection->unflushed && connection->state == CONNECTION_OPEN) {
            connection_flush(connection);
            flushed = true;
        }
    }
    return flushed;
}

static void dispatch(struct timer *timer)
{
    struct rpc_client *client = CONTAINER_OF(timer, struct rpc_client, dispatch);
    if (client->aborted) {
        connections_fail(client, ESHUTDOWN);
        return;
    }
    if (TAILQ_EMPTY(&client->urgent) && TAILQ_EMPTY(&client->bulk))
        return;
    for (unsigned i = 0; i < client->policy.connections; i++)
        if (client->connections[i].state == CONNECTION_CLOSED)
            connection_dial(&client->connections[i]);
    do {
        send_from(client, &client->urgent);
        send_from(client, &client->bulk);
    } while (flush_connections(client));
}

static void patience_ended(struct timer *timer)
{
    struct rpc_client *client = CONTAINER_OF(timer, struct rpc_client, patience);
    nanos now = timers_now(client->timers);
    struct rpc_call *oldest;
    while ((oldest = TAILQ_FIRST(&client->by_age)) && outage_deadline(oldest) <= now) {
        /* The silence is ours: it waits for the KDC, or behind a call that the server has put off.
         */
        const struct rpc_auth *auth = client->dialer->auth;
        if (oldest->held && !client->down &&
            (!TAILQ_EMPTY(&client->postponed) || (auth && auth->waits)))
            outage_restart(oldest);
        else
            connections_major_timeout(oldest);
    }
    if (oldest)
        timer_arm(client->timers, timer, outage_deadline(oldest));
}

void rpc_client_init(struct rpc_client *client, const struct rpc_retry_policy *policy,
                     struct rpc_dialer *dialer, struct timers *timers)
{
    *client = (struct rpc_client){
        .policy = *policy,
        .dialer = dialer,
        .timers = timers,
        .patience.fire = patience_ended,
        .dispatch.fire = dispatch,
    };
    TAILQ_INIT(&client->urgent);
    TAILQ_INIT(&client->bulk);
    TAILQ_INIT(&client->postponed);
    TAILQ_INIT(&client->by_age);
    for (unsigned i = 0; i < RPC_CONNECTIONS_MAX; i++)
        connection_init(&client->connections[i], client);
    retransmit_init(&client->retransmit, policy->timeo);
    /* The server's duplicate cache may remember the XIDs of an earlier mount. */
    client->next_xid = (uint32_t)random_u64();
}

void rpc_client_set_policy(struct rpc_client *client, const struct rpc_retry_policy *policy)
{
    client->policy = *policy;
    client->retransmit.timeo = policy->timeo;
    timer_cancel(client->timers, &client->patience);
}

void rpc_client_wake(struct rpc_client *client)
{
    client_wake(client);
}

void rpc_client_reconnect(struct rpc_client *client)
{
    for (unsigned i = 0; i < client->policy.connections; i++)
        if (client->connections[i].state == CONNECTION_OPEN && client->connections[i].sent_count)
            rpc_connection_failed(&client->connections[i], ECONNABORTED);
}

void rpc_client_abort(struct rpc_client *client)
{
    client->aborted = true;
    client_wake(client);
}

void rpc_client_close(struct rpc_client *client)
{
    connections_close(client);
    struct rpc_call *call;
    while ((call = client_any_unsent(client)))
        call_release(call);
    if (client->dialer->auth)
        client->dialer->auth->close(client->dialer->auth);
    timer_cancel(client->timers, &client->dispatch);
    timer_cancel(client->timers, &client->patience);
}
