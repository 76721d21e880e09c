/* When to retransmit a datagram, and how many to have in flight. Pure, for UDP and its model. */
#pragma once

#include "base/units.h"

/* Linux's floor. A lower one would duplicate WRITEs whenever the server's disk hesitates. */
#define RETRANSMIT_TIMEOUT_MIN (100 * MILLISECOND)

/* The calls of a class take about as long as each other, and are timed by its round trip. */
enum retransmit_class {
    RETRANSMIT_UNTIMED,
    RETRANSMIT_READS,
    RETRANSMIT_WRITES,
    RETRANSMIT_QUERIES
};
enum { RETRANSMIT_CLASSES = RETRANSMIT_QUERIES + 1, RETRANSMIT_WINDOW_MAX = 64 };

struct round_trip {
    nanos mean; /* 0 until measured. */
    nanos deviation;
    unsigned backoff; /* Doublings that new calls inherit, until a round trip is measured again. */
};

struct retransmit {
    nanos timeo;
    struct round_trip trips[RETRANSMIT_CLASSES];
    unsigned window; /* Most calls in flight. */
    unsigned credit; /* Replies since the window last grew. */
    nanos halved_at;
};

/* `timeo` serves until a round trip is measured, and always for untimed calls. */
void retransmit_init(struct retransmit *retransmit, nanos timeo);
/* How long to wait for a call that has already timed out `timeouts` times. */
nanos retransmit_timeout(const struct retransmit *retransmit, enum retransmit_class class,
                         unsigned timeouts);
/* A reply, `elapsed` after the call's last transmission. `in_flight` includes the call. */
void retransmit_answered(struct retransmit *retransmit, enum retransmit_class class,
                         unsigned timeouts, nanos elapsed, unsigned in_flight);
/* The transmission at `sent_at` timed out, after `timeouts` earlier ones of the same call. */
void retransmit_lost(struct retransmit *retransmit, enum retransmit_class class, unsigned timeouts,
                     nanos sent_at, nanos now);
