/* One address of the server, and the options that it is mounted with. */
#pragma once

#include "nfs/nfs.h"
#include "rpc/portmap.h"

struct nfs_server {
    struct rpc_host host;
    struct nfs_options options;
};

static inline const struct nfs_server *nfs_server_of(const struct rpc_endpoint *endpoint)
{
    return CONTAINER_OF(endpoint->host, const struct nfs_server, host);
}
