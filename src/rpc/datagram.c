/*
 * A link over a UDP socket: one datagram for each call and reply, in libnfs's codecs. The library's
 * own UDP path never retransmits, and in version 6 cannot READ.
 */
#include <stdlib.h>
#include <unistd.h>

#include "rpc/endpoint.h"
#include "rpc/program.h"

enum {
    DATAGRAM_MAX = 65536,
    /* A full window of the largest messages. The kernel doubles it for its own overhead. */
    SOCKET_BUFFER_BYTES = PACING_WINDOW_MAX * 2 * NFS_DATAGRAM_TRANSFER_MAX,
    FIRST_RESERVED_PORT = 665, /* As in Linux's client: lower ones have other users. */
};

struct udp_link {
    struct link link;
    struct watch watch;
    struct server_route *route;
    int fd;
    struct AUTH *auth; /* For `cred`, if not null. */
    struct cred cred;
    /* Replies are decoded in place, and nothing is sent meanwhile. */
    uint32_t words[DATAGRAM_MAX / sizeof(uint32_t)];
};

static bool put_header(struct udp_link *udp, ZDR *zdr, const struct request *request,
                       uint32_t procedure)
{
    const struct cred *cred = server_route_cred(udp->route, request);
    if (!udp->auth || !cred_equal(cred, &udp->cred)) {
        if (udp->auth)
            auth_destroy(udp->auth);
        udp->auth = server_route_auth(udp->route, cred);
        udp->cred = *cred;
    }
    struct rpc_msg message = {
        .xid = request->xid,
        .direction = CALL,
        .body.cbody = {.rpcvers = RPC_MSG_VERSION,
                       .prog = udp->route->program->number,
                       .vers = udp->route->program->version,
                       .proc = procedure,
                       .cred = udp->auth->ah_cred,
                       .verf = udp->auth->ah_verf},
    };
    return zdr_callmsg(NULL, zdr, &message); /* The context is only for a buffer too small. */
}

/* A WRITE's data comes last, and was encoded as empty. */
static bool put_data(ZDR *zdr, const struct io *io)
{
    uint32_t length = io->length;
    uint32_t padding = -length % 4;
    zdr->pos -= (int)sizeof length;
    if (!zdr_u_int(zdr, &length) || (uint64_t)zdr->pos + length + padding > (uint64_t)zdr->size)
        return false;
    memset(pieces_copy(io->pieces, zdr->buf + zdr->pos), 0, padding);
    zdr->pos += (int)(length + padding);
    return true;
}

static int send_request(struct link *link, struct request *request)
{
    struct udp_link *udp = CONTAINER_OF(link, struct udp_link, link);
    const struct procedure *procedure = program_procedure(udp->route->program, request);
    struct message_room arguments = {0};
    int error = procedure ? procedure->marshal(request, &arguments) : EOPNOTSUPP;
    if (error)
        return error;
    ZDR zdr;
    zdrmem_create(&zdr, (char *)udp->words, sizeof udp->words, ZDR_ENCODE);
    if (!put_header(udp, &zdr, request, procedure->number) ||
        !procedure->arguments_codec(&zdr, &arguments) ||
        (request->proc == PROC_WRITE && !put_data(&zdr, &request->call->io)))
        return EINVAL;
    /* A datagram that finds no room, or that a filter drops, is one more lost on the way. */
    if (send(udp->fd, udp->words, zdr_getpos(&zdr), 0) < 0 && errno != EAGAIN && errno != ENOBUFS &&
        errno != EPERM && errno != EMSGSIZE)
        lane_failed(link->lane, errno);
    return 0;
}

static void flush(struct link *link)
{
    (void)link; /* Each datagram has left already. */
}

static struct request *find_request(struct lane *lane, uint32_t xid)
{
    struct request *request;
    TAILQ_FOREACH(request, lane_requests(lane), link)
        if (request->xid == xid)
            break;
    return request;
}

static void take_datagram(struct udp_link *udp, size_t size)
{
    struct lane *lane = udp->link.lane;
    bool is_reply = size >= 2 * sizeof(uint32_t) && ntohl(udp->words[1]) == REPLY;
    struct request *request = is_reply ? find_request(lane, ntohl(udp->words[0])) : NULL;
    if (!request) {
        if (lane->channel->stats)
            lane->channel->stats->count.stray_replies++;
        return;
    }
    ZDR zdr;
    zdrmem_create(&zdr, (char *)udp->words, (uint32_t)size, ZDR_DECODE);
    lane_replied(lane, request, program_decode(udp->route->program, request, &zdr));
}

static struct pollfd prepare(struct watch *watch)
{
    return (struct pollfd){.fd = CONTAINER_OF(watch, struct udp_link, watch)->fd, .events = POLLIN};
}

static void ready(struct watch *watch, short revents)
{
    (void)revents;
    struct udp_link *udp = CONTAINER_OF(watch, struct udp_link, watch);
    struct lane *lane = udp->link.lane;
    for (int budget = PACING_WINDOW_MAX; budget > 0 && lane->state == LANE_OPEN; budget--) {
        ssize_t size = recv(udp->fd, udp->words, sizeof udp->words, 0);
        if (size < 0 && errno != EAGAIN && errno != EINTR && errno != EMSGSIZE)
            lane_failed(lane, errno);
        if (size < 0)
            return;
        take_datagram(udp, (size_t)size);
    }
}

static void close_link(struct link *link)
{
    struct udp_link *udp = CONTAINER_OF(link, struct udp_link, link);
    loop_remove(udp->route->server->loop, &udp->watch);
    if (udp->auth)
        auth_destroy(udp->auth);
    if (udp->fd >= 0)
        close(udp->fd);
    free(udp);
}

static void bind_reserved_port(int fd, const struct server *server)
{
    union address source = {.v6.sin6_family = server->address.any.sa_family};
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
static int connect_socket(int fd, struct server_route *route)
{
    union address peer = route->server->address;
    *address_port(&peer) = htons(route->port);
    enlarge_buffer(fd, SO_RCVBUFFORCE, SO_RCVBUF);
    enlarge_buffer(fd, SO_SNDBUFFORCE, SO_SNDBUF);
    if (route->source_port != NFS_PORT_ANY)
        bind_reserved_port(fd, route->server);
    if (connect(fd, &peer.any, route->server->address_size) != 0)
        return errno;
    return server_route_accepts(route, fd) ? 0 : FAULT_PORT_UNRESERVED;
}

struct link *udp_dial(struct server_route *route, struct lane *lane)
{
    struct udp_link *udp = calloc(1, sizeof *udp);
    if (!udp) {
        lane_failed(lane, ENOMEM);
        return NULL;
    }
    udp->link =
        (struct link){.lane = lane, .send = send_request, .flush = flush, .close = close_link};
    udp->watch = (struct watch){.prepare = prepare, .ready = ready};
    udp->route = route;
    udp->fd =
        socket(route->server->address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int fault = udp->fd < 0 ? errno : connect_socket(udp->fd, route);
    if (fault) {
        lane_failed(lane, fault);
    } else {
        loop_add(route->server->loop, &udp->watch);
        lane_opened(lane);
    }
    return &udp->link;
}
