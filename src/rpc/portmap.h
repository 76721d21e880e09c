/* Endpoints whose port is the portmapper's to say. */
#pragma once

#include "rpc/endpoint.h"

/* With port 0 the portmapper is asked, over the same protocol, and again after failures. */
void portmap_endpoint_init(struct rpc_endpoint *endpoint, const struct rpc_host *host,
                           const struct rpc_program *program, bool datagrams, uint16_t port);

/* Whether `outcome` means that the portmapper refused or was silent, and no port is known. */
static inline bool portmapper_failed(const struct rpc_endpoint *endpoint, int outcome)
{
    return outcome == RPC_NO_PORTMAPPER || (outcome == ETIMEDOUT && endpoint->port == 0);
}
