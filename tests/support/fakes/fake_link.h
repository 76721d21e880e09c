/* An endless stream under the real size and depth controllers, over a link on a fake clock. */
#pragma once

#include "base/retransmit.h"
#include "base/timer.h"
#include "chunk/size_control.h"

struct link_shape {
    double rate; /* Bytes a second. */
    nanos round_trip;
    nanos toll;     /* Each call takes the link for this long besides. */
    uint64_t cliff; /* And one above this size for `penalty`. */
    nanos penalty;
    double loss;    /* Of each packet. The calls are then paced as over UDP. */
    uint64_t limit; /* If not 0, no call above this size gets through. */
    double noise;   /* The link's speed wanders by up to this share. */
    uint64_t depth; /* If not 0, in place of the automatic one. */
};

struct fake_link {
    struct link_shape shape; /* It may change at any time. */
    uint64_t size;           /* Or AUTO. */
    struct timers timers;
    struct depth depth;
    struct size_control control;

    uint64_t random;
    double slowness;
    nanos slowness_until;
    nanos free_at;
    uint64_t bytes_in_flight;
    struct retransmit retransmit;
    unsigned sent;
    TAILQ_HEAD(link_calls, link_call) waiting;
    struct link_calls in_flight;
    bool idle;
};

/* What a stretch of time gave. */
struct link_result {
    double rate;
    nanos wait;        /* The mean time that a small call would have taken. */
    double share_kept; /* Of the bytes, those that went at the size in force at the start. */
};

void fake_link_init(struct fake_link *link, struct link_shape shape, uint64_t size,
                    uint64_t size_max, uint64_t seed);
struct link_result fake_link_run(struct fake_link *link, nanos duration);
void fake_link_close(struct fake_link *link);
/* The rate of the best power of two, in its steady state. */
double fake_link_best_rate(struct link_shape shape, uint64_t size_max);
/* From 0 up to 1. */
double fake_link_chance(uint64_t *random);
