#include "rpc/endpoint.h"

#include "rpc/datagram.h"
#include "rpc/libnfs/checked_xdr.h"
#include "rpc/libnfs/transport.h"
#include "rpc/program.h"
#include "rpc/stream.h"

#define STREAM_ATTEMPT (10 * SECOND)
#define DATAGRAM_TIMEO (1100 * MILLISECOND)

struct rpc_transport *rpc_endpoint_dial(struct rpc_endpoint *endpoint,
                                        struct rpc_connection *connection)
{
    if (endpoint->dialer.datagrams)
        return datagram_dial(endpoint, connection);
    if (endpoint->tls || endpoint->dialer.auth)
        return stream_dial(endpoint, connection);
    /* Unguarded, libnfs's engine could pass off an unfilled buffer as data. */
    if (endpoint->own_stream || endpoint->program->own_codec || !checked_xdr_in_force())
        return stream_dial(endpoint, connection);
    return libnfs_dial(endpoint, connection);
}

static struct rpc_transport *dial(struct rpc_dialer *dialer, struct rpc_connection *connection,
                                  bool doubtful)
{
    (void)doubtful;
    return rpc_endpoint_dial(CONTAINER_OF(dialer, struct rpc_endpoint, dialer), connection);
}

void rpc_endpoint_init(struct rpc_endpoint *endpoint, const struct rpc_host *host,
                       const struct rpc_program *program, bool datagrams, uint16_t port)
{
    *endpoint = (struct rpc_endpoint){
        .dialer = {.dial = dial, .datagrams = datagrams},
        .host = host,
        .program = program,
        .source_port = host->source_port,
        .port = port,
    };
}

struct rpc_retry_policy rpc_one_attempt(const struct rpc_host *host, bool datagrams)
{
    nanos usual = datagrams ? DATAGRAM_TIMEO : STREAM_ATTEMPT;
    nanos asked = datagrams ? host->datagram_timeo : host->stream_timeo;
    return (struct rpc_retry_policy){
        .timeo = asked ? min_i64(usual, asked) : usual,
        .retrans = datagrams ? 3 : 1,
        .connections = 1,
        .impatient = true,
    };
}
