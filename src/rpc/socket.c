#include "rpc/socket.h"

#include <netinet/tcp.h>
#include <unistd.h>

#include "base/random.h"

enum {
    FIRST_RESERVED_PORT = 665, /* As in Linux's client: lower ones have other users. */
    RESERVED_PORTS = IPPORT_RESERVED - FIRST_RESERVED_PORT,
    /* File data waits in the client, where small calls can overtake it, and not in the socket. */
    UNSENT_BYTES_MAX = 256 * 1024,
    FIRST_WINDOW_BYTES = 4 * 1024 * 1024,
    KEEPALIVE_IDLE_SECONDS = 30,
    KEEPALIVE_INTERVAL_SECONDS = 10,
    KEEPALIVE_PROBES = 3,
    /* A full window of the largest datagrams. The kernel doubles it for its own overhead. */
    DATAGRAM_BUFFER_BYTES = RETRANSMIT_WINDOW_MAX * 65536,
};

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static void set_stream_options(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES_MAX);
    /* Linux makes room for this much, within tcp_rmem, which spares a first stream some round
     * trips. SO_RCVBUF would also stop the window from growing further. */
    set_option(fd, SOL_SOCKET, SO_RCVLOWAT, FIRST_WINDOW_BYTES);
    set_option(fd, SOL_SOCKET, SO_RCVLOWAT, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    /* Closing resets: no call arrives late, and no TIME_WAIT keeps the port from the successor. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

static void set_datagram_options(int fd)
{
    if (!set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, DATAGRAM_BUFFER_BYTES))
        set_option(fd, SOL_SOCKET, SO_RCVBUF, DATAGRAM_BUFFER_BYTES);
    if (!set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, DATAGRAM_BUFFER_BYTES))
        set_option(fd, SOL_SOCKET, SO_SNDBUF, DATAGRAM_BUFFER_BYTES);
}

static in_port_t *port_of(union rpc_address *address)
{
    return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}

static bool bind_port(int fd, const struct rpc_host *host, uint16_t port)
{
    union rpc_address source = {.v6.sin6_family = host->address.any.sa_family};
    *port_of(&source) = htons(port);
    return bind(fd, &source.any, host->address_size) == 0;
}

/* From a random start, to leave alone the port that another mount is about to come back from. */
static bool bind_reserved_port(int fd, const struct rpc_host *host)
{
    uint64_t start = random_u64() % RESERVED_PORTS;
    for (uint64_t i = 0; i < RESERVED_PORTS; i++) {
        if (bind_port(fd, host, (uint16_t)(FIRST_RESERVED_PORT + (start + i) % RESERVED_PORTS)))
            return true;
        if (errno != EADDRINUSE)
            break;
    }
    return false;
}

static int bind_source(int fd, const struct rpc_endpoint *endpoint, uint16_t port)
{
    const struct rpc_host *host = endpoint->host;
    if ((port && bind_port(fd, host, port)) || bind_reserved_port(fd, host))
        return 0;
    if (endpoint->source_port == RPC_PORT_RESERVED)
        return RPC_PORT_UNRESERVED;
    /* A port that connect chooses may be shared with other sockets, and not be had again. */
    return bind_port(fd, host, 0) ? 0 : errno;
}

/* Once connected, a datagram socket hears from nobody else, and learns of a closed port. */
static int begin_connecting(int fd, struct rpc_endpoint *endpoint, uint16_t *port)
{
    int failure = endpoint->source_port == RPC_PORT_ANY ? 0 : bind_source(fd, endpoint, *port);
    if (failure)
        return failure;
    union rpc_address address = endpoint->host->address;
    socklen_t size = endpoint->host->address_size;
    *port_of(&address) = htons(endpoint->port);
    if ((connect(fd, &address.any, size) != 0 && errno != EINPROGRESS) ||
        getsockname(fd, &address.any, &size) != 0)
        return errno;
    *port = ntohs(*port_of(&address));
    endpoint->unreserved = *port >= IPPORT_RESERVED;
    return 0;
}

int socket_open(struct rpc_endpoint *endpoint, struct rpc_connection *connection)
{
    bool datagrams = endpoint->dialer.datagrams;
    int type = (datagrams ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC;
    int fd = socket(endpoint->host->address.any.sa_family, type, 0);
    if (fd < 0) {
        rpc_connection_failed(connection, errno);
        return -1;
    }
    (datagrams ? set_datagram_options : set_stream_options)(fd);
    int failure = begin_connecting(fd, endpoint, &connection->source_port);
    if (!failure)
        return fd;
    close(fd);
    rpc_connection_failed(connection, failure);
    return -1;
}

int socket_failure(int fd)
{
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error)
        return error == EPIPE ? ECONNRESET : error;
    struct pollfd state = {.fd = fd};
    bool ended = poll(&state, 1, 0) > 0 || recv(fd, &(char){0}, 1, MSG_PEEK) == 0;
    return ended ? ECONNRESET : 0;
}

void socket_cork(int fd, bool corked)
{
    set_option(fd, IPPROTO_TCP, TCP_CORK, corked);
}

static int read_bytes(struct byte_stream *stream, const struct iovec *parts, size_t count,
                      size_t *got)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count};
    ssize_t result = recvmsg(stream->fd, &message, 0);
    *got = (size_t)max_i64(result, 0);
    return result > 0 ? 0 : result == 0 ? ECONNRESET : errno;
}

static void await_bytes(struct byte_stream *stream, size_t bytes)
{
    set_option(stream->fd, SOL_SOCKET, SO_RCVLOWAT, (int)bytes);
}

static int write_bytes(struct byte_stream *stream, const struct iovec *parts, size_t count,
                       size_t *taken)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count};
    ssize_t result = sendmsg(stream->fd, &message, MSG_NOSIGNAL);
    *taken = (size_t)max_i64(result, 0);
    return result >= 0 || errno == EAGAIN ? 0 : errno == EPIPE ? ECONNRESET : errno;
}

struct byte_stream socket_stream(int fd)
{
    return (struct byte_stream){
        .fd = fd, .read = read_bytes, .await = await_bytes, .write = write_bytes};
}
