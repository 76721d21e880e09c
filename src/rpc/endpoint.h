/* A real server, and the programs on it. */
#pragma once

#include <netdb.h>
#include <netinet/in.h>

#include "base/loop.h"
#include "rpc/client.h"
#include "rpc/tls/tls.h"

union rpc_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* RPC_PORT_AUTO takes a reserved source port if the process may. */
enum rpc_source_port { RPC_PORT_AUTO, RPC_PORT_RESERVED, RPC_PORT_ANY };

/* What all endpoints of one server share. */
struct rpc_host {
    struct loop *loop;
    union rpc_address address;
    socklen_t address_size;
    char client_name[65];
    struct cred cred; /* Of the user who mounts. */
    enum rpc_source_port source_port;
    /* Where not 0, they shorten the timeouts of a single attempt. */
    nanos stream_timeo;
    nanos datagram_timeo;
};

struct rpc_endpoint {
    struct rpc_dialer dialer;
    const struct rpc_host *host;
    const struct rpc_program *program;
    const struct tls_config *tls; /* Null for clear text. Only over TCP. */
    enum rpc_source_port source_port;
    uint16_t port;
    bool accepted;   /* The last of our own streams got as far as a TCP connection. */
    bool unreserved; /* The last transport had a source port that is not reserved. */
    bool own_stream; /* libnfs has failed to read a reply from it. */
};

/* For a known port. portmap.h has one that can ask for it. */
void rpc_endpoint_init(struct rpc_endpoint *endpoint, const struct rpc_host *host,
                       const struct rpc_program *program, bool datagrams, uint16_t port);
/* A transport to `port`, as for the dialer's `dial`. */
struct rpc_transport *rpc_endpoint_dial(struct rpc_endpoint *endpoint,
                                        struct rpc_connection *connection);
/* For a single attempt of a few seconds. */
struct rpc_retry_policy rpc_one_attempt(const struct rpc_host *host, bool datagrams);
