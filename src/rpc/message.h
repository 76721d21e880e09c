/* Calls and replies as messages. */
#pragma once

#include "rpc/endpoint.h"
#include "rpc/program.h"

/* Notes the source port of a new socket. False if the options rule it out. */
bool endpoint_accepts(struct rpc_endpoint *endpoint, int fd);
struct AUTH *endpoint_auth(const struct rpc_endpoint *endpoint, const struct cred *cred);

static inline const struct cred *endpoint_cred(const struct rpc_endpoint *endpoint,
                                               const struct rpc_call *call)
{
    return call->cred ? call->cred : &endpoint->host->cred;
}
