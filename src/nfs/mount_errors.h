/* Why a mount failed, in one line with the remedy. */
#pragma once

#include "rpc/endpoint.h"

/* For the outcome of a request on the route to NFS or to MOUNT. It may probe the server. */
enum nfs_mount_result explain_failure(const struct server_route *route, int outcome,
                                      struct error *error);
