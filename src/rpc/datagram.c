/*
 * A transport over a UDP socket: one datagram for each call and reply, in libnfs's codecs. The
 * library's own UDP path never retransmits, and in version 6 cannot READ.
 */
#include <stdlib.h>
#include <unistd.h>

#include "rpc/message.h"

enum {
    DATAGRAM_MAX = 65536,
    /* A full window of the largest messages. The kernel doubles it for its own overhead. */
    SOCKET_BUFFER_BYTES = RETRANSMIT_WINDOW_MAX * DATAGRAM_MAX,
    FIRST_RESERVED_PORT = 665, /* As in Linux's client: lower ones have other users. */
};

struct datagram_transport {
    struct rpc_transport transport;
    struct watch watch;
    struct rpc_endpoint *endpoint;
    int fd;
    struct AUTH *auth; /* For `cred`, if not null. */
    struct cred cred;
    /* Replies are decoded in place, and nothing is sent meanwhile. */
    uint32_t words[DATAGRAM_MAX / sizeof(uint32_t)];
};

static bool put_header(struct datagram_transport *udp, ZDR *zdr, const struct rpc_call *call,
                       uint32_t procedure)
{
    const struct cred *cred = endpoint_cred(udp->endpoint, call);
    if (!udp->auth || !cred_equal(cred, &udp->cred)) {
        if (udp->auth)
            auth_destroy(udp->auth);
        udp->auth = endpoint_auth(udp->endpoint, cred);
        udp->cred = *cred;
    }
    struct rpc_msg message = {
        .xid = call->xid,
        .direction = CALL,
        .body.cbody = {.rpcvers = RPC_MSG_VERSION,
                       .prog = udp->endpoint->program->number,
                       .vers = udp->endpoint->program->version,
                       .proc = procedure,
                       .cred = udp->auth->ah_cred,
                       .verf = udp->auth->ah_verf},
    };
    return zdr_callmsg(NULL, zdr, &message); /* The context is only for a buffer too small. */
}

/* A WRITE's data comes last, and was encoded as empty. */
static bool put_data(ZDR *zdr, const struct rpc_call *call)
{
    uint32_t length = call->length;
    uint32_t padding = -length % 4;
    zdr->pos -= (int)sizeof length;
    if (!zdr_u_int(zdr, &length) || (uint64_t)zdr->pos + length + padding > (uint64_t)zdr->size)
        return false;
    memset(pieces_copy(call->payload, zdr->buf + zdr->pos), 0, padding);
    zdr->pos += (int)(length + padding);
    return true;
}

static int send_call(struct rpc_transport *transport, struct rpc_call *call)
{
    struct datagram_transport *udp = CONTAINER_OF(transport, struct datagram_transport, transport);
    const struct rpc_procedure *procedure = rpc_procedure_of(udp->endpoint->program, call);
    struct rpc_message_room arguments = {0};
    int error = procedure ? procedure->encode(call, &arguments) : EOPNOTSUPP;
    if (error)
        return error;
    ZDR zdr;
    zdrmem_create(&zdr, (char *)udp->words, sizeof udp->words, ZDR_ENCODE);
    if (!put_header(udp, &zdr, call, procedure->number) ||
        !procedure->arguments_codec(&zdr, &arguments) || (call->payload && !put_data(&zdr, call)))
        return EINVAL;
    /* A datagram that finds no room, or that a filter drops, is one more lost on the way. */
    if (send(udp->fd, udp->words, zdr_getpos(&zdr), 0) < 0 && errno != EAGAIN && errno != ENOBUFS &&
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
    if (!is_reply)
        return;
    struct rpc_call *call = rpc_connection_find(connection, ntohl(udp->words[0]));
    if (!call)
        return;
    ZDR zdr;
    zdrmem_create(&zdr, (char *)udp->words, (uint32_t)size, ZDR_DECODE);
    rpc_connection_replied(connection, call, rpc_decode_reply(udp->endpoint->program, call, &zdr));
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
    if (udp->auth)
        auth_destroy(udp->auth);
    if (udp->fd >= 0)
        close(udp->fd);
    free(udp);
}

static void bind_reserved_port(int fd, const struct rpc_host *server)
{
    union rpc_address source = {.v6.sin6_family = server->address.any.sa_family};
    for (uint16_t port = IPPORT_RESERVED - 1; port >= FIRST_RESERVED_PORT; port--) {
        *address_port(&source) = htons(port);
        if (bind(fd, &source.any, server->address_size) == 0 || errno != EADDRINUSE)
            return;
    }
}

static void enlarge_buffer(int fd, int privileged_option, int option)
{
    int bytes = SOCKET_BUFFER_BYTES;
    if (setsockopt(fd, SOL_SOCKET, privileged_option, &bytes, sizeof bytes) != 0)
        setsockopt(fd, SOL_SOCKET, option, &bytes, sizeof bytes);
}

/* Once connected, the socket hears from nobody else, and learns of a closed port. */
static int connect_socket(int fd, struct rpc_endpoint *endpoint)
{
    union rpc_address peer = endpoint->host->address;
    *address_port(&peer) = htons(endpoint->port);
    enlarge_buffer(fd, SO_RCVBUFFORCE, SO_RCVBUF);
    enlarge_buffer(fd, SO_SNDBUFFORCE, SO_SNDBUF);
    if (endpoint->source_port != RPC_PORT_ANY)
        bind_reserved_port(fd, endpoint->host);
    if (connect(fd, &peer.any, endpoint->host->address_size) != 0)
        return errno;
    return endpoint_accepts(endpoint, fd) ? 0 : RPC_PORT_UNRESERVED;
}

struct rpc_transport *datagram_dial(struct rpc_endpoint *endpoint,
                                    struct rpc_connection *connection)
{
    struct datagram_transport *udp = calloc(1, sizeof *udp);
    if (!udp) {
        rpc_connection_failed(connection, ENOMEM);
        return NULL;
    }
    udp->transport = (struct rpc_transport){
        .connection = connection, .send = send_call, .flush = flush, .close = close_transport};
    udp->watch = (struct watch){.prepare = prepare, .ready = ready};
    udp->endpoint = endpoint;
    udp->fd =
        socket(endpoint->host->address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int fault = udp->fd < 0 ? errno : connect_socket(udp->fd, endpoint);
    if (fault) {
        rpc_connection_failed(connection, fault);
    } else {
        loop_add(endpoint->host->loop, &udp->watch);
        rpc_connection_opened(connection);
    }
    return &udp->transport;
}
