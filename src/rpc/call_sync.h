/* A single call that runs the loop until it is done, for mounting and unmounting. */
#pragma once

#include "rpc/endpoint.h"

/* On a connection of its own. Returns the outcome. */
int rpc_call_sync(struct rpc_endpoint *endpoint, const struct rpc_retry_policy *policy,
                  struct rpc_call *call);
