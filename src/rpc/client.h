/*
 * The retry layer: brings calls to one program of a server, whatever the transport, and finishes
 * each with an answer or a final error. It owns XIDs, timers, back-off and the outage log.
 *
 *   waiting --dispatch--> sent on a connection --reply--> done
 *      ^                     |            |
 *      +-- connection lost, -+         "later" --> postponed --delay, new XID--> waiting
 *          or bad reply (same XID)
 *
 * A copy that the server takes for a new call may run beside the first, and the slower of them may
 * then undo later calls. Servers know a copy by its XID and source port, so both stay the same.
 */
#pragma once

#include "rpc/transport.h"

enum { RPC_CONNECTIONS_MAX = 16 };

struct rpc_retry_policy {
    const char *server; /* For the log. An impatient client needs none. */
    nanos timeo;
    unsigned retrans;
    unsigned connections;
    bool soft;      /* A call fails at its major timeout. */
    bool impatient; /* The first failure of a transport fails every call, with that outcome. */
};

enum rpc_event {
    RPC_EVENT_CONNECTED,
    RPC_EVENT_PROBED, /* A new connection had the answer to a NULL call of its own. */
    RPC_EVENT_BAD_REPLY,
    RPC_EVENT_STRAY_REPLY,
    RPC_EVENT_OUTAGE_BEGAN,
    RPC_EVENT_OUTAGE_ENDED,
};

/* For statistics. They only take note. */
struct rpc_hooks {
    void (*submitted)(const struct rpc_call *call);
    void (*sent)(const struct rpc_call *call);      /* `transmissions` counts the earlier ones. */
    void (*timed_out)(const struct rpc_call *call); /* A major timeout. */
    void (*finished)(const struct rpc_call *call, int outcome);
    void (*event)(const struct rpc_client *client, enum rpc_event event);
    /* Time spent on encrypting, signing, and undoing both. */
    void (*spent_protecting)(const struct rpc_client *client, nanos spent);
};

enum rpc_connection_state {
    CONNECTION_CLOSED,
    CONNECTION_OPENING,
    CONNECTION_OPEN,
    CONNECTION_BROKEN,
    CONNECTION_RESTING
};

/* One connection and its successors. */
struct rpc_connection {
    struct rpc_client *client;
    enum rpc_connection_state state;
    struct rpc_transport *transport;
    struct rpc_call_queue sent;
    unsigned sent_count;
    uint64_t unflushed; /* Bytes handed to the transport since its last flush. */
    struct timer timer; /* What it ends depends on the state: see connection.c. */
    nanos oldest_since; /* When the first of `sent` became the first. */
    unsigned failures;  /* Since the last reply. */
    bool opened;        /* The present transport got as far as that. */
    int fault;
    nanos heard_at;       /* The last reply, or the first call after a pause. */
    nanos lost_at;        /* When it was last open. */
    uint16_t source_port; /* The transports': each takes that of the one before. 0 at first. */
    struct rpc_call probe;
    /* Of the datagrams that were answered at their first transmission, the last one sent. */
    struct {
        nanos sent_at;
        nanos answered_at;
    } served;
};

struct rpc_client {
    struct rpc_retry_policy policy;
    struct rpc_dialer *dialer;
    struct timers *timers;
    const struct rpc_hooks *hooks; /* Optional. */
    void *hook_context;
    /* Optional: a transport was lost, so the server may have restarted. */
    void (*interrupted)(struct rpc_client *client);
    /*
     * Optional, for a program with sessions. Asked before a call goes on a connection: 0 sends it,
     * EAGAIN keeps it in line until the next reply or rpc_client_wake, and anything else is its
     * outcome. Such a server knows a copy on any connection, and forbids one on the same.
     */
    int (*admit)(struct rpc_call *call);

    struct rpc_connection connections[RPC_CONNECTIONS_MAX];
    struct rpc_call_queue urgent;
    struct rpc_call_queue bulk; /* Waits out congestion, so that the rest overtakes it. */
    struct rpc_call_queue postponed;
    struct rpc_call_queue by_age; /* All but the postponed, by `waiting_since`. */
    struct timer dispatch;
    struct timer patience;
    struct retransmit retransmit;
    uint32_t next_xid;
    unsigned suspects; /* While there are any, one call is in flight at a time. */
    nanos last_reply;
    nanos next_complaint;
    int last_breach;
    nanos next_breach_report;
    bool down;
    bool aborted;
};

/* Whether its transport's reports still count. */
static inline bool rpc_connection_alive(const struct rpc_connection *connection)
{
    return connection->state == CONNECTION_OPENING || connection->state == CONNECTION_OPEN;
}

void rpc_client_init(struct rpc_client *client, const struct rpc_retry_policy *policy,
                     struct rpc_dialer *dialer, struct timers *timers);
/* Only while no call is unfinished. Connections may be added, not taken away. */
void rpc_client_set_policy(struct rpc_client *client, const struct rpc_retry_policy *policy);
/* `done` is called from the loop. A soft timeout is ETIMEDOUT. */
void rpc_client_submit(struct rpc_client *client, struct rpc_call *call);
/* Asks `admit` again about the calls that wait. */
void rpc_client_wake(struct rpc_client *client);

/* Replaces each connection that has unanswered calls. */
void rpc_client_reconnect(struct rpc_client *client);

/* All calls, later ones too, finish with ESHUTDOWN. */
void rpc_client_abort(struct rpc_client *client);
/* Closes the transports, and forgets any calls without finishing them. Not from a callback. */
void rpc_client_close(struct rpc_client *client);
