/*
 * Credentials that take more than a header: the seam to RPCSEC_GSS. A dialer without one uses
 * AUTH_SYS. It serves one client at a time, and only on our record stream.
 */
#pragma once

#include "rpc/transport.h"

struct message_head;

/* The most that sealing adds to a message. A call that makes a context has its own `length`. */
enum { AUTH_OVERHEAD_MAX = 1024 };

struct rpc_auth {
    /* Just before a call goes on a connection: 0 sends it, EAGAIN keeps it in line until the
     * client is woken, and anything else is its outcome. */
    int (*admit)(struct rpc_auth *auth, struct rpc_call *call);
    /* Writes the whole message for one transmission. EAGAIN if no copy may be sent for now. */
    int (*seal)(struct rpc_call *call, const struct message_head *head, char *message,
                size_t *length);
    /* Verifies a reply in place, and narrows it to the results. 0, or the call's outcome. */
    int (*unseal)(struct rpc_call *call, struct iovec *reply);
    void (*release)(struct rpc_call *call); /* It has left its connection. */
    void (*close)(struct rpc_auth *auth);   /* The client has forgotten its calls. */
    unsigned waits; /* For others than the server, such as the KDC. They bound themselves. */
};

/* Null for AUTH_SYS. A NULL call has nothing to protect, and must work without a ticket. */
static inline struct rpc_auth *rpc_auth_for(const struct rpc_dialer *dialer,
                                            const struct rpc_call *call)
{
    return call->procedure != RPC_NULL || call->control ? dialer->auth : NULL;
}
