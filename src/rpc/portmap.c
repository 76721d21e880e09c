/* Version 2 of the portmapper (RFC 1833) knows only IPv4. IPv6 takes version 3. */
#include "rpc/portmap.h"

#include <stdlib.h>

#include "rpc/program.h"

/* A question on a connection of its own, which stands in for a transport meanwhile. */
struct port_query {
    struct rpc_transport transport;
    struct rpc_endpoint *sought;
    struct rpc_endpoint portmapper;
    struct rpc_client client;
    struct rpc_call call;
    struct timer answered;
    uint16_t port;
    int outcome;
};

static struct port_query *query_of(const struct rpc_call *call)
{
    return CONTAINER_OF(call, struct port_query, call);
}

static int getport_arguments(const struct rpc_call *call, void *arguments)
{
    const struct port_query *query = query_of(call);
    *(pmap2_mapping *)arguments = (pmap2_mapping){
        .prog = query->sought->program->number,
        .vers = query->sought->program->version,
        .prot = query->sought->dialer.datagrams ? IPPROTO_UDP : IPPROTO_TCP,
    };
    return 0;
}

static bool start_getport(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                          struct rpc_call *call)
{
    const pmap2_mapping *mapping = arguments;
    return LIBNFS_START(call, pmap2_getport, rpc, (int)mapping->prog, (int)mapping->vers,
                        (int)mapping->prot, callback);
}

static int getport_results(struct rpc_call *call, const void *results)
{
    uint32_t port = *(const uint32_t *)results;
    query_of(call)->port = (uint16_t)port;
    return port > UINT16_MAX ? RPC_MALFORMED : 0;
}

static int getaddr_arguments(const struct rpc_call *call, void *arguments)
{
    const struct port_query *query = query_of(call);
    *(pmap3_mapping *)arguments = (pmap3_mapping){
        .prog = query->sought->program->number,
        .vers = query->sought->program->version,
        .netid = query->sought->dialer.datagrams ? "udp6" : "tcp6",
        .addr = "",
        .owner = "",
    };
    return 0;
}

static bool start_getaddr(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                          struct rpc_call *call)
{
    return LIBNFS_START(call, pmap3_getaddr, rpc, arguments, callback);
}

/* The address ends in the port's two bytes, as in "::1.8.1". The rest of it is not followed. */
static int getaddr_results(struct rpc_call *call, const void *results)
{
    char *address = ((const pmap3_string_result *)results)->addr;
    query_of(call)->port = 0;
    if (!*address)
        return 0;
    uint64_t bytes[2];
    for (size_t i = 0; i < ARRAY_LENGTH(bytes); i++) {
        char *dot = strrchr(address, '.');
        if (!dot || !parse_count(dot + 1, &bytes[i]) || bytes[i] > UINT8_MAX)
            return RPC_MALFORMED;
        *dot = '\0';
    }
    query_of(call)->port = (uint16_t)(bytes[1] << 8 | bytes[0]);
    return 0;
}

enum { ASK = RPC_NULL + 1 };

static const struct rpc_procedure procedures2[] = {
    [ASK] = {PMAP2_GETPORT, getport_arguments, getport_results, start_getport, CODEC(pmap2_mapping),
             CODEC(u_int)},
};
static const struct rpc_procedure procedures3[] = {
    [ASK] = {PMAP3_GETADDR, getaddr_arguments, getaddr_results, start_getaddr, CODEC(pmap3_mapping),
             CODEC(pmap3_string_result)},
};
static const struct rpc_program portmap2_program = {PMAP_PROGRAM, PMAP_V2, procedures2,
                                                    ARRAY_LENGTH(procedures2), NULL};
static const struct rpc_program portmap3_program = {PMAP_PROGRAM, PMAP_V3, procedures3,
                                                    ARRAY_LENGTH(procedures3), NULL};

static void close_query(struct rpc_transport *transport)
{
    struct port_query *query = CONTAINER_OF(transport, struct port_query, transport);
    timer_cancel(query->client.timers, &query->answered);
    rpc_client_close(&query->client);
    free(query);
}

static void follow_answer(struct timer *timer)
{
    struct port_query *query = CONTAINER_OF(timer, struct port_query, answered);
    struct rpc_endpoint *sought = query->sought;
    struct rpc_connection *connection = query->transport.connection;
    int outcome = query->outcome;
    if (!outcome)
        sought->port = query->port;
    close_query(&query->transport);
    rpc_connection_hand_over(connection, NULL);
    /* Without an answer, the program may well be where it was. */
    if (sought->port)
        rpc_connection_hand_over(connection, rpc_endpoint_dial(sought, connection));
    else
        rpc_connection_failed(connection, outcome);
}

static void note_answer(struct rpc_call *call, int outcome)
{
    struct port_query *query = query_of(call);
    if (outcome)
        query->outcome = outcome == ETIMEDOUT ? outcome : RPC_NO_PORTMAPPER;
    else
        query->outcome = query->port ? 0 : RPC_UNREGISTERED;
    timer_defer(query->client.timers, &query->answered);
}

static struct rpc_transport *dial(struct rpc_dialer *dialer, struct rpc_connection *connection,
                                  bool doubtful)
{
    struct rpc_endpoint *sought = CONTAINER_OF(dialer, struct rpc_endpoint, dialer);
    if (sought->port && !doubtful)
        return rpc_endpoint_dial(sought, connection);
    struct port_query *query = malloc(sizeof *query);
    if (!query) {
        rpc_connection_failed(connection, ENOMEM);
        return NULL;
    }
    *query = (struct port_query){
        .transport = {.connection = connection, .stand_in = true, .close = close_query},
        .sought = sought,
        .call = {.procedure = ASK, .done = note_answer},
        .answered.fire = follow_answer,
    };
    const struct rpc_host *host = sought->host;
    bool ipv4 = host->address.any.sa_family == AF_INET;
    rpc_endpoint_init(&query->portmapper, host, ipv4 ? &portmap2_program : &portmap3_program,
                      dialer->datagrams, PMAP_PORT);
    query->portmapper.source_port = RPC_PORT_ANY;
    struct rpc_retry_policy policy = rpc_one_attempt(host, dialer->datagrams);
    rpc_client_init(&query->client, &policy, &query->portmapper.dialer, &host->loop->timers);
    rpc_client_submit(&query->client, &query->call);
    return &query->transport;
}

void portmap_endpoint_init(struct rpc_endpoint *endpoint, const struct rpc_host *host,
                           const struct rpc_program *program, bool datagrams, uint16_t port)
{
    rpc_endpoint_init(endpoint, host, program, datagrams, port);
    if (port == 0)
        endpoint->dialer.dial = dial;
}
