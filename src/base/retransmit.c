#include "base/retransmit.h"

#include <stdlib.h>

/* Linux's floor. A lower one would duplicate WRITEs whenever the server's disk hesitates. */
#define TIMEOUT_MIN (100 * MILLISECOND)
#define TIMEOUT_MAX (60 * SECOND)

enum { WINDOW_START = 4, BACKOFF_MAX = 10, UNTIMED = PACING_CLASSES };

/* Only calls that are frequent and safe to repeat get a timer as tight as the round trip. */
static size_t class_of(enum proc proc)
{
    switch (proc) {
    case PROC_READ:
    case PROC_READDIR:
    case PROC_READDIRPLUS:
        return 0;
    case PROC_WRITE:
        return 1;
    case PROC_GETATTR:
    case PROC_LOOKUP:
    case PROC_ACCESS:
    case PROC_READLINK:
        return 2;
    default:
        return UNTIMED;
    }
}

void pacing_init(struct pacing *pacing, nanos timeo)
{
    *pacing = (struct pacing){.timeo = timeo, .window = WINDOW_START, .halved_at = INT64_MIN};
}

nanos pacing_timeout(const struct pacing *pacing, enum proc proc, unsigned timeouts)
{
    nanos timeout = pacing->timeo;
    size_t class = class_of(proc);
    if (class != UNTIMED && pacing->trips[class].mean) {
        const struct round_trip *trip = &pacing->trips[class];
        timeout = max_i64(trip->mean + max_i64(4 * trip->deviation, trip->mean), TIMEOUT_MIN);
        timeouts = (unsigned)max_u64(timeouts, trip->backoff);
    }
    return min_i64(min_i64(timeout, TIMEOUT_MAX) << min_u64(timeouts, BACKOFF_MAX), TIMEOUT_MAX);
}

/* The smoothing of RFC 6298. */
static void measure(struct round_trip *trip, nanos elapsed)
{
    if (trip->mean) {
        trip->deviation += (llabs(elapsed - trip->mean) - trip->deviation) / 4;
        trip->mean += (elapsed - trip->mean) / 8;
    } else {
        trip->deviation = elapsed / 2;
        trip->mean = max_i64(elapsed, 1);
    }
    trip->backoff = 0;
}

void pacing_answered(struct pacing *pacing, enum proc proc, unsigned timeouts, nanos elapsed,
                     unsigned in_flight)
{
    /* The reply to a repeated call may belong to any of its transmissions. */
    if (timeouts == 0 && class_of(proc) != UNTIMED)
        measure(&pacing->trips[class_of(proc)], elapsed);
    /* A window that is far from full has proved nothing. */
    if (2 * in_flight >= pacing->window && ++pacing->credit >= pacing->window) {
        pacing->window = (unsigned)min_u64(pacing->window + 1, PACING_WINDOW_MAX);
        pacing->credit = 0;
    }
}

void pacing_lost(struct pacing *pacing, enum proc proc, unsigned timeouts, nanos sent_at, nanos now)
{
    /* Losses from one window count as one. */
    if (sent_at < pacing->halved_at)
        return;
    pacing->halved_at = now;
    pacing->window = (pacing->window + 1) / 2;
    pacing->credit = 0;
    /* Without this, a round trip that has outgrown the timer would never be measured. */
    if (timeouts == 0 && class_of(proc) != UNTIMED) {
        struct round_trip *trip = &pacing->trips[class_of(proc)];
        trip->backoff = (unsigned)min_u64(trip->backoff + 1, BACKOFF_MAX);
    }
}
