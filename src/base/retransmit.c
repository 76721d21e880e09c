#include "base/retransmit.h"

#include <stdlib.h>

#define TIMEOUT_MAX (60 * SECOND)

enum { WINDOW_START = 4, BACKOFF_MAX = 10 };

void retransmit_init(struct retransmit *retransmit, nanos timeo)
{
    *retransmit =
        (struct retransmit){.timeo = timeo, .window = WINDOW_START, .halved_at = INT64_MIN};
}

nanos retransmit_timeout(const struct retransmit *retransmit, enum retransmit_class class,
                         unsigned timeouts)
{
    nanos timeout = retransmit->timeo;
    if (class != RETRANSMIT_UNTIMED && retransmit->trips[class].mean) {
        const struct round_trip *trip = &retransmit->trips[class];
        timeout =
            max_i64(trip->mean + max_i64(4 * trip->deviation, trip->mean), RETRANSMIT_TIMEOUT_MIN);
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

void retransmit_answered(struct retransmit *retransmit, enum retransmit_class class,
                         unsigned timeouts, nanos elapsed, unsigned in_flight)
{
    /* The reply to a repeated call may belong to any of its transmissions. */
    if (timeouts == 0 && class != RETRANSMIT_UNTIMED)
        measure(&retransmit->trips[class], elapsed);
    /* A window that is far from full has proved nothing. */
    if (2 * in_flight >= retransmit->window && ++retransmit->credit >= retransmit->window) {
        retransmit->window = (unsigned)min_u64(retransmit->window + 1, RETRANSMIT_WINDOW_MAX);
        retransmit->credit = 0;
    }
}

void retransmit_lost(struct retransmit *retransmit, enum retransmit_class class, unsigned timeouts,
                     nanos sent_at, nanos now)
{
    /* Losses from one window count as one. */
    if (sent_at < retransmit->halved_at)
        return;
    retransmit->halved_at = now;
    retransmit->window = (retransmit->window + 1) / 2;
    retransmit->credit = 0;
    /* Without this, a round trip that has outgrown the timer would never be measured. */
    if (timeouts == 0 && class != RETRANSMIT_UNTIMED) {
        struct round_trip *trip = &retransmit->trips[class];
        trip->backoff = (unsigned)min_u64(trip->backoff + 1, BACKOFF_MAX);
    }
}
