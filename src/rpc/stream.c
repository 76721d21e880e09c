#include "rpc/stream.h"

#include <stdlib.h>
#include <unistd.h>

#include "rpc/auth.h"
#include "rpc/record.h"
#include "rpc/socket.h"

struct stream_transport {
    struct rpc_transport transport;
    struct watch watch;
    struct timer resume; /* For input that poll would not announce. */
    struct rpc_endpoint *endpoint;
    struct byte_stream socket;
    struct byte_stream *bytes; /* The socket, or TLS over it. */
    uint32_t tls_xid;
    bool connected;
    bool established;
    struct record_reader reader;
    struct record_writer writer;
};

static struct stream_transport *stream_of(struct rpc_transport *transport)
{
    return CONTAINER_OF(transport, struct stream_transport, transport);
}

static int send_call(struct rpc_transport *transport, struct rpc_call *call)
{
    struct stream_transport *stream = stream_of(transport);
    if (!stream->endpoint->dialer.auth)
        return record_queue(&stream->writer, stream->endpoint, call);
    nanos began = monotonic_now();
    int error = record_queue(&stream->writer, stream->endpoint, call);
    rpc_connection_protected(transport->connection, monotonic_now() - began);
    return error;
}

static void report_cost(struct stream_transport *stream)
{
    rpc_connection_protected(stream->transport.connection, stream->bytes->cost);
    stream->bytes->cost = 0;
}

static void flush(struct rpc_transport *transport)
{
    struct stream_transport *stream = stream_of(transport);
    int failure = record_write(&stream->writer, stream->bytes);
    report_cost(stream);
    if (failure)
        rpc_connection_failed(transport->connection, failure);
    rpc_connection_set_congested(transport->connection,
                                 !TAILQ_EMPTY(&stream->writer) || stream->bytes->has_output);
}

/* nfs-ganesha 15 may lose the first call after the handshake, and answer the request for TLS again
 * instead. */
static bool is_repeated_consent(const struct stream_transport *stream, uint32_t xid)
{
    return stream->endpoint->tls && xid == stream->tls_xid &&
           stream->transport.connection->state == CONNECTION_OPENING;
}

static int probe_again(struct stream_transport *stream)
{
    int error = send_call(&stream->transport, &stream->transport.connection->probe);
    flush(&stream->transport);
    return error;
}

static const struct rpc_call *call_for(struct record_reader *reader, uint32_t xid)
{
    struct stream_transport *stream = CONTAINER_OF(reader, struct stream_transport, reader);
    const struct rpc_call *call = rpc_connection_sent(stream->transport.connection, xid);
    return call && !rpc_auth_for(&stream->endpoint->dialer, call) ? call : NULL;
}

static int decode(struct stream_transport *stream, struct rpc_call *call)
{
    const struct rpc_program *program = stream->endpoint->program;
    const struct rpc_auth *auth = rpc_auth_for(&stream->endpoint->dialer, call);
    struct iovec reply = {stream->reader.bytes, stream->reader.length};
    if (!auth)
        return message_decode(program, call, reply.iov_base, reply.iov_len);
    nanos began = monotonic_now();
    int outcome = auth->unseal(call, &reply);
    rpc_connection_protected(stream->transport.connection, monotonic_now() - began);
    return outcome ? outcome : message_decode_results(program, call, reply);
}

/* 0, EAGAIN, or why the stream has ended. */
static int take_reply(struct stream_transport *stream)
{
    struct rpc_connection *connection = stream->transport.connection;
    struct record_reader *reader = &stream->reader;
    uint32_t xid;
    int outcome = record_read(reader, stream->bytes);
    if (outcome || reader->length < sizeof xid)
        return outcome ? outcome : RPC_MALFORMED;
    memcpy(&xid, reader->bytes, sizeof xid);
    struct rpc_call *call = rpc_connection_find(connection, ntohl(xid));
    if (!call)
        return is_repeated_consent(stream, ntohl(xid)) ? probe_again(stream) : 0;
    if (!record_withdraw(&stream->writer, call))
        return ENOMEM;
    call->placed = reader->placed;
    outcome = decode(stream, call);
    if (outcome == RPC_UNVERIFIED)
        return outcome;
    rpc_connection_replied(connection, call, outcome);
    return 0;
}

static struct pollfd prepare(struct watch *watch)
{
    const struct stream_transport *stream = CONTAINER_OF(watch, struct stream_transport, watch);
    bool writes = !stream->connected || stream->transport.congested || stream->bytes->has_output;
    return (struct pollfd){.fd = stream->socket.fd, .events = writes ? POLLIN | POLLOUT : POLLIN};
}

static int establish(struct stream_transport *stream)
{
    int outcome = stream->connected ? 0 : socket_failure(stream->socket.fd);
    stream->endpoint->accepted = stream->connected |= !outcome;
    if (!outcome && stream->bytes->establish)
        outcome = stream->bytes->establish(stream->bytes);
    stream->established = !outcome;
    if (stream->established)
        rpc_connection_opened(stream->transport.connection);
    return outcome;
}

static void ready(struct watch *watch, short revents)
{
    struct stream_transport *stream = CONTAINER_OF(watch, struct stream_transport, watch);
    struct rpc_connection *connection = stream->transport.connection;
    int outcome = stream->established ? 0 : establish(stream);
    nanos until = monotonic_now() + LOOP_TURN;
    for (bool more = revents != POLLOUT; more && !outcome && rpc_connection_alive(connection);
         more = record_turn_goes_on(&stream->reader, until))
        outcome = take_reply(stream);
    report_cost(stream);
    if (outcome && outcome != EAGAIN)
        rpc_connection_failed(connection, outcome);
    else if (revents & POLLOUT && stream->established)
        flush(&stream->transport);
    struct timers *timers = connection->client->timers;
    if (outcome == EAGAIN)
        watch->input_from = timers_now(timers) + rpc_connection_batch_time(connection);
    if (stream->bytes->has_input && rpc_connection_alive(connection))
        timer_arm(timers, &stream->resume, timers_now(timers) + 1); /* After the next poll. */
}

static void resume(struct timer *timer)
{
    ready(&CONTAINER_OF(timer, struct stream_transport, resume)->watch, POLLIN);
}

static void close_transport(struct rpc_transport *transport)
{
    struct stream_transport *stream = stream_of(transport);
    loop_remove(stream->endpoint->host->loop, &stream->watch);
    timer_cancel(transport->connection->client->timers, &stream->resume);
    if (stream->bytes && stream->bytes->destroy)
        stream->bytes->destroy(stream->bytes);
    close(stream->socket.fd);
    record_reader_free(&stream->reader);
    record_writer_free(&stream->writer);
    free(stream);
}

struct rpc_transport *stream_dial(struct rpc_endpoint *endpoint, struct rpc_connection *connection)
{
    struct stream_transport *stream = malloc(sizeof *stream);
    int fd = stream ? socket_open(endpoint, connection) : -1;
    if (fd < 0) {
        if (!stream)
            rpc_connection_failed(connection, ENOMEM);
        free(stream);
        return NULL;
    }
    *stream = (struct stream_transport){
        .transport = {.connection = connection,
                      .probed = true,
                      .send = send_call,
                      .flush = flush,
                      .close = close_transport},
        .watch = {.prepare = prepare, .ready = ready},
        .resume.fire = resume,
        .endpoint = endpoint,
        .socket = socket_stream(fd),
        .bytes = &stream->socket,
        .reader.call_for = call_for,
    };
    TAILQ_INIT(&stream->writer);
    endpoint->accepted = false;
    if (endpoint->tls) {
        const struct rpc_program *program = endpoint->program;
        stream->tls_xid = connection->client->next_xid++;
        struct tls_probe probe = {stream->tls_xid, program->number, program->version};
        if (!(stream->bytes = tls_stream_create(endpoint->tls, fd, probe))) {
            close_transport(&stream->transport);
            rpc_connection_failed(connection, ENOMEM);
            return NULL;
        }
    }
    loop_add(endpoint->host->loop, &stream->watch);
    return &stream->transport;
}
