#include "chunk/depth_control.h"

/* Enough to hide the server's own time where the round trip is next to nothing. */
#define AUTO_START 8
/* One call in each direction and one at the server. */
#define AUTO_FLOOR 3
/* Servers stop reading a connection at a few hundred unanswered calls. */
#define AUTO_CEILING 512
/* Latency varies by this much from scheduling alone. */
#define JITTER (2 * MILLISECOND)
#define NOTICEABLE (30 * MILLISECOND)
/* A step for each reply quadruples the depth in a round trip. */
#define BOLD_STEP 3

static uint64_t auto_limit(const struct depth *depth)
{
    return depth->limit ? depth->limit : AUTO_START;
}

uint64_t depth_limit(const struct depth *depth, uint64_t configured)
{
    return configured == AUTO ? auto_limit(depth) : configured;
}

bool depth_start(struct depth *depth)
{
    return depth->in_flight++ == 0;
}

void depth_finish(struct depth *depth, nanos latency, bool went_alone, bool full_size)
{
    uint64_t limit = auto_limit(depth);
    /* Replies come in batches, so half of the limit in use counts as pressing against it. */
    bool limit_in_use = 2 * depth->in_flight >= limit;
    depth->in_flight--;
    if (full_size && (went_alone || !depth->lone_latency || latency < depth->lone_latency))
        depth->lone_latency = latency;

    nanos lone = depth->lone_latency ? depth->lone_latency : latency;
    if (latency > 3 * lone + 2 * JITTER) {
        /* Below the start, only a wait that a person would notice is worth any throughput. */
        if (limit > (latency > NOTICEABLE ? AUTO_FLOOR : AUTO_START))
            limit--;
    } else if (latency < 2 * lone + JITTER && limit_in_use) {
        bool nothing_queued = latency < lone + lone / 4;
        limit =
            min_u64(limit + (nothing_queued && limit >= AUTO_START ? BOLD_STEP : 1), AUTO_CEILING);
    }
    depth->limit = limit;
}
