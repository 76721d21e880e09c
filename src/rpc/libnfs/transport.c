/* A transport over one connection of libnfs. A context is never reconnected: that corrupts READs.
 */
#include <linux/capability.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rpc/internal.h"
#include "rpc/message.h"

/* File data waits in the client, where small calls can overtake it, and not in the socket. */
enum { UNSENT_BYTES_MAX = 256 * 1024 };
enum { KEEPALIVE_IDLE_SECONDS = 30, KEEPALIVE_INTERVAL_SECONDS = 10, KEEPALIVE_PROBES = 3 };

struct libnfs_transport {
    struct rpc_transport transport;
    struct watch watch;
    struct rpc_endpoint *endpoint;
    struct rpc_context *rpc;
    struct libnfs_ping ping;
    struct cred cred; /* What the context sends, if `has_cred`. */
    bool has_cred;
    bool failed;
};

static struct libnfs_transport *transport_of(const struct rpc_call *call)
{
    return CONTAINER_OF(call->connection->transport, struct libnfs_transport, transport);
}

/* libnfs tells what went wrong only in words. */
static int fault_from_text(const char *text)
{
    static const struct {
        const char *words;
        int fault;
    } known[] = {
        {"not accepted by the server", RPC_DENIED},
        {"Program not available", RPC_NO_PROGRAM},
        {"Program version mismatch", RPC_NO_VERSION},
        {"Procedure not available", EOPNOTSUPP},
        {"Garbage arguments", EIO},
        {"System Error", EIO},
        {"Message rejected", RPC_MALFORMED},
        {"Unknown rpc response", RPC_MALFORMED},
        {"Invalid", RPC_MALFORMED},
        {"exceeds limit", RPC_MALFORMED},
        {"adjust_inbuf", RPC_MALFORMED},
        {"Fragment support", RPC_FRAGMENTED},
        {"Network is unreachable", ENETUNREACH},
        {"Connection refused", ECONNREFUSED},
    };
    for (size_t i = 0; text && i < ARRAY_LENGTH(known); i++)
        if (strstr(text, known[i].words))
            return known[i].fault;
    return ECONNRESET;
}

static void fail(struct libnfs_transport *tcp, int fault)
{
    tcp->failed = true;
    rpc_connection_failed(tcp->transport.connection, fault);
}

static void update_congestion(struct libnfs_transport *tcp)
{
    bool was_congested = tcp->transport.congested;
    tcp->transport.congested = rpc_which_events(tcp->rpc) & POLLOUT;
    if (was_congested && !tcp->transport.congested)
        rpc_connection_drained(tcp->transport.connection);
}

static void service(struct libnfs_transport *tcp, short revents)
{
    if (libnfs_service(tcp->rpc, revents, &tcp->ping) < 0)
        fail(tcp, fault_from_text(rpc_get_error(tcp->rpc)));
    else
        update_congestion(tcp);
}

static void let_go(struct rpc_call *call)
{
    free(call->gathered);
    call->gathered = NULL;
}

static void replied(struct rpc_context *rpc, int status, void *data, void *context)
{
    (void)rpc;
    struct rpc_call *call = context;
    struct libnfs_transport *tcp = transport_of(call);
    call->ticket = NULL;
    int outcome = ECONNRESET;
    if (status == RPC_STATUS_ERROR)
        outcome = fault_from_text(data);
    else if (status == RPC_STATUS_SUCCESS && tcp->transport.connection->state == CONNECTION_OPEN)
        outcome = rpc_procedure_of(tcp->endpoint->program, call)->decode(call, data);
    if (outcome == ECONNRESET || tcp->transport.connection->state != CONNECTION_OPEN)
        return; /* The connection has heard, or rpc_service is about to say why. */
    let_go(call);
    rpc_connection_replied(tcp->transport.connection, call, outcome);
    /* After such a reply, libnfs 6 may have lost its place in the stream. */
    if (status == RPC_STATUS_ERROR && outcome == RPC_MALFORMED)
        fail(tcp, ECONNRESET);
}

static int send_call(struct rpc_transport *transport, struct rpc_call *call)
{
    struct libnfs_transport *tcp = CONTAINER_OF(transport, struct libnfs_transport, transport);
    const struct rpc_procedure *procedure = rpc_procedure_of(tcp->endpoint->program, call);
    struct rpc_message_room arguments = {0};
    int error = procedure ? procedure->encode(call, &arguments) : EOPNOTSUPP;
    if (error)
        return error;

    const struct cred *cred = endpoint_cred(tcp->endpoint, call);
    if (!tcp->has_cred || !cred_equal(cred, &tcp->cred)) {
        rpc_set_auth(tcp->rpc, endpoint_auth(tcp->endpoint, cred));
        tcp->cred = *cred;
        tcp->has_cred = true;
    }
    rpc_set_next_xid(tcp->rpc, call->xid);
    libnfs_begin_batch(tcp->rpc);
    bool started = procedure->start(tcp->rpc, replied, &arguments, call);
    libnfs_end_batch(tcp->rpc);
    if (started)
        return 0;
    let_go(call);
    return ENOMEM;
}

static void flush(struct rpc_transport *transport)
{
    service(CONTAINER_OF(transport, struct libnfs_transport, transport), POLLOUT);
}

static struct pollfd prepare(struct watch *watch)
{
    const struct libnfs_transport *tcp = CONTAINER_OF(watch, struct libnfs_transport, watch);
    return (struct pollfd){.fd = tcp->failed ? -1 : rpc_get_fd(tcp->rpc),
                           .events = (short)rpc_which_events(tcp->rpc)};
}

static void ready(struct watch *watch, short revents)
{
    struct libnfs_transport *tcp = CONTAINER_OF(watch, struct libnfs_transport, watch);
    if (revents & (POLLERR | POLLHUP)) {
        int error = 0;
        socklen_t size = sizeof error;
        getsockopt(rpc_get_fd(tcp->rpc), SOL_SOCKET, SO_ERROR, &error, &size);
        /* Replies that came before the end still count, and spare their calls a replay. */
        if (tcp->transport.connection->state == CONNECTION_OPEN)
            service(tcp, POLLIN);
        fail(tcp, error && error != EPIPE ? error : ECONNRESET);
    } else {
        service(tcp, revents);
    }
}

static void close_transport(struct rpc_transport *transport)
{
    struct libnfs_transport *tcp = CONTAINER_OF(transport, struct libnfs_transport, transport);
    loop_remove(tcp->endpoint->host->loop, &tcp->watch);
    libnfs_destroy(tcp->rpc, &transport->connection->sent, &tcp->ping);
    struct rpc_call *call;
    TAILQ_FOREACH(call, &transport->connection->sent, link)
        let_go(call);
    free(tcp);
}

/* libnfs has connected, and has had an answer to a NULL call of its own. */
static void connected(struct rpc_context *rpc, int status, void *data, void *context)
{
    struct libnfs_transport *tcp = context;
    tcp->ping = (struct libnfs_ping){0};
    if (status != RPC_STATUS_SUCCESS) {
        int fault = fault_from_text(status == RPC_STATUS_ERROR ? data : NULL);
        fail(tcp, fault == ECONNRESET ? fault_from_text(rpc_get_error(rpc)) : fault);
        return;
    }
    struct rpc_client *client = tcp->transport.connection->client;
    HOOK(client, event, client, RPC_EVENT_PROBED);
    rpc_connection_opened(tcp->transport.connection);
}

static void set_options(int fd)
{
    static const struct {
        int level, name, value;
    } options[] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES_MAX},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS},
        {IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS},
        {IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++)
        setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

/* libnfs binds a reserved port whenever it may, so for noresvport it must briefly not. */
static bool start_connecting(struct libnfs_transport *tcp)
{
    const struct rpc_endpoint *endpoint = tcp->endpoint;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    bool renounce =
        endpoint->source_port == RPC_PORT_ANY && syscall(SYS_capget, &header, held) == 0;
    if (renounce) {
        struct __user_cap_data_struct fewer[] = {held[0], held[1]};
        fewer[0].effective &= ~(1U << CAP_NET_BIND_SERVICE);
        syscall(SYS_capset, &header, fewer);
    }
    int result = rpc_connect_port_async(tcp->rpc, endpoint->host->address_text, endpoint->port,
                                        (int)endpoint->program->number,
                                        (int)endpoint->program->version, connected, tcp);
    if (renounce)
        syscall(SYS_capset, &header, held);
    return result == 0;
}

struct rpc_transport *libnfs_dial(struct rpc_endpoint *endpoint, struct rpc_connection *connection)
{
    struct libnfs_transport *tcp = malloc(sizeof *tcp);
    struct rpc_context *rpc = tcp ? libnfs_context() : NULL;
    if (!rpc) {
        free(tcp);
        rpc_connection_failed(connection, ENOMEM);
        return NULL;
    }
    *tcp = (struct libnfs_transport){
        .transport = {.connection = connection,
                      .send = send_call,
                      .flush = flush,
                      .close = close_transport},
        .watch = {.prepare = prepare, .ready = ready},
        .endpoint = endpoint,
        .rpc = rpc,
    };
    if (!start_connecting(tcp)) {
        rpc_connection_failed(connection, fault_from_text(rpc_get_error(rpc)));
        rpc_destroy_context(rpc);
        free(tcp);
        return NULL;
    }
    set_options(rpc_get_fd(rpc));
    if (!endpoint_accepts(endpoint, rpc_get_fd(rpc)))
        fail(tcp, RPC_PORT_UNRESERVED);
    loop_add(endpoint->host->loop, &tcp->watch);
    return &tcp->transport;
}
