/* One RPC with all its transmissions. */
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "base/cred.h"
#include "base/retransmit.h"
#include "base/timer.h"
#include "rpc/status.h"

enum { RPC_NULL }; /* Every program has this procedure, without a row in its table. */

TAILQ_HEAD(rpc_call_queue, rpc_call);

/* What RPCSEC_GSS keeps while a call is on a connection. */
struct rpc_call_auth {
    struct gss_context *context;
    TAILQ_ENTRY(rpc_call) link;
    unsigned sealed;       /* Transmissions on this connection, each with a sequence number. */
    uint32_t sequences[8]; /* Those that a reply may be for. */
    uint32_t latest;
    unsigned refusals; /* Under new contexts, on any connection. */
};

/* Its owner embeds it beside the arguments and results, zeroes it, and sets the first group. */
struct rpc_call {
    unsigned procedure;      /* Indexes the table of the endpoint's program. */
    const struct cred *cred; /* Null for those of the user who mounts. */
    /* The first `length` bytes of this file data are among the arguments, or at most that many
     * among the results. */
    const struct pieces *payload;
    struct buffer_place receive;
    uint32_t length;
    bool changes;  /* A second execution could undo a later call. */
    bool releases; /* It only gives state back, which the mount may do for a user without a ticket.
                    */
    bool control;  /* It makes a security context. The client's hooks and `admit` never see it. */
    enum retransmit_class timer_class;
    void (*done)(struct rpc_call *call, int outcome); /* From the loop. */
    /* Optional: asked before each transmission. A no withdraws the call, which ends with EMSGSIZE.
     */
    bool (*worth_sending)(struct rpc_call *call);

    unsigned losses; /* Unanswered transmissions. A silent server accounts for one at most. */
    bool resent;     /* A transmission went unanswered, so the server may have executed it twice. */
    nanos first_sent_at;

    /* The client's. A call is on exactly one of its queues, or on a connection's. */
    struct rpc_client *client;
    struct rpc_call_queue *queue;
    TAILQ_ENTRY(rpc_call) link;
    TAILQ_ENTRY(rpc_call) by_age;
    struct rpc_connection *connection; /* Null unless it is sent. */
    struct rpc_connection *home;       /* Where the server knows its XID, if it `changes`. */
    struct timer timer;                /* Ends a postponement, or the wait to send a copy. */
    uint32_t xid;
    unsigned transmissions;
    unsigned timeouts;
    unsigned reminders;
    unsigned postponements;
    unsigned bad_replies;
    bool withdrawn; /* It is among the postponed, in case its reply still comes. */
    bool held;      /* An `admit` keeps it waiting. */
    bool suspect;   /* It was in flight when the stream became unreadable. */
    nanos submitted;
    nanos waiting_since;
    nanos sent_at;
    nanos timeout; /* Of that transmission, if it is a datagram. */

    struct rpc_call_auth auth;

    /* The transport's, while it holds the call. */
    void *ticket;
    bool past_library;
    char *gathered;
    char *placed; /* The reply lacks its last `length` bytes here, as they are in `receive`. */
};

/* Puts the reply's `count` bytes of file data, which it has at `data`, into `receive`. */
static inline void rpc_call_take_data(const struct rpc_call *call, const char *data, uint32_t count)
{
    if (data == call->placed)
        return;
    char *room = buffer_room(call->receive);
    if (call->placed)
        memcpy(call->placed, room, call->length);
    memcpy(room, data, count);
}
