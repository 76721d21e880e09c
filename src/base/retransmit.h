/* When to retransmit a datagram, and how many to have in flight. Pure, for UDP and its model. */
#pragma once

#include "base/units.h"
#include "stats/proc.h"

enum { PACING_WINDOW_MAX = 64, PACING_CLASSES = 3 };

struct round_trip {
    nanos mean; /* 0 until measured. */
    nanos deviation;
    unsigned backoff; /* Doublings that new calls inherit, until a round trip is measured again. */
};

struct pacing {
    nanos timeo;
    struct round_trip trips[PACING_CLASSES];
    unsigned window; /* Most calls in flight. */
    unsigned credit; /* Replies since the window last grew. */
    nanos halved_at;
};

/* `timeo` serves until a round trip is measured, and always for the rarer procedures. */
void pacing_init(struct pacing *pacing, nanos timeo);
/* How long to wait for a call that has already timed out `timeouts` times. */
nanos pacing_timeout(const struct pacing *pacing, enum proc proc, unsigned timeouts);
/* A reply, `elapsed` after the call's last transmission. `in_flight` includes the call. */
void pacing_answered(struct pacing *pacing, enum proc proc, unsigned timeouts, nanos elapsed,
                     unsigned in_flight);
/* The transmission at `sent_at` timed out, after `timeouts` earlier ones of the same call. */
void pacing_lost(struct pacing *pacing, enum proc proc, unsigned timeouts, nanos sent_at,
                 nanos now);
