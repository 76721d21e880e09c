/* Why a mount failed, in one line with the remedy. */
#pragma once

#include "nfs/server.h"

/* For the outcome of a call to NFS or to MOUNT. It may probe the server. */
enum nfs_mount_result explain_failure(const struct rpc_endpoint *endpoint, int outcome,
                                      struct error *error);

/* For an export that lists only the flavours whose bits are in `offered`. */
enum nfs_mount_result explain_flavors(const struct nfs_options *options, unsigned offered,
                                      struct error *error);

/* The outcome of a NULL call to that version over TCP, on the port that was given or the usual one.
 */
int nfs_probe(const struct nfs_server *server, uint32_t version);
