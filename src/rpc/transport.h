/*
 * The seam under the retry layer. A transport carries calls to one program of one server until it
 * fails. It never retries, and reports to its connection. TCP, UDP and the simulation stand behind
 * it.
 */
#pragma once

#include "rpc/call.h"

/* A call leaves a transport only with a reply, or when the transport is closed. After that the
 * transport touches neither the call nor its buffers, whatever copies are still under way. */
struct rpc_transport {
    struct rpc_connection *connection;
    bool stand_in; /* It only looks for the way, in a time that it bounds itself. */
    bool probed;   /* It counts as open only once a NULL call has been answered. */
    /* No more file data for now. Set through rpc_connection_set_congested. */
    bool congested;
    /* 0, or why this call can never be sent. It may only queue the call. */
    int (*send)(struct rpc_transport *transport, struct rpc_call *call);
    /* Another copy of a call that it holds. Null if `send` does that too. Either may answer EAGAIN
     * for a copy, which is then left to the next timeout. */
    int (*send_copy)(struct rpc_transport *transport, struct rpc_call *call);
    void (*flush)(struct rpc_transport *transport);
    /* Frees the transport, which reports nothing more. Never called from inside a report. */
    void (*close)(struct rpc_transport *transport);
};

/* The way to a server's program. */
struct rpc_dialer {
    /* A transport that will report rpc_connection_opened or rpc_connection_failed, or null after
     * rpc_connection_failed. `doubtful` says that the last attempt failed too, so the program may
     * have moved. */
    struct rpc_transport *(*dial)(struct rpc_dialer *dialer, struct rpc_connection *connection,
                                  bool doubtful);
    bool datagrams;        /* Messages get lost while the transport lives on. */
    struct rpc_auth *auth; /* Null for AUTH_SYS. */
};

/* A transport's reports. All but rpc_connection_replied only take note, and act from the loop. */
void rpc_connection_opened(struct rpc_connection *connection);
void rpc_connection_set_congested(struct rpc_connection *connection, bool congested);
void rpc_connection_protected(const struct rpc_connection *connection, nanos spent);
void rpc_connection_failed(struct rpc_connection *connection, int fault);
/* Puts `transport` in the place of a stand-in, which the caller frees. */
void rpc_connection_hand_over(struct rpc_connection *connection, struct rpc_transport *transport);
/* The call with that XID that waits for its reply, or null. */
struct rpc_call *rpc_connection_sent(const struct rpc_connection *connection, uint32_t xid);
/* The call that a reply is for. Null, and counted as a stray, if none waits for it. */
struct rpc_call *rpc_connection_find(struct rpc_connection *connection, uint32_t xid);
/* For a transport that has read all there is: for how long further replies may collect. */
nanos rpc_connection_batch_time(const struct rpc_connection *connection);
/* The results are in the call already. Its owner may free it before this returns. */
void rpc_connection_replied(struct rpc_connection *connection, struct rpc_call *call, int outcome);
