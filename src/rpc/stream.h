/* A transport over TCP without libnfs's engine, for all that it cannot carry or read. */
#pragma once

#include "rpc/endpoint.h"

struct rpc_transport *stream_dial(struct rpc_endpoint *endpoint, struct rpc_connection *connection);
