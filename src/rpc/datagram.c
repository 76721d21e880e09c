#include "rpc/datagram.h"

#include <stdlib.h>
#include <unistd.h>

#include "rpc/message.h"
#include "rpc/socket.h"

enum { DATAGRAM_MAX = 65536 };

struct datagram_transport {
    struct rpc_transport transport;
    struct watch watch;
    const struct rpc_endpoint *endpoint;
    int fd;
    /* A payload, or a reply. That is decoded in place, and nothing is sent meanwhile. */
    uint32_t words[DATAGRAM_MAX / sizeof(uint32_t)];
};

static int send_call(struct rpc_transport *transport, struct rpc_call *call)
{
    struct datagram_transport *udp = CONTAINER_OF(transport, struct datagram_transport, transport);
    struct message_head head;
    int error = call->length > DATAGRAM_MAX ? EINVAL : message_encode(udp->endpoint, call, &head);
    if (error)
        return error;
    struct iovec parts[] = {{head.words, head.length}, {udp->words, 0}};
    if (call->payload) {
        memset(pieces_copy(call->payload, (char *)udp->words), 0, message_padding(call->length));
        parts[1].iov_len = call->length + message_padding(call->length);
    }
    /* A datagram that finds no room, or that a filter drops, is one more lost on the way. */
    if (writev(udp->fd, parts, ARRAY_LENGTH(parts)) < 0 && errno != EAGAIN && errno != ENOBUFS &&
        errno != EPERM && errno != EMSGSIZE)
        rpc_connection_failed(transport->connection, errno);
    return 0;
}

static void flush(struct rpc_transport *transport)
{
    (void)transport; /* Each datagram has left already. */
}

static void take_datagram(struct datagram_transport *udp, size_t size)
{
    struct rpc_connection *connection = udp->transport.connection;
    bool is_reply = size >= 2 * sizeof(uint32_t) && ntohl(udp->words[1]) == REPLY;
    struct rpc_call *call = is_reply ? rpc_connection_find(connection, ntohl(udp->words[0])) : NULL;
    if (call)
        rpc_connection_replied(connection, call,
                               message_decode(udp->endpoint->program, call, udp->words, size));
}

static struct pollfd prepare(struct watch *watch)
{
    return (struct pollfd){.fd = CONTAINER_OF(watch, struct datagram_transport, watch)->fd,
                           .events = POLLIN};
}

static void ready(struct watch *watch, short revents)
{
    (void)revents;
    struct datagram_transport *udp = CONTAINER_OF(watch, struct datagram_transport, watch);
    struct rpc_connection *connection = udp->transport.connection;
    for (int budget = RETRANSMIT_WINDOW_MAX; budget > 0 && connection->state == CONNECTION_OPEN;
         budget--) {
        ssize_t size = recv(udp->fd, udp->words, sizeof udp->words, 0);
        if (size < 0 && errno != EAGAIN && errno != EINTR && errno != EMSGSIZE)
            rpc_connection_failed(connection, errno);
        if (size < 0)
            return;
        take_datagram(udp, (size_t)size);
    }
}

static void close_transport(struct rpc_transport *transport)
{
    struct datagram_transport *udp = CONTAINER_OF(transport, struct datagram_transport, transport);
    loop_remove(udp->endpoint->host->loop, &udp->watch);
    close(udp->fd);
    free(udp);
}

struct rpc_transport *datagram_dial(struct rpc_endpoint *endpoint,
                                    struct rpc_connection *connection)
{
    struct datagram_transport *udp = malloc(sizeof *udp);
    int fd = udp ? socket_open(endpoint, connection) : -1;
    if (fd < 0) {
        if (!udp)
            rpc_connection_failed(connection, ENOMEM);
        free(udp);
        return NULL;
    }
    udp->transport = (struct rpc_transport){
        .connection = connection, .send = send_call, .flush = flush, .close = close_transport};
    udp->watch = (struct watch){.prepare = prepare, .ready = ready};
    udp->endpoint = endpoint;
    udp->fd = fd;
    loop_add(endpoint->host->loop, &udp->watch);
    rpc_connection_opened(connection);
    return &udp->transport;
}
