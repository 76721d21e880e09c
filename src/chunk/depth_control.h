/*
 * How many READs or WRITEs to keep in flight. By Little's law, each reply tells how many calls the
 * link carries in the time of a lone one. The automatic depth is that and a short queue: more would
 * add no throughput, and would delay every small request.
 */
#pragma once

#include "settings/table.h"
#include "stats/histogram.h"

/* One READ or WRITE, as a client can observe it. */
struct observed_call {
    uint64_t length;
    uint64_t depth; /* The calls in flight as it went out, itself included. */
    nanos submitted;

    /* From the backend. */
    nanos sent; /* For the first time. It may have waited for the congestion window. */
    unsigned losses;

    nanos finished;
    /* What finished while it was in flight, itself included. Until then, the totals at its start.
     */
    uint64_t calls_meanwhile;
    uint64_t bytes_meanwhile;
};

/* All zero is a fresh controller. */
struct depth {
    uint64_t in_flight;
    uint64_t finished_calls;
    uint64_t finished_bytes;
    double rate; /* In bytes a second, over the latest calls. */
    nanos rate_at;
    nanos usual_lone; /* Not the least: a server whose latency varies needs more than its best. */

    uint64_t size;
    nanos resized_at; /* Calls from before say nothing of the depth for that size. */
    struct {
        uint64_t size;
        uint64_t limit;
    } before;

    uint64_t limit;   /* The automatic one. 0 until a call is back. */
    uint64_t plateau; /* The limit when it was last found to be growing. */
    bool overshot;    /* It has been too high, so it no longer triples in a round trip. */
    /* The limit falls only at the end of an interval, to the most that a reply in it called for. */
    nanos interval_ends;
    double wanted;

    nanos lone_latency[SIZE_BUCKETS]; /* The least since a call last went out alone, or 0. */
    nanos alone_at;
    double most_wanted; /* Since then. */
    bool fell;          /* Far below that. */
    bool lone_was_late; /* By bad luck or a longer round trip: the next one is believed. */
    unsigned drains;    /* Since the link was last idle by itself. */
    nanos drain_until;  /* Up to then, a call may go out only alone. */
    nanos lossy_until;
};

/* `configured` is rdepth or wdepth. */
uint64_t depth_limit(const struct depth *depth, uint64_t configured, nanos now);
struct observed_call depth_start(struct depth *depth, uint64_t length, nanos now);
/* Completes `call`, and says whether the automatic depth is still growing. */
bool depth_finish(struct depth *depth, struct observed_call *call, nanos now);
/* In place of that, for a call that tells nothing of the link. */
void depth_abandon(struct depth *depth);
/* How far a stream may usefully run ahead: on a fast link, what it carries in four round trips.
 * On any other there is no limit. */
uint64_t depth_window_max(const struct depth *depth, nanos now);
/* The calls to come have another size. */
void depth_resize(struct depth *depth, uint64_t size, nanos now);
