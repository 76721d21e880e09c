/*
 * The life of a connection, and the timeouts of the calls on it.
 *
 *   state     its timer ends                       and leads to
 *   CLOSED    (dials when a call waits)            OPENING
 *   OPENING   the wait for transport and probe     BROKEN
 *   OPEN      the wait for a stream's oldest call  copies, or BROKEN after a major timeout
 *   BROKEN    the callback that saw the failure    RESTING, with all its calls resent
 *   RESTING   the back-off                         CLOSED
 */
#include "base/log.h"
#include "rpc/internal.h"

#define REST_MIN (10 * MILLISECOND)
#define REST_MAX (2 * SECOND)
#define OPENING_STEP (10 * SECOND)
#define OPENING_MAX (30 * SECOND)
#define FIRST_REMINDER SECOND
#define PROBE_SILENCE (200 * MILLISECOND) /* Longer than an ordinary loss takes. */
#define STREAM_TIMEOUT_MAX (600 * SECOND) /* From nfs(5). */
#define BATCH_TIME_MIN (50 * MICROSECOND) /* The kernel's timers are no finer. */
#define BATCH_TIME_MAX (300 * MICROSECOND)

enum { HEADER_BYTES = 256 }; /* About. It only sizes batches. */
enum { BATCHED_LENGTH_MAX = 16 * 1024, BATCHES_IN_FLIGHT = 32 };

static nanos now(const struct rpc_connection *connection)
{
    return timers_now(connection->client->timers);
}

static void arm(struct rpc_connection *connection, nanos due)
{
    timer_arm(connection->client->timers, &connection->timer, due);
}

/* A stream times only its oldest call, from when it became that: the others wait in line, which
 * on a slow link may rightly take longer than timeo. */
static nanos oldest_deadline(const struct rpc_connection *connection)
{
    nanos timeout =
        connection->client->policy.timeo * (TAILQ_FIRST(&connection->sent)->timeouts + 1);
    return connection->oldest_since + min_i64(timeout, STREAM_TIMEOUT_MAX);
}

static void time_oldest(struct rpc_connection *connection, nanos since)
{
    if (connection->client->dialer->datagrams || connection->state != CONNECTION_OPEN ||
        TAILQ_EMPTY(&connection->sent))
        return;
    connection->oldest_since = since;
    /* A timer that is early looks again, which saves moving it for each reply. */
    if (!timer_armed(&connection->timer) || connection->timer.due > oldest_deadline(connection))
        arm(connection, oldest_deadline(connection));
}

static void take_off(struct rpc_connection *connection, struct rpc_call *call)
{
    timer_cancel(connection->client->timers, &call->timer);
    const struct rpc_auth *auth = rpc_auth_for(connection->client->dialer, call);
    if (auth)
        auth->release(call);
    call_move(call, NULL, false);
    call->connection = NULL;
    connection->sent_count--;
}

static void close_transport(struct rpc_connection *connection)
{
    if (connection->transport)
        connection->transport->close(connection->transport);
    connection->transport = NULL;
    connection->unflushed = 0;
}

static void connection_close(struct rpc_connection *connection)
{
    if (connection->opened)
        connection->lost_at = now(connection);
    connection->opened = false;
    connection->state = CONNECTION_CLOSED;
    timer_cancel(connection->client->timers, &connection->timer);
    close_transport(connection);
    struct rpc_call *call;
    while ((call = TAILQ_LAST(&connection->sent, rpc_call_queue))) {
        take_off(connection, call);
        if (call != &connection->probe)
            call_resend(call);
    }
}

void connections_close(struct rpc_client *client)
{
    for (unsigned i = 0; i < client->policy.connections; i++)
        connection_close(&client->connections[i]);
}

void connections_fail(struct rpc_client *client, int error)
{
    connections_close(client);
    /* Apart from those that `done` submits, which get an attempt of their own. */
    struct rpc_call_queue failed = TAILQ_HEAD_INITIALIZER(failed);
    struct rpc_call *call;
    while ((call = client_any_unsent(client))) {
        if (call->queue == &client->postponed)
            outage_watch(call);
        call_move(call, &failed, false);
    }
    while ((call = TAILQ_FIRST(&failed)))
        call_finish(call, error);
}

void connections_major_timeout(struct rpc_call *call)
{
    struct rpc_client *client = call->client;
    if (client->policy.impatient) {
        connections_fail(client, ETIMEDOUT);
        return;
    }
    nanos now = timers_now(client->timers);
    CALL_HOOK(call, timed_out, call);
    bool silent = now - client->last_reply >= outage_patience(client);
    bool final = client->policy.soft;
    if (silent)
        outage_begin(client, ETIMEDOUT);
    else if (final)
        outage_complain(client, ETIMEDOUT);

    if (final) {
        /* Only so does the transport let go of the caller's buffers. */
        if (call->connection) {
            connection_close(call->connection);
            if (client->interrupted)
                client->interrupted(client);
        }
        call_finish(call, ETIMEDOUT);
        return;
    }
    if (client->dialer->datagrams) {
        /* The back-off starts over, or a run of plain losses could cost minutes. */
        call->timeouts = call->timeouts > 0;
        /* Nothing else tells a socket that the program may have moved. */
        if (silent && call->connection)
            rpc_connection_failed(call->connection, ETIMEDOUT);
    }
    outage_restart(call);
}

/* An unreadable stream does not say whose reply spoiled it. Its calls go again one at a time,
 * so that only the culprit fails. Returns the culprit, if it was alone. */
static struct rpc_call *blame(struct rpc_connection *connection)
{
    struct rpc_client *client = connection->client;
    struct rpc_call *call;
    TAILQ_FOREACH(call, &connection->sent, link) {
        client->suspects += !call->suspect;
        call->suspect = true;
    }
    HOOK(client, event, client, RPC_EVENT_BAD_REPLY);
    return connection->sent_count == 1 ? TAILQ_FIRST(&connection->sent) : NULL;
}

static bool any_open(const struct rpc_client *client)
{
    for (unsigned i = 0; i < client->policy.connections; i++)
        if (client->connections[i].state == CONNECTION_OPEN)
            return true;
    return false;
}

/* A soft call must live to see a whole attempt, or it could fail with the server back again. */
static nanos within_patience(const struct rpc_connection *connection, nanos wait, nanos divisor)
{
    const struct rpc_retry_policy *policy = &connection->client->policy;
    bool soft = policy->soft && !policy->impatient;
    return soft ? min_i64(wait, outage_patience(connection->client) / divisor) : wait;
}

static void rest(struct rpc_connection *connection)
{
    /* The first attempt comes at once: most losses are of the connection, not of the server. */
    nanos pause = connection->failures < 2 ? 0 : REST_MIN << min_u64(connection->failures - 2, 8);
    connection->state = CONNECTION_RESTING;
    arm(connection, now(connection) + within_patience(connection, min_i64(pause, REST_MAX), 8));
}

/* True if that has finished the call. */
static bool count_timeout(struct rpc_call *call)
{
    const struct rpc_retry_policy *policy = &call->client->policy;
    if (++call->timeouts % (policy->retrans + 1) != 0)
        return false;
    connections_major_timeout(call);
    return policy->soft;
}

static void recover(struct rpc_connection *connection)
{
    struct rpc_client *client = connection->client;
    int fault = connection->fault;
    if (fault == RPC_UNREADABLE) {
        connection_close(connection);
        client_wake(client);
        return;
    }
    if (client->policy.impatient) {
        connections_fail(client, fault);
        return;
    }
    log_debug("connection to %s: %s", client->policy.server, rpc_status_text(fault));
    if (rpc_is_tls_fault(fault) || fault == RPC_UNVERIFIED)
        outage_report_breach(client, fault);
    bool opened = connection->opened;
    bool garbled = opened && fault == RPC_MALFORMED;
    struct rpc_call *culprit = garbled ? blame(connection) : NULL;
    bool timed_out = opened && fault == ETIMEDOUT && !client->dialer->datagrams;
    struct rpc_call *oldest = timed_out ? TAILQ_FIRST(&connection->sent) : NULL;
    connection->failures = garbled ? 0 : connection->failures + 1;
    connection_close(connection);
    rest(connection);

    /* A datagram socket opens without the server's help. */
    if (connection->failures >= 2 && (!opened || client->dialer->datagrams) && !any_open(client))
        outage_begin(client, fault);
    if (opened && client->interrupted)
        client->interrupted(client);
    if (culprit)
        call_answered(culprit, fault);
    else if (oldest)
        count_timeout(oldest);
}

static int transmit(struct rpc_connection *connection, struct rpc_call *call, bool copy)
{
    struct rpc_transport *transport = connection->transport;
    call->sent_at = now(connection);
    int error =
        (copy && transport->send_copy ? transport->send_copy : transport->send)(transport, call);
    if (error)
        return error;
    CALL_HOOK(call, sent, call);
    if (!call->transmissions++)
        call->first_sent_at = call->sent_at;
    connection->unflushed += HEADER_BYTES + (call->payload ? call->length : 0);
    return 0;
}

void connection_flush(struct rpc_connection *connection)
{
    connection->unflushed = 0;
    if (connection->state == CONNECTION_OPEN)
        connection->transport->flush(connection->transport);
}

static void send_copy(struct rpc_call *call)
{
    call->resent = true;
    int error = transmit(call->connection, call, true);
    if (error && error != EAGAIN)
        rpc_connection_failed(call->connection, error);
}

static bool is_unwanted(struct rpc_call *call)
{
    return call->worth_sending && !call->worth_sending(call);
}

static void oldest_timed_out(struct rpc_connection *connection)
{
    struct rpc_client *client = connection->client;
    if (client->policy.impatient ||
        now(connection) - connection->heard_at >= outage_patience(client)) {
        rpc_connection_failed(connection, ETIMEDOUT);
        return;
    }
    if (client->admit && !connection->transport->congested) {
        rpc_connection_failed(connection, ETIMEDOUT); /* A copy needs a new connection. */
        return;
    }
    struct rpc_call *oldest = TAILQ_FIRST(&connection->sent);
    if (count_timeout(oldest))
        return;
    oldest->losses += connection->heard_at > oldest->sent_at;
    if (is_unwanted(oldest)) {
        /* Only so does the transport let go of it. */
        rpc_connection_failed(connection, ECONNABORTED);
        return;
    }
    /* Behind a socket that is still full, a copy could only wait. */
    if (!connection->transport->congested) {
        struct rpc_call *call;
        TAILQ_FOREACH(call, &connection->sent, link)
            if (now(connection) - call->sent_at >= client->policy.timeo)
                send_copy(call);
        connection_flush(connection);
    }
    time_oldest(connection, now(connection));
}

static void timer_fired(struct timer *timer)
{
    struct rpc_connection *connection = CONTAINER_OF(timer, struct rpc_connection, timer);
    if (connection->state == CONNECTION_BROKEN) {
        recover(connection);
    } else if (connection->state == CONNECTION_RESTING) {
        connection->state = CONNECTION_CLOSED;
        client_wake(connection->client);
    } else if (connection->state == CONNECTION_OPENING) {
        rpc_connection_failed(connection, ETIMEDOUT);
    } else if (!TAILQ_EMPTY(&connection->sent)) {
        if (oldest_deadline(connection) > now(connection))
            arm(connection, oldest_deadline(connection));
        else
            oldest_timed_out(connection);
    }
}

void connection_init(struct rpc_connection *connection, struct rpc_client *client)
{
    *connection = (struct rpc_connection){.client = client, .timer.fire = timer_fired};
    TAILQ_INIT(&connection->sent);
}

void rpc_connection_hand_over(struct rpc_connection *connection, struct rpc_transport *transport)
{
    nanos allowed =
        min_i64(connection->client->policy.timeo, OPENING_STEP) * (connection->failures + 1);
    connection->transport = transport;
    if (transport && !transport->stand_in && connection->state == CONNECTION_OPENING)
        arm(connection,
            now(connection) + within_patience(connection, min_i64(allowed, OPENING_MAX), 2));
}

void connection_dial(struct rpc_connection *connection)
{
    struct rpc_dialer *dialer = connection->client->dialer;
    connection->state = CONNECTION_OPENING;
    rpc_connection_hand_over(connection,
                             dialer->dial(dialer, connection, connection->failures >= 2));
}

static void put_on(struct rpc_connection *connection, struct rpc_call *call)
{
    call->connection = connection;
    call_move(call, &connection->sent, false);
    connection->sent_count++;
}

static void become_open(struct rpc_connection *connection)
{
    connection->state = CONNECTION_OPEN;
    connection->opened = true;
    timer_cancel(connection->client->timers, &connection->timer);
    HOOK(connection->client, event, connection->client, RPC_EVENT_CONNECTED);
    client_wake(connection->client);
}

/* A port that accepts connections may belong to another program, or to a server still starting. */
static void send_probe(struct rpc_connection *connection)
{
    struct rpc_client *client = connection->client;
    struct rpc_transport *transport = connection->transport;
    connection->probe = (struct rpc_call){.procedure = RPC_NULL,
                                          .client = client,
                                          .xid = client->next_xid++,
                                          .sent_at = now(connection)};
    /* On an open connection it only shows that the server is there, and nobody waits for it. */
    if (connection->state == CONNECTION_OPENING)
        put_on(connection, &connection->probe);
    int error = transport->send(transport, &connection->probe);
    if (error)
        rpc_connection_failed(connection, error);
    else
        transport->flush(transport);
}

static void probe_answered(struct rpc_connection *connection, int outcome)
{
    take_off(connection, &connection->probe);
    if (outcome) {
        rpc_connection_failed(connection, outcome);
    } else if (connection->state == CONNECTION_OPENING) {
        HOOK(connection->client, event, connection->client, RPC_EVENT_PROBED);
        become_open(connection);
    }
}

void rpc_connection_opened(struct rpc_connection *connection)
{
    if (connection->state != CONNECTION_OPENING)
        return;
    if (connection->transport && connection->transport->probed)
        send_probe(connection);
    else
        become_open(connection);
}

void rpc_connection_set_congested(struct rpc_connection *connection, bool congested)
{
    if (connection->transport->congested && !congested)
        client_wake(connection->client);
    connection->transport->congested = congested;
}

void rpc_connection_protected(const struct rpc_connection *connection, nanos spent)
{
    if (spent)
        HOOK(connection->client, spent_protecting, connection->client, spent);
}

void rpc_connection_failed(struct rpc_connection *connection, int fault)
{
    if (!rpc_connection_alive(connection))
        return;
    connection->state = CONNECTION_BROKEN;
    connection->fault = fault;
    timer_defer(connection->client->timers, &connection->timer);
}

struct rpc_call *rpc_connection_sent(const struct rpc_connection *connection, uint32_t xid)
{
    struct rpc_call *call;
    TAILQ_FOREACH(call, &connection->sent, link)
        if (call->xid == xid)
            break;
    return call;
}

struct rpc_call *rpc_connection_find(struct rpc_connection *connection, uint32_t xid)
{
    struct rpc_call *call = rpc_connection_sent(connection, xid);
    if (call)
        return call;
    struct rpc_client *client = connection->client;
    if (client->dialer->datagrams && connection->state == CONNECTION_OPEN) {
        if (connection->probe.client && xid == connection->probe.xid) {
            connection->heard_at = now(connection);
            return NULL;
        }
        if ((call = call_take_back(client, xid))) {
            put_on(connection, call);
            return call;
        }
    }
    HOOK(client, event, client, RPC_EVENT_STRAY_REPLY);
    return NULL;
}

static void time_datagram(struct rpc_call *call)
{
    struct rpc_client *client = call->client;
    call->timeout = retransmit_timeout(&client->retransmit, call->timer_class, call->timeouts);
    timer_arm(client->timers, &call->timer, call->sent_at + call->timeout);
}

/* While the calls ahead of it are being answered and none has overtaken it, a datagram is waiting
 * in line. A copy would lengthen the line, and pass for a loss. */
static nanos datagram_deadline(const struct rpc_call *call)
{
    const struct rpc_connection *connection = call->connection;
    bool overtaken = connection->served.sent_at > call->sent_at;
    return (overtaken ? call->sent_at : max_i64(call->sent_at, connection->served.answered_at)) +
           call->timeout;
}

static void datagram_answered(struct rpc_connection *connection, const struct rpc_call *call)
{
    retransmit_answered(&connection->client->retransmit, call->timer_class, call->timeouts,
                        connection->heard_at - call->sent_at, connection->sent_count);
    if (call->timeouts == 0 && call->sent_at >= connection->served.sent_at) {
        connection->served.sent_at = call->sent_at;
        connection->served.answered_at = connection->heard_at;
    }
}

static void datagram_timed_out(struct timer *timer)
{
    struct rpc_call *call = CONTAINER_OF(timer, struct rpc_call, timer);
    struct rpc_connection *connection = call->connection;
    if (connection->state != CONNECTION_OPEN)
        return;
    if (datagram_deadline(call) > now(connection)) {
        timer_arm(connection->client->timers, timer, datagram_deadline(call));
        return;
    }
    retransmit_lost(&connection->client->retransmit, call->timer_class, call->timeouts,
                    call->sent_at, now(connection));
    call->timeouts++;
    /* Only a server that answers something else shows that the fault lies with this call. */
    bool singled_out = connection->heard_at > call->sent_at;
    call->losses += singled_out || !call->losses;
    if (singled_out && is_unwanted(call)) {
        take_off(connection, call);
        call_withdraw(call);
        return;
    }
    bool long_silent = !singled_out && now(connection) - call->sent_at >= PROBE_SILENCE;
    send_copy(call);
    if (long_silent && call->worth_sending &&
        now(connection) - connection->probe.sent_at >= PROBE_SILENCE / 4)
        send_probe(connection);
    time_datagram(call);
    connection_flush(connection);
}

/* A server drops the copy of a call that it is still running, and answers on the connection that is
 * gone. Only a further copy fetches that answer, and timeo would be long to wait for it. */
static void time_reminder(struct rpc_call *call)
{
    struct rpc_client *client = call->client;
    nanos wait = FIRST_REMINDER << call->reminders;
    if (wait < min_i64(client->policy.timeo, STREAM_TIMEOUT_MAX))
        timer_arm(client->timers, &call->timer, timers_now(client->timers) + wait);
}

static void remind(struct timer *timer)
{
    struct rpc_call *call = CONTAINER_OF(timer, struct rpc_call, timer);
    struct rpc_connection *connection = call->connection;
    if (connection->state != CONNECTION_OPEN)
        return;
    if (!connection->transport->congested) {
        call->reminders++;
        send_copy(call);
        connection_flush(connection);
    }
    time_reminder(call);
}

void connection_send(struct rpc_connection *connection, struct rpc_call *call)
{
    if (call->resent && !call->postponements && !connection->client->dialer->datagrams)
        call->losses++;
    if (is_unwanted(call)) {
        call_withdraw(call);
        return;
    }
    put_on(connection, call);
    call->home = call->changes && !connection->client->admit ? connection : NULL;
    int error = transmit(connection, call, false);
    if (error) {
        take_off(connection, call);
        call_finish(call, error);
        return;
    }
    if (connection->client->dialer->datagrams) {
        call->timer.fire = datagram_timed_out;
        time_datagram(call);
    } else if (call->home && call->resent) {
        call->timer.fire = remind;
        call->reminders = 0;
        time_reminder(call);
    }
    if (connection->sent_count == 1) {
        connection->heard_at = call->sent_at;
        time_oldest(connection, call->sent_at);
    }
}

/* In a deep stream of small WRITEs, a wakeup for each reply costs more than the reply. Waiting adds
 * a small share to a latency that is long already, so a fixed depth keeps its rate. READs would
 * save as much time, but lose a tenth of their rate where the server shares the cores. */
nanos rpc_connection_batch_time(const struct rpc_connection *connection)
{
    const struct rpc_call *oldest = TAILQ_FIRST(&connection->sent);
    if (connection->sent_count < BATCHES_IN_FLIGHT || !oldest->payload ||
        oldest->length > BATCHED_LENGTH_MAX)
        return 0;
    nanos time = (now(connection) - oldest->sent_at) / BATCHES_IN_FLIGHT;
    return time < BATCH_TIME_MIN ? 0 : min_i64(time, BATCH_TIME_MAX);
}

void rpc_connection_replied(struct rpc_connection *connection, struct rpc_call *call, int outcome)
{
    struct rpc_client *client = connection->client;
    if (call == &connection->probe) {
        probe_answered(connection, outcome);
        return;
    }
    /* A server that is starting or stopping says so. */
    if (outcome == RPC_NO_PROGRAM || outcome == RPC_NO_VERSION)
        rpc_connection_failed(connection, outcome);
    if (connection->state != CONNECTION_OPEN)
        return;

    connection->failures = 0;
    client->last_reply = connection->heard_at = now(connection);
    outage_end(client);
    if (outcome == RPC_MALFORMED)
        HOOK(client, event, client, RPC_EVENT_BAD_REPLY);
    if (client->dialer->datagrams)
        datagram_answered(connection, call);

    bool was_oldest = call == TAILQ_FIRST(&connection->sent);
    take_off(connection, call);
    if (was_oldest)
        time_oldest(connection, client->last_reply);
    if (!TAILQ_EMPTY(&client->urgent) || !TAILQ_EMPTY(&client->bulk))
        client_wake(client);
    call_answered(call, outcome);
}
