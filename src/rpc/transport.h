/*
 * The seam under the retry layer. A link carries requests to one program of one server until it
 * fails. It never retries, and reports to its lane. TCP, UDP and the simulation stand behind it.
 */
#pragma once

#include <errno.h>

#include "backend/backend.h"
#include "base/timer.h"

/* Outcomes beside 0 and the server's own errors, as errno values that NFS has no use for. */
enum {
    FAULT_MALFORMED = EBADMSG,       /* The reply cannot be decoded, or cannot be true. */
    FAULT_FRAGMENTED = EMSGSIZE,     /* A record in fragments, which libnfs 6 cannot read. */
    FAULT_LATER = EINPROGRESS,       /* JUKEBOX. */
    FAULT_DENIED = EKEYREJECTED,     /* The RPC layer refused the credentials or the port. */
    FAULT_NO_PROGRAM = EPFNOSUPPORT, /* Something else listens there. */
    FAULT_NO_VERSION = EPROTONOSUPPORT,
    FAULT_UNREGISTERED = ENOPROTOOPT, /* The portmapper does not know the program. */
    FAULT_NO_PORTMAPPER = ENOTCONN,
    FAULT_PORT_UNRESERVED = EADDRINUSE, /* resvport was asked for, and none was to be had. */
};

/* In words that follow a colon. */
const char *fault_text(int fault);

struct lane;
TAILQ_HEAD(request_queue, request);

/* One RPC with all its transmissions. Its owner zeroes it and sets the first group of fields. */
struct request {
    unsigned proc;            /* Indexes the program's procedures: an enum proc for NFS and NLM. */
    struct call *call;        /* Arguments and results, for NFS and NLM. */
    uint64_t create_verifier; /* An exclusive CREATE without one is GUARDED. */
    void (*done)(struct request *request, int error);

    bool replayed; /* A transmission went unanswered, so the server may have executed it twice. */

    /* The channel's. A request is on exactly one of its queues, or on a lane's. */
    struct channel *channel;
    struct request_queue *queue;
    TAILQ_ENTRY(request) link;
    TAILQ_ENTRY(request) by_age;
    struct lane *lane;  /* Null unless it is sent. */
    struct timer timer; /* Ends a JUKEBOX delay, or the wait for a datagram. */
    uint32_t xid;
    unsigned transmissions;
    unsigned timeouts;
    unsigned postponements;
    unsigned bad_replies;
    bool suspect; /* It was in flight when the stream became unreadable. */
    nanos submitted;
    nanos waiting_since;
    nanos sent_at;

    /* The link's, while it holds the request. */
    void *ticket;
    char *gathered;
};

/* A request leaves a link only with its reply, or when the link is closed. */
struct link {
    struct lane *lane;
    bool stand_in;  /* It only looks for the way, in a time that it bounds itself. */
    bool congested; /* No more file data for now. The link calls lane_drained when that ends. */
    /* 0, or why this request can never be sent. It may only queue the request. */
    int (*send)(struct link *link, struct request *request);
    void (*flush)(struct link *link);
    /* Frees the link, which reports nothing more. Never called from inside a report. */
    void (*close)(struct link *link);
};

/* The way to a server's program. */
struct route {
    /* A link that will report lane_opened or lane_failed, or null after lane_failed. `doubtful`
     * says that the last attempt failed too, so the program may have moved. */
    struct link *(*dial)(struct route *route, struct lane *lane, bool doubtful);
    bool datagrams; /* Messages get lost while the link lives on. */
};

/* A link's reports. All but lane_replied only take note, and act from the loop. */
void lane_opened(struct lane *lane);
void lane_drained(struct lane *lane);
void lane_failed(struct lane *lane, int fault);
/* Puts `link` in the place of a stand-in, which the caller frees. */
void lane_hand_over(struct lane *lane, struct link *link);
/* The requests that the link holds, oldest first. */
struct request_queue *lane_requests(struct lane *lane);
/* The results are in the request already. Its owner may free it before this returns. */
void lane_replied(struct lane *lane, struct request *request, int outcome);
