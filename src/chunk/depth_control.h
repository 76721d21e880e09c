/*
 * How many READs or WRITEs to keep in flight. The automatic depth grows while latency stays near
 * that of a lone call, and shrinks once calls mostly wait behind each other: more would add no
 * throughput, and would delay every small request.
 */
#pragma once

#include "settings/table.h"

/* All zero is a fresh controller. */
struct depth {
    uint64_t in_flight;
    uint64_t limit;     /* The automatic one. 0 until a call is back. */
    nanos lone_latency; /* The least since a call last went out alone. 0 until one is back. */
};

/* `configured` is rdepth or wdepth. */
uint64_t depth_limit(const struct depth *depth, uint64_t configured);
/* Whether the call goes out alone. */
bool depth_start(struct depth *depth);
/* Only calls of the full size are a measure of the link. */
void depth_finish(struct depth *depth, nanos latency, bool went_alone, bool full_size);
