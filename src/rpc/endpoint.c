#include "rpc/endpoint.h"

#include <stdlib.h>

#include "rpc/portmap.h"
#include "rpc/program.h"

#define STREAM_ATTEMPT (10 * SECOND)
#define DATAGRAM_TIMEO (1100 * MILLISECOND)

/* Stands in for a link while the portmapper is asked. */
struct locator {
    struct link link;
    struct server_route *route;
    struct port_query query;
    struct timer answered;
    int fault;
};

static struct link *dial_port(struct server_route *route, struct lane *lane)
{
    return route->transport == NFS_TCP ? tcp_dial(route, lane) : udp_dial(route, lane);
}

static void close_locator(struct link *link)
{
    struct locator *locator = CONTAINER_OF(link, struct locator, link);
    timer_cancel(&locator->route->server->loop->timers, &locator->answered);
    port_query_close(&locator->query);
    free(locator);
}

static void follow_answer(struct timer *timer)
{
    struct locator *locator = CONTAINER_OF(timer, struct locator, answered);
    struct server_route *route = locator->route;
    struct lane *lane = locator->link.lane;
    int fault = locator->fault;
    if (!fault)
        route->port = locator->query.port;
    close_locator(&locator->link);
    lane_hand_over(lane, NULL);
    /* Without an answer, the program may well be where it was. */
    if (route->port)
        lane_hand_over(lane, dial_port(route, lane));
    else
        lane_failed(lane, fault);
}

static void note_answer(struct port_query *query, int fault)
{
    struct locator *locator = CONTAINER_OF(query, struct locator, query);
    locator->fault = fault;
    timer_defer(&locator->route->server->loop->timers, &locator->answered);
}

static struct link *locate(struct server_route *route, struct lane *lane)
{
    struct locator *locator = malloc(sizeof *locator);
    if (!locator) {
        lane_failed(lane, ENOMEM);
        return NULL;
    }
    *locator = (struct locator){
        .link = {.lane = lane, .stand_in = true, .close = close_locator},
        .route = route,
        .query.done = note_answer,
        .answered.fire = follow_answer,
    };
    port_query_start(&locator->query, route->server, route->program->number,
                     route->program->version, route->transport);
    return &locator->link;
}

static struct link *dial(struct route *base, struct lane *lane, bool doubtful)
{
    struct server_route *route = CONTAINER_OF(base, struct server_route, route);
    if (route->port == 0 || (route->mapped && doubtful))
        return locate(route, lane);
    return dial_port(route, lane);
}

void server_route_init(struct server_route *route, const struct server *server,
                       const struct program *program, enum nfs_transport transport, uint16_t port)
{
    *route = (struct server_route){
        .route = {.dial = dial, .datagrams = transport == NFS_UDP},
        .server = server,
        .program = program,
        .transport = transport,
        .source_port = server->options.source_port,
        .port = port,
        .mapped = port == 0,
    };
}

struct channel_policy server_one_attempt(const struct server *server, enum nfs_transport transport)
{
    const struct nfs_options *options = &server->options;
    bool stream = transport == NFS_TCP;
    nanos timeo = stream ? STREAM_ATTEMPT : DATAGRAM_TIMEO;
    if (transport == options->transport)
        timeo = min_i64(timeo, options->timeo * (stream ? options->retrans + 1 : 1));
    return (struct channel_policy){
        .timeo = timeo, .retrans = stream ? 1 : 3, .lanes = 1, .impatient = true};
}

bool server_route_accepts(struct server_route *route, int fd)
{
    union address source = {0};
    socklen_t size = sizeof source;
    route->unreserved = getsockname(fd, &source.any, &size) != 0 ||
                        ntohs(*address_port(&source)) >= IPPORT_RESERVED;
    return !route->unreserved || route->source_port != NFS_PORT_RESERVED;
}

const struct cred *server_route_cred(const struct server_route *route,
                                     const struct request *request)
{
    const struct call *call = request->call;
    return call && call->cred ? call->cred : &route->server->options.cred;
}

struct AUTH *server_route_auth(const struct server_route *route, const struct cred *cred)
{
    return libnfs_authunix_create(route->server->client_name, cred->uid, cred->gid,
                                  cred->group_count, (uint32_t *)cred->groups);
}
