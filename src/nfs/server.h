/* One address of the server, and the options that it is mounted with. */
#pragma once

#include "nfs/nfs.h"
#include "rpc/portmap.h"

struct nfs_server {
    struct rpc_host host;
    struct nfs_options options;
    struct tls_config *tls; /* For NFS itself, and none of the side protocols. Or null. */
};

static inline const struct nfs_server *nfs_server_of(const struct rpc_endpoint *endpoint)
{
    return CONTAINER_OF(endpoint->host, const struct nfs_server, host);
}

/* For the calls of a mount that has been made. */
static inline struct rpc_retry_policy nfs_serving_policy(const struct nfs_options *options)
{
    return (struct rpc_retry_policy){
        .server = options->host,
        .soft = options->recovery != NFS_HARD,
        .timeo = options->timeo,
        .retrans = options->retrans,
        .connections = options->transport == NFS_TCP ? options->nconnect : 1,
    };
}

/* For the courtesies at an unmount. */
static inline struct rpc_retry_policy nfs_unmount_policy(void)
{
    return (struct rpc_retry_policy){.timeo = SECOND, .connections = 1, .impatient = true};
}
