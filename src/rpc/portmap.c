/* Version 2 of the portmapper (RFC 1833) knows only IPv4. IPv6 takes version 3. */
#include "rpc/portmap.h"

#include <stdlib.h>

#include "rpc/program.h"

static struct port_query *query_of(const struct request *request)
{
    return CONTAINER_OF(request, struct port_query, request);
}

static int getport_arguments(const struct request *request, void *arguments)
{
    const struct port_query *query = query_of(request);
    *(pmap2_mapping *)arguments = (pmap2_mapping){
        .prog = query->program,
        .vers = query->version,
        .prot = query->transport == NFS_TCP ? IPPROTO_TCP : IPPROTO_UDP,
    };
    return 0;
}

static bool start_getport(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                          struct request *request)
{
    const pmap2_mapping *mapping = arguments;
    return LIBNFS_START(request, pmap2_getport, rpc, (int)mapping->prog, (int)mapping->vers,
                        (int)mapping->prot, callback);
}

static int getport_results(struct request *request, const void *results)
{
    uint32_t port = *(const uint32_t *)results;
    query_of(request)->port = (uint16_t)port;
    return port > UINT16_MAX ? FAULT_MALFORMED : 0;
}

static int getaddr_arguments(const struct request *request, void *arguments)
{
    const struct port_query *query = query_of(request);
    *(pmap3_mapping *)arguments = (pmap3_mapping){
        .prog = query->program,
        .vers = query->version,
        .netid = query->transport == NFS_TCP ? "tcp6" : "udp6",
        .addr = "",
        .owner = "",
    };
    return 0;
}

static bool start_getaddr(struct rpc_context *rpc, rpc_cb callback, void *arguments,
                          struct request *request)
{
    return LIBNFS_START(request, pmap3_getaddr, rpc, arguments, callback);
}

/* The address ends in the port's two bytes, as in "::1.8.1". The rest of it is not followed. */
static int getaddr_results(struct request *request, const void *results)
{
    char *address = ((const pmap3_string_result *)results)->addr;
    query_of(request)->port = 0;
    if (!*address)
        return 0;
    uint64_t bytes[2];
    for (size_t i = 0; i < ARRAY_LENGTH(bytes); i++) {
        char *dot = strrchr(address, '.');
        if (!dot || !parse_count(dot + 1, &bytes[i]) || bytes[i] > UINT8_MAX)
            return FAULT_MALFORMED;
        *dot = '\0';
    }
    query_of(request)->port = (uint16_t)(bytes[1] << 8 | bytes[0]);
    return 0;
}

static const struct procedure getport = {PMAP2_GETPORT, getport_arguments,    getport_results,
                                         start_getport, CODEC(pmap2_mapping), CODEC(u_int)};
static const struct procedure getaddr = {PMAP3_GETADDR,        getaddr_arguments,
                                         getaddr_results,      start_getaddr,
                                         CODEC(pmap3_mapping), CODEC(pmap3_string_result)};
static const struct program portmap2_program = {PMAP_PROGRAM, PMAP_V2, &getport, 1};
static const struct program portmap3_program = {PMAP_PROGRAM, PMAP_V3, &getaddr, 1};

static void answered(struct request *request, int error)
{
    struct port_query *query = query_of(request);
    if (error)
        query->done(query, error == ETIMEDOUT ? error : FAULT_NO_PORTMAPPER);
    else
        query->done(query, query->port ? 0 : FAULT_UNREGISTERED);
}

void port_query_start(struct port_query *query, const struct server *server, uint32_t program,
                      uint32_t version, enum nfs_transport transport)
{
    query->program = program;
    query->version = version;
    query->transport = transport;
    query->request = (struct request){.done = answered};
    bool ipv4 = server->address.any.sa_family == AF_INET;
    server_route_init(&query->route, server, ipv4 ? &portmap2_program : &portmap3_program,
                      transport, PMAP_PORT);
    query->route.source_port = NFS_PORT_ANY;
    struct channel_policy policy = server_one_attempt(server, transport);
    channel_init(&query->channel, &policy, &query->route.route, &server->loop->timers, NULL);
    channel_submit(&query->channel, &query->request);
}

void port_query_close(struct port_query *query)
{
    channel_close(&query->channel);
}
