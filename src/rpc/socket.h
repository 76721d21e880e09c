/* The sockets of all transports. */
#pragma once

#include "rpc/byte_stream.h"
#include "rpc/endpoint.h"

/*
 * A non-blocking socket that has begun to connect, from the connection's last source port if that
 * can be had. Closing it discards what is unsent. -1 after reporting the failure to the connection.
 */
int socket_open(struct rpc_endpoint *endpoint, struct rpc_connection *connection);
/* Why a stream has ended, or could not be connected. 0 while it is sound. */
int socket_failure(int fd);
/* While it is corked, a stream sends only full packets. */
void socket_cork(int fd, bool corked);
/* Its bytes as they are. */
struct byte_stream socket_stream(int fd);
