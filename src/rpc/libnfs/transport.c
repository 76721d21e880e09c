/* A link over one connection of libnfs. A context is never reconnected: that corrupts READs. */
#include <linux/capability.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rpc/endpoint.h"
#include "rpc/program.h"

/* File data waits in the channel, where small calls can overtake it, and not in the socket. */
enum { UNSENT_BYTES_MAX = 256 * 1024 };
enum { KEEPALIVE_IDLE_SECONDS = 30, KEEPALIVE_INTERVAL_SECONDS = 10, KEEPALIVE_PROBES = 3 };

struct tcp_link {
    struct link link;
    struct watch watch;
    struct server_route *route;
    struct rpc_context *rpc;
    struct libnfs_ping ping;
    struct cred cred; /* What the context sends, if `has_cred`. */
    bool has_cred;
    bool failed;
};

static struct tcp_link *link_of(const struct request *request)
{
    return CONTAINER_OF(request->lane->link, struct tcp_link, link);
}

/* libnfs tells what went wrong only in words. */
static int fault_from_text(const char *text)
{
    static const struct {
        const char *words;
        int fault;
    } known[] = {
        {"not accepted by the server", FAULT_DENIED},
        {"Program not available", FAULT_NO_PROGRAM},
        {"Program version mismatch", FAULT_NO_VERSION},
        {"Procedure not available", EOPNOTSUPP},
        {"Garbage arguments", EIO},
        {"System Error", EIO},
        {"Message rejected", FAULT_MALFORMED},
        {"Unknown rpc response", FAULT_MALFORMED},
        {"Invalid", FAULT_MALFORMED},
        {"exceeds limit", FAULT_MALFORMED},
        {"adjust_inbuf", FAULT_MALFORMED},
        {"Fragment support", FAULT_FRAGMENTED},
        {"Network is unreachable", ENETUNREACH},
        {"Connection refused", ECONNREFUSED},
    };
    for (size_t i = 0; text && i < ARRAY_LENGTH(known); i++)
        if (strstr(text, known[i].words))
            return known[i].fault;
    return ECONNRESET;
}

static void fail(struct tcp_link *tcp, int fault)
{
    tcp->failed = true;
    lane_failed(tcp->link.lane, fault);
}

static void update_congestion(struct tcp_link *tcp)
{
    bool was_congested = tcp->link.congested;
    tcp->link.congested = rpc_which_events(tcp->rpc) & POLLOUT;
    if (was_congested && !tcp->link.congested)
        lane_drained(tcp->link.lane);
}

static void service(struct tcp_link *tcp, short revents)
{
    if (libnfs_service(tcp->rpc, revents, &tcp->ping) < 0)
        fail(tcp, fault_from_text(rpc_get_error(tcp->rpc)));
    else
        update_congestion(tcp);
}

static void let_go(struct request *request)
{
    free(request->gathered);
    request->gathered = NULL;
}

static void replied(struct rpc_context *rpc, int status, void *data, void *context)
{
    (void)rpc;
    struct request *request = context;
    struct tcp_link *tcp = link_of(request);
    request->ticket = NULL;
    int outcome = ECONNRESET;
    if (status == RPC_STATUS_ERROR)
        outcome = fault_from_text(data);
    else if (status == RPC_STATUS_SUCCESS && tcp->link.lane->state == LANE_OPEN)
        outcome = program_procedure(tcp->route->program, request)->unmarshal(request, data);
    if (outcome == ECONNRESET || tcp->link.lane->state != LANE_OPEN)
        return; /* The lane has heard, or rpc_service is about to say why. */
    let_go(request);
    lane_replied(tcp->link.lane, request, outcome);
    /* After such a reply, libnfs 6 may have lost its place in the stream. */
    if (status == RPC_STATUS_ERROR && outcome == FAULT_MALFORMED)
        fail(tcp, ECONNRESET);
}

static int send_request(struct link *link, struct request *request)
{
    struct tcp_link *tcp = CONTAINER_OF(link, struct tcp_link, link);
    const struct procedure *procedure = program_procedure(tcp->route->program, request);
    struct message_room arguments = {0};
    int error = procedure ? procedure->marshal(request, &arguments) : EOPNOTSUPP;
    if (error)
        return error;

    const struct cred *cred = server_route_cred(tcp->route, request);
    if (!tcp->has_cred || !cred_equal(cred, &tcp->cred)) {
        rpc_set_auth(tcp->rpc, server_route_auth(tcp->route, cred));
        tcp->cred = *cred;
        tcp->has_cred = true;
    }
    rpc_set_next_xid(tcp->rpc, request->xid);
    libnfs_begin_batch(tcp->rpc);
    bool started = procedure->start(tcp->rpc, replied, &arguments, request);
    libnfs_end_batch(tcp->rpc);
    if (started)
        return 0;
    let_go(request);
    return request->proc == PROC_SYMLINK ? ENAMETOOLONG : ENOMEM;
}

static void flush(struct link *link)
{
    service(CONTAINER_OF(link, struct tcp_link, link), POLLOUT);
}

static struct pollfd prepare(struct watch *watch)
{
    const struct tcp_link *tcp = CONTAINER_OF(watch, struct tcp_link, watch);
    return (struct pollfd){.fd = tcp->failed ? -1 : rpc_get_fd(tcp->rpc),
                           .events = (short)rpc_which_events(tcp->rpc)};
}

static void ready(struct watch *watch, short revents)
{
    struct tcp_link *tcp = CONTAINER_OF(watch, struct tcp_link, watch);
    if (revents & (POLLERR | POLLHUP)) {
        int error = 0;
        socklen_t size = sizeof error;
        getsockopt(rpc_get_fd(tcp->rpc), SOL_SOCKET, SO_ERROR, &error, &size);
        /* Replies that came before the end still count, and spare their calls a replay. */
        if (tcp->link.lane->state == LANE_OPEN)
            service(tcp, POLLIN);
        fail(tcp, error && error != EPIPE ? error : ECONNRESET);
    } else {
        service(tcp, revents);
    }
}

static void close_link(struct link *link)
{
    struct tcp_link *tcp = CONTAINER_OF(link, struct tcp_link, link);
    loop_remove(tcp->route->server->loop, &tcp->watch);
    libnfs_destroy(tcp->rpc, lane_requests(link->lane), &tcp->ping);
    struct request *request;
    TAILQ_FOREACH(request, lane_requests(link->lane), link)
        let_go(request);
    free(tcp);
}

/* libnfs has connected, and has had an answer to a NULL call of its own. */
static void connected(struct rpc_context *rpc, int status, void *data, void *context)
{
    struct tcp_link *tcp = context;
    tcp->ping = (struct libnfs_ping){0};
    if (status != RPC_STATUS_SUCCESS) {
        int fault = fault_from_text(status == RPC_STATUS_ERROR ? data : NULL);
        fail(tcp, fault == ECONNRESET ? fault_from_text(rpc_get_error(rpc)) : fault);
        return;
    }
    struct stats *stats = tcp->link.lane->channel->stats;
    if (stats)
        stats_rpc_sent(stats, PROC_NULL, 0, 0);
    lane_opened(tcp->link.lane);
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
static bool start_connecting(struct tcp_link *tcp)
{
    const struct server_route *route = tcp->route;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    bool renounce = route->source_port == NFS_PORT_ANY && syscall(SYS_capget, &header, held) == 0;
    if (renounce) {
        struct __user_cap_data_struct fewer[] = {held[0], held[1]};
        fewer[0].effective &= ~(1U << CAP_NET_BIND_SERVICE);
        syscall(SYS_capset, &header, fewer);
    }
    int result = rpc_connect_port_async(tcp->rpc, route->server->address_text, route->port,
                                        (int)route->program->number, (int)route->program->version,
                                        connected, tcp);
    if (renounce)
        syscall(SYS_capset, &header, held);
    return result == 0;
}

struct link *tcp_dial(struct server_route *route, struct lane *lane)
{
    struct tcp_link *tcp = malloc(sizeof *tcp);
    struct rpc_context *rpc = tcp ? libnfs_context() : NULL;
    if (!rpc) {
        free(tcp);
        lane_failed(lane, ENOMEM);
        return NULL;
    }
    *tcp = (struct tcp_link){
        .link = {.lane = lane, .send = send_request, .flush = flush, .close = close_link},
        .watch = {.prepare = prepare, .ready = ready},
        .route = route,
        .rpc = rpc,
    };
    if (!start_connecting(tcp)) {
        lane_failed(lane, fault_from_text(rpc_get_error(rpc)));
        rpc_destroy_context(rpc);
        free(tcp);
        return NULL;
    }
    set_options(rpc_get_fd(rpc));
    if (!server_route_accepts(route, rpc_get_fd(rpc)))
        fail(tcp, FAULT_PORT_UNRESERVED);
    loop_add(route->server->loop, &tcp->watch);
    return &tcp->link;
}
