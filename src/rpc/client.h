/*
 * The retry layer: brings requests to one program of a server, whatever the transport, and finishes
 * each with an answer or a final error. It owns XIDs, timers, back-off and the outage log.
 *
 *   waiting --dispatch--> sent on a lane --reply--> done
 *      ^                     |      |
 *      +-- link lost, or ----+   JUKEBOX --> postponed --delay, new XID--> waiting
 *          bad reply (same XID)
 */
#pragma once

#include "base/retransmit.h"
#include "nfs/nfs.h"
#include "rpc/transport.h"

struct channel_policy {
    const char *server; /* For the log. An impatient channel needs none. */
    enum nfs_recovery recovery;
    nanos timeo;
    unsigned retrans;
    unsigned lanes;
    bool secondary; /* Its outages are logged, but are not the server's in the statistics. */
    bool impatient; /* The first failure of a link fails every request, with that fault. */
};

enum lane_state { LANE_CLOSED, LANE_OPENING, LANE_OPEN, LANE_BROKEN, LANE_RESTING };

/* One connection and its successors. */
struct lane {
    struct channel *channel;
    enum lane_state state;
    struct link *link;
    struct request_queue sent;
    unsigned sent_count;
    uint64_t unflushed; /* Bytes handed to the link since its last flush. */
    struct timer timer; /* What it ends depends on the state: see lane.c. */
    nanos oldest_since; /* When the first of `sent` became the first. */
    unsigned failures;  /* Since the last reply. */
    bool opened;        /* The present link got as far as that. */
    int fault;
};

struct channel {
    struct channel_policy policy;
    struct route *route;
    struct timers *timers;
    struct stats *stats; /* Null for the portmapper and MOUNT, which are impatient. */
    /* Optional: a link was lost, so the server may have restarted. */
    void (*interrupted)(struct channel *channel);

    struct lane lanes[NFS_NCONNECT_MAX];
    struct request_queue urgent;
    struct request_queue bulk; /* Waits for an uncongested link, so that the rest overtakes it. */
    struct request_queue postponed;
    struct request_queue by_age; /* All but the postponed, by `waiting_since`. */
    struct timer dispatch;
    struct timer patience;
    struct pacing pacing;
    uint32_t next_xid;
    unsigned suspects; /* While there are any, one request is in flight at a time. */
    nanos last_reply;
    nanos next_complaint;
    bool down;
    bool aborted;
};

void channel_init(struct channel *channel, const struct channel_policy *policy, struct route *route,
                  struct timers *timers, struct stats *stats);
/* Only while no request is unfinished. Lanes may be added, not taken away. */
void channel_set_policy(struct channel *channel, const struct channel_policy *policy);
/* `done` is called from the loop. A soft timeout is ETIMEDOUT. */
void channel_submit(struct channel *channel, struct request *request);
/* All requests, later ones too, finish with ESHUTDOWN. */
void channel_abort(struct channel *channel);
/* Closes the links, and forgets any requests without finishing them. Not from a callback. */
void channel_close(struct channel *channel);

/* Between channel.c, lane.c and outage.c. */

void channel_wake(struct channel *channel);
void channel_finish(struct request *request, int error);
void channel_fail_all(struct channel *channel, int error);
/* A request that has left its lane without an answer goes to the front of the line. */
void channel_resend(struct request *request);
/* Acts on the outcome of a request that has left its lane. */
void channel_answered(struct request *request, int outcome);
void request_move(struct request *request, struct request_queue *queue, bool front);

void lane_init(struct lane *lane, struct channel *channel);
void lane_dial(struct lane *lane);
void lane_send(struct lane *lane, struct request *request);
/* Closes the link, and hands its requests back to the channel. */
void lane_close(struct lane *lane);

void outage_init(struct channel *channel);
/* How long a request waits on a silent server. */
nanos outage_patience(const struct channel *channel);
/* Starts and ends a request's wait for a major timeout. */
void outage_watch(struct request *request);
void outage_unwatch(struct request *request);
/* The request's timeouts have used up `retrans`. Finishes it if the mount is soft. */
void outage_major_timeout(struct request *request);
void outage_begin(struct channel *channel, int fault);
void outage_end(struct channel *channel);
/* Logs why a call fails, at most once a minute. */
void outage_complain(struct channel *channel, int fault);
