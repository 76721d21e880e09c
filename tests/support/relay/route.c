/* What becomes of each record: its line in the log, its fault, and when it leaves. */
#include <inttypes.h>

#include "relay.h"

static const struct fault no_fault = {.action = PASS};

static const struct fault *pick_fault(const struct connection *connection, const struct call *call)
{
    static const struct fault cut = {.action = CUT_CALL};
    static const struct fault drop = {.action = DROP_CALL};
    if (relay.size_limit && call->count > relay.size_limit)
        return connection->datagrams ? &drop : &cut;
    const char *procedure = call->procedure;
    struct fault *fault;
    STAILQ_FOREACH(fault, &relay.faults, link) {
        if (!fault->times ||
            (strcmp(fault->procedure, "any") != 0 && strcmp(fault->procedure, procedure) != 0))
            continue;
        if (fault->skip) {
            fault->skip--;
            continue;
        }
        fault->times--;
        return fault;
    }
    return &no_fault;
}

static void log_call(const struct connection *connection, const struct call *call)
{
    fprintf(relay.log,
            "call procedure=%s connection=%" PRIu32 " port=%u xid=%" PRIu32 " offset=%" PRIu64
            " count=%" PRIu32 " stable=%" PRIu32 " in_flight=%" PRIu64 " faulted=%d uid=%" PRIu32
            " gid=%" PRIu32 " slot=%" PRIu32 " service=%" PRIu32 " context=%" PRIu32
            " sequence=%" PRIu32 " groups=",
            call->procedure, connection->id, ntohs(connection->peer.sin_port), call->xid,
            call->offset, call->count, call->stable, *call->in_flight, call->fault != &no_fault,
            call->uid, call->gid, call->slot, call->service, call->context_hash, call->sequence);
    for (size_t i = 0; i < call->group_count; i++)
        fprintf(relay.log, "%s%" PRIu32, i ? "," : "", call->groups[i]);
    fputc('\n', relay.log);
}

/* The link carries one record at a time in each direction, for all connections together. */
static nanos arrival(nanos *busy_until, const struct record *record, nanos extra)
{
    if (relay.rate)
        extra += (nanos)(record->length * SECOND / relay.rate);
    *busy_until = max_i64(*busy_until, monotonic_now()) + extra;
    return *busy_until + relay.delay / 2;
}

static void mark(struct record *record)
{
    put_word(record->bytes, LAST_FRAGMENT | (record->length - MARK));
}

static void cut_short(struct record *record, uint64_t length)
{
    record->length = length % record->length;
    record->then_cut = true;
}

/* Its own inverse. */
static uint32_t translate_xid(const struct connection *connection, uint32_t xid)
{
    return relay.new_xids ? xid ^ connection->id << 20 : xid;
}

void call_forget(struct connection *connection, uint32_t xid)
{
    struct call *call;
    HASH_FIND(hh, connection->calls, &xid, sizeof xid, call);
    if (!call)
        return;
    --*call->in_flight;
    HASH_DEL(connection->calls, call);
    free(call);
}

static const struct call *remember(struct connection *connection, const struct record *record)
{
    struct call *call = checked(calloc(1, sizeof *call));
    call->xid = record->xid;
    struct record *plain = kerberos_open_call(record, call);
    call_parse(plain ? plain : record, call);
    free(plain);
    call->fault = pick_fault(connection, call);
    call_forget(connection, call->xid);
    HASH_ADD(hh, connection->calls, xid, sizeof call->xid, call);
    ++*call->in_flight;
    if (relay.log)
        log_call(connection, call);
    return call;
}

static void send_reply(struct connection *connection, struct record *reply,
                       const struct fault *fault)
{
    mark(reply);
    if (relay.fragment && !connection->datagrams)
        reply = record_fragment(reply, relay.fragment);
    reply->due = arrival(&relay.replies_busy_until, reply, 0);
    if (fault->action == HOLD_REPLY)
        reply->due += (nanos)fault->number * MILLISECOND;
    if (fault->action == CUT_REPLY)
        cut_short(reply, fault->number);
    side_enqueue(&connection->client, reply);
}

static nanos hold_up(const struct call *call)
{
    return (call->count ? relay.toll : 0) + (call->count > relay.slow_above ? relay.slow_by : 0) +
           (call->stable ? relay.sync_time : 0);
}

void route_bytes(struct connection *connection, struct side *from, const uint8_t *bytes,
                 size_t length)
{
    bool is_call = from == &connection->client;
    if (connection->linger_until)
        return;
    struct record *piece = record_reserve(NULL, length);
    memcpy(piece->bytes, bytes, length);
    piece->length = length;
    piece->due = arrival(is_call ? &relay.calls_busy_until : &relay.replies_busy_until, piece, 0);
    side_enqueue(is_call ? &connection->server : &connection->client, piece);
}

/* As a server that takes nothing in clear text but the probe of RFC 9289, to the letter. */
static void answer_probe(struct connection *connection, const struct record *record)
{
    static const uint8_t call[8] = {[7] = 2};   /* Of RPC version 2. */
    static const uint8_t probe[20] = {[7] = 7}; /* NULL, AUTH_TLS and no verifier. */
    static const uint8_t consent[] = "\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\10STARTTLS\0\0\0";
    const uint8_t *message = record->bytes + MARK;
    connection->opaque = record->length == MARK + 20 + sizeof probe &&
                         memcmp(message + 4, call, sizeof call) == 0 &&
                         memcmp(message + 20, probe, sizeof probe) == 0;
    if (connection->opaque)
        send_reply(connection, reply_make(record->xid, consent, sizeof consent), &no_fault);
    else
        connection_cut(connection);
}

void route_call(struct connection *connection, struct record *record)
{
    record->xid = get_word(record->bytes + MARK);
    if (relay.starttls) {
        answer_probe(connection, record);
        free(record);
        return;
    }
    const struct call *call = remember(connection, record);
    const struct fault *fault = call->fault;
    if (fault->action == ANSWER)
        send_reply(connection, reply_make(call->xid, fault->bytes, fault->length), fault);
    if (fault->action == ANSWER || fault->action == DROP_CALL) {
        free(record);
        return;
    }
    if (fault->action == FAIL)
        compound_cut(record, call);
    if (fault->action == SHORTEN)
        call_shorten(record, call, fault->number);
    mark(record);
    put_word(record->bytes + MARK, translate_xid(connection, record->xid));
    record->due = arrival(&relay.calls_busy_until, record, hold_up(call));
    if (fault->action == HOLD_CALL)
        record->due += (nanos)fault->number * MILLISECOND;
    if (fault->action == CUT_CALL)
        cut_short(record, fault->number);
    side_enqueue(&connection->server, record);
}

void route_reply(struct connection *connection, struct record *record)
{
    uint32_t xid = translate_xid(connection, get_word(record->bytes + MARK));
    record->xid = xid;
    put_word(record->bytes + MARK, xid);
    if (connection->at_server)
        connection->at_server--;
    const struct call *call;
    HASH_FIND(hh, connection->calls, &xid, sizeof xid, call);
    const struct fault *fault = call ? call->fault : &no_fault;
    struct record *plain = call ? kerberos_open_reply(record, call) : NULL;
    if (call && relay.log)
        fprintf(relay.log, "reply procedure=%s xid=%" PRIu32 " status=%" PRIu32 "\n",
                call->procedure, xid, reply_status(plain ? plain : record));
    free(plain);

    if (fault->action == DROP_REPLY || connection->linger_until) {
        free(record);
        return;
    }
    if (call && fault->action == FAIL)
        record = compound_add_failure(record, call, fault->number);
    if (fault->action == REPLACE) {
        free(record);
        record = reply_make(xid, fault->bytes, fault->length);
    }
    if (fault->action == PATCH && MARK + fault->number + fault->length <= record->length)
        memcpy(record->bytes + MARK + fault->number, fault->bytes, fault->length);
    if (fault->action == INFLATE) {
        record = record_reserve(record, fault->number);
        memset(record->bytes + record->length, 0, fault->number);
        record->length += fault->number;
    }
    send_reply(connection, record, fault);
}
