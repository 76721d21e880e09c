/*
 * Where the time goes while applications wait. doc/statistics.md explains the keys.
 *
 * The time from one reply to the next is charged to the call that ends it. Its first part, until a
 * round trip after that call was sent, could not have been shorter. The rest is service: the link
 * or the server was at work. So calls that overlap are never counted twice, and a full pipeline is
 * all service, however long the link.
 */
#pragma once

#include "stats/histogram.h"
#include "stats/proc.h"

/* Stable WRITEs are counted apart, after the procedures. */
enum { CALL_STABLE_WRITE = PROC_COUNT, CALL_KINDS };

/* The times are those for which an application waited. */
struct kind_timing {
    uint64_t calls;
    uint64_t bytes;
    nanos round_trips;
    nanos service;
    uint64_t depth_us; /* Each microsecond of those two, times the calls then in flight. */
};

/* READs or WRITEs of up to a power of two, whether or not anybody waited. */
struct size_timing {
    uint64_t calls;
    uint64_t bytes;
    nanos service;
    nanos elapsed;   /* At least their fair share of the time in flight, round trips included. */
    uint64_t queued; /* Those whose reply could have come before the one that it followed. */
    nanos queued_service;
};

/* What reset_stats clears. */
struct timing_counts {
    uint64_t requests;
    nanos waited;    /* With a request unanswered. */
    nanos local;     /* Of that, with no call in flight. */
    nanos lost;      /* Ended by a retransmission. */
    nanos stalled;   /* Ended by a reply after an outage, a refusal for now, or a long silence. */
    nanos unused;    /* Without a request: before the first, and in long pauses. */
    nanos since_use; /* Without a request, since the last. */
    uint64_t replies;
    nanos round_trip; /* As it stood at each of those, summed. */
    struct kind_timing kinds[CALL_KINDS];
    struct size_timing reads[SIZE_BUCKETS];
    struct size_timing writes[SIZE_BUCKETS];
};

/* All zero is a start at time 0. */
struct timing {
    struct timing_counts count;
    nanos counted_until;
    unsigned waiting;
    unsigned in_flight;
    nanos last_progress; /* The last reply or retransmission. */
    nanos uncharged;     /* Waited since then. */
    bool interrupted;    /* The server went away since then. */
    nanos round_trip;    /* The quickest answer of late. 0 before the first. */
    nanos renewed_at;    /* When that was last measured afresh. 0 once it is in doubt. */
};

struct timed_call {
    enum proc proc;
    bool stable;
    uint64_t bytes; /* Of file data. */
    nanos submitted;
    nanos sent;   /* Its last transmission. */
    bool clean;   /* It was sent once, and the server answered it. */
    bool put_off; /* The server had asked for it again later. */
};

void timing_reset(struct timing *timing, nanos now);

void timing_request_began(struct timing *timing, nanos now);
/* A request that is no `use` of the mount, as of a monitor, does not end a pause. */
void timing_request_ended(struct timing *timing, bool use, nanos now);

void timing_call_began(struct timing *timing, nanos now);
void timing_call_resent(struct timing *timing, nanos now);
void timing_call_ended(struct timing *timing, const struct timed_call *call, nanos now);
/* A connection broke, or an outage began. */
void timing_interrupted(struct timing *timing);

/* As in the keys: a procedure's name, or "stable_write". */
const char *call_kind_name(size_t kind);
void timing_print(const struct timing *timing, nanos now, FILE *out);
