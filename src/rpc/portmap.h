/* Asking the portmapper where a program listens. */
#pragma once

#include "rpc/endpoint.h"

/* A question on a connection of its own. Its owner sets `done`. */
struct port_query {
    /* From the loop. It may not close the query. */
    void (*done)(struct port_query *query, int fault);
    uint16_t port;

    uint32_t program;
    uint32_t version;
    enum nfs_transport transport;
    struct server_route route;
    struct channel channel;
    struct request request;
};

/* `fault` is 0, FAULT_UNREGISTERED, FAULT_NO_PORTMAPPER or ETIMEDOUT. The portmapper is asked over
 * the same transport as is asked about. */
void port_query_start(struct port_query *query, const struct server *server, uint32_t program,
                      uint32_t version, enum nfs_transport transport);
void port_query_close(struct port_query *query);
