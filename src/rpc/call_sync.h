/* Single requests that run the loop until they are done, for mounting and unmounting. */
#pragma once

#include "nfs/stateless/client.h"
#include "rpc/endpoint.h"

/* One attempt under `policy`, on a link of its own. Returns the outcome. */
int errand_run(struct server_route *route, const struct channel_policy *policy,
               struct request *request);
/* Whether the server answers NULL for this version of NFS. Port 0 asks the portmapper. */
bool errand_offers(const struct server *server, uint32_t version, enum nfs_transport transport,
                   uint16_t port);
/* Returns the call's error. */
int errand_call(struct client *client, struct loop *loop, struct call *call, enum proc proc);
