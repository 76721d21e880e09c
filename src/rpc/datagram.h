/*
 * A transport over UDP: one datagram for each call and reply. libnfs's own never retransmits, and
 * from version 6 cannot READ.
 */
#pragma once

#include "rpc/endpoint.h"

struct rpc_transport *datagram_dial(struct rpc_endpoint *endpoint,
                                    struct rpc_connection *connection);
