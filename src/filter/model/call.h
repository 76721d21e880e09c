/* The calls that are on their way through the modelled link and server. */
#pragma once

#include "base/retransmit.h"
#include "base/timer.h"
#include "filter/model/link.h"
#include "filter/model/server.h"
#include "stats/counters.h"

TAILQ_HEAD(journey_queue, journey);

/* Kept for each procedure, so that a slow CREATE does not speed up the WRITEs after it. */
struct lateness {
    nanos amount;
    nanos delivered_at;
};

struct journeys {
    struct timers *timers;
    struct stats *stats;
    struct model_tunables model;
    struct link link;
    struct server server;
    struct pacing pacing;
    struct lateness lateness[PROC_COUNT];

    /* A journey is on exactly one of the two. */
    struct journey_queue waiting; /* For room in the congestion window. */
    struct journey_queue travelling;
    unsigned travelling_count;
};

void journeys_init(struct journeys *journeys, struct timers *timers, struct stats *stats);
/* Calls under way start again, so that no backlog or timeout of the old model outlives it. */
void journeys_remodel(struct journeys *journeys, const struct model_tunables *model);
/* Takes over the end of `call`, which the caller then submits. Without memory it does nothing. */
void journey_begin(struct journeys *journeys, struct call *call);
