/* Routes to the programs of a real server. */
#pragma once

#include <netdb.h>
#include <netinet/in.h>

#include "rpc/client.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* What all routes to one server share. */
struct server {
    struct nfs_options options;
    struct loop *loop;
    union address address;
    socklen_t address_size;
    char address_text[INET6_ADDRSTRLEN + 32]; /* With any scope. */
    char client_name[65];
};

struct program;

struct server_route {
    struct route route;
    const struct server *server;
    const struct program *program;
    enum nfs_transport transport;
    enum nfs_source_port source_port;
    uint16_t port;
    bool mapped;     /* The port is the portmapper's to say. */
    bool unreserved; /* The last link had a source port that is not reserved. */
};

/* Port 0 asks the portmapper. */
void server_route_init(struct server_route *route, const struct server *server,
                       const struct program *program, enum nfs_transport transport, uint16_t port);
/* For a single attempt of a few seconds. */
struct channel_policy server_one_attempt(const struct server *server, enum nfs_transport transport);

/* Whether `fault` means that the portmapper refused or was silent, and no port is known. */
static inline bool portmapper_failed(const struct server_route *route, int fault)
{
    return fault == FAULT_NO_PORTMAPPER || (fault == ETIMEDOUT && route->port == 0);
}

/* For the transports. */

struct link *tcp_dial(struct server_route *route, struct lane *lane);
struct link *udp_dial(struct server_route *route, struct lane *lane);
/* Notes the source port of a new socket. False if the options rule it out. */
bool server_route_accepts(struct server_route *route, int fd);
/* The request's own, or those of the user who mounts. */
const struct cred *server_route_cred(const struct server_route *route,
                                     const struct request *request);
struct AUTH *server_route_auth(const struct server_route *route, const struct cred *cred);

static inline in_port_t *address_port(union address *address)
{
    return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}
