#include "chunk/depth.h"

/* Enough to hide the server's own time where the round trip is next to nothing. */
#define AUTO_FLOOR 8
/* Servers stop reading a connection at a few hundred unanswered calls. */
#define AUTO_CEILING 512
/* Latency varies by this much from scheduling alone. */
#define JITTER (2 * MILLISECOND)

bool depth_has_room(const struct depth *depth, uint64_t configured)
{
    return depth->in_flight < (configured == AUTO ? AUTO_FLOOR + depth->grown : configured);
}

bool depth_start(struct depth *depth)
{
    return depth->in_flight++ == 0;
}

void depth_finish(struct depth *depth, nanos latency, bool went_alone, bool full_size)
{
    /* Replies come in batches, so half of the limit in use counts as pressing against it. */
    bool limit_in_use = 2 * depth->in_flight >= AUTO_FLOOR + depth->grown;
    depth->in_flight--;
    if (full_size && (went_alone || !depth->lone_latency || latency < depth->lone_latency))
        depth->lone_latency = latency;

    nanos lone = depth->lone_latency ? depth->lone_latency : latency;
    if (latency > 3 * lone + 2 * JITTER && depth->grown > 0)
        depth->grown--;
    else if (latency < 2 * lone + JITTER && limit_in_use &&
             AUTO_FLOOR + depth->grown < AUTO_CEILING)
        depth->grown++;
}
