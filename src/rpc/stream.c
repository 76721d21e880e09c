#include "rpc/stream.h"

#include <stdlib.h>
#include <unistd.h>

#include "rpc/record.h"
#include "rpc/socket.h"

enum { REPLIES_MAX = 64 }; /* In one turn of the loop. */

struct stream_transport {
    struct rpc_transport transport;
    struct watch watch;
    const struct rpc_endpoint *endpoint;
    int fd;
    bool connected;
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
    return record_queue(&stream->writer, stream->endpoint, call);
}

static void flush(struct rpc_transport *transport)
{
    struct stream_transport *stream = stream_of(transport);
    int failure = record_write(&stream->writer, stream->fd);
    if (failure)
        rpc_connection_failed(transport->connection, failure);
    rpc_connection_set_congested(transport->connection, !TAILQ_EMPTY(&stream->writer));
}

/* 0, EAGAIN, or why the stream has ended. */
static int take_reply(struct stream_transport *stream)
{
    struct rpc_connection *connection = stream->transport.connection;
    struct record_reader *reader = &stream->reader;
    uint32_t xid;
    int outcome = record_read(reader, stream->fd);
    if (outcome || reader->length < sizeof xid)
        return outcome ? outcome : RPC_MALFORMED;
    memcpy(&xid, reader->bytes, sizeof xid);
    struct rpc_call *call = rpc_connection_find(connection, ntohl(xid));
    if (!call)
        return 0;
    if (!record_withdraw(&stream->writer, call))
        return ENOMEM;
    outcome = message_decode(stream->endpoint->program, call, reader->bytes, reader->length);
    rpc_connection_replied(connection, call, outcome);
    return 0;
}

static struct pollfd prepare(struct watch *watch)
{
    const struct stream_transport *stream = CONTAINER_OF(watch, struct stream_transport, watch);
    bool writes = !stream->connected || stream->transport.congested;
    return (struct pollfd){.fd = stream->fd, .events = writes ? POLLIN | POLLOUT : POLLIN};
}

static void ready(struct watch *watch, short revents)
{
    struct stream_transport *stream = CONTAINER_OF(watch, struct stream_transport, watch);
    struct rpc_connection *connection = stream->transport.connection;
    int outcome = stream->connected ? 0 : socket_failure(stream->fd);
    if (!stream->connected && !outcome) {
        stream->connected = true;
        rpc_connection_opened(connection);
    }
    for (int i = 0;
         i < REPLIES_MAX && !outcome && revents != POLLOUT && rpc_connection_alive(connection); i++)
        outcome = take_reply(stream);
    if (outcome && outcome != EAGAIN)
        rpc_connection_failed(connection, outcome);
    else if (revents & POLLOUT)
        flush(&stream->transport);
}

static void close_transport(struct rpc_transport *transport)
{
    struct stream_transport *stream = stream_of(transport);
    loop_remove(stream->endpoint->host->loop, &stream->watch);
    close(stream->fd);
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
        .endpoint = endpoint,
        .fd = fd,
    };
    TAILQ_INIT(&stream->writer);
    loop_add(endpoint->host->loop, &stream->watch);
    return &stream->transport;
}
