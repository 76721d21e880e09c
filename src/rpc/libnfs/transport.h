/* A transport over TCP on libnfs's engine. */
#pragma once

#include "rpc/endpoint.h"

struct rpc_transport *libnfs_dial(struct rpc_endpoint *endpoint, struct rpc_connection *connection);
