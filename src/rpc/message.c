#include "rpc/message.h"

#include "rpc/libnfs/checked_xdr.h"

bool endpoint_accepts(struct rpc_endpoint *endpoint, int fd)
{
    union rpc_address source = {0};
    socklen_t size = sizeof source;
    endpoint->unreserved = getsockname(fd, &source.any, &size) != 0 ||
                           ntohs(*address_port(&source)) >= IPPORT_RESERVED;
    return !endpoint->unreserved || endpoint->source_port != RPC_PORT_RESERVED;
}

struct AUTH *endpoint_auth(const struct rpc_endpoint *endpoint, const struct cred *cred)
{
    return libnfs_authunix_create(endpoint->host->client_name, cred->uid, cred->gid,
                                  cred->group_count, (uint32_t *)cred->groups);
}

int rpc_decode_reply(const struct rpc_program *program, struct rpc_call *call, ZDR *zdr)
{
    const struct rpc_procedure *procedure = rpc_procedure_of(program, call);
    struct rpc_message_room results = {0};
    int outcome = checked_reply_header(zdr);
    if (!outcome && !procedure->results_codec(zdr, &results))
        outcome = RPC_MALFORMED;
    if (!outcome)
        outcome = procedure->decode(call, &results);
    zdr_destroy(zdr);
    return outcome;
}

int rpc_encode_nothing(const struct rpc_call *call, void *arguments)
{
    (void)call;
    (void)arguments;
    return 0;
}

int rpc_decode_nothing(struct rpc_call *call, const void *results)
{
    (void)call;
    (void)results;
    return 0;
}
