/* The calls that are on their way through the modelled link and server. */
#pragma once

#include "base/retransmit.h"
#include "base/timer.h"
#include "filter/model/link.h"
#include "filter/model/server.h"
#include "stats/counters.h"

TAILQ_HEAD(model_call_queue, model_call);

/* Kept for each procedure, so that a slow CREATE does not speed up the WRITEs after it. */
struct lateness {
    nanos amount;
    nanos delivered_at;
};

struct model_calls {
    struct timers *timers;
    struct stats *stats;
    struct model_tunables model;
    struct model_link link;
    struct model_server server;
    struct retransmit retransmit;
    struct lateness lateness[OP_COUNT];

    /* A call is on exactly one of the two. */
    struct model_call_queue waiting; /* For room in the congestion window. */
    struct model_call_queue in_flight;
    unsigned in_flight_count;
};

void model_calls_init(struct model_calls *calls, struct timers *timers, struct stats *stats);
/* Calls under way start again, so that no backlog or timeout of the old model outlives it. */
void model_calls_remodel(struct model_calls *calls, const struct model_tunables *model);
/* Takes over the end of `call`, which the caller then submits. Without memory it does nothing. */
void model_call_begin(struct model_calls *calls, struct call *call);
