/* What a search says about the link and the server. */
#pragma once

#include "ctl/tune/candidate.h"

enum limit { LIMIT_LATENCY, LIMIT_BANDWIDTH, LIMIT_SYNC_WRITES, LIMIT_LARGE_RPCS, LIMIT_LOSS };

struct diagnosis {
    double sizes[SEARCH_SIZES_MAX]; /* The single RPCs that `cost` is fitted to. */
    double seconds[SEARCH_SIZES_MAX];
    size_t count;
    struct line_fit cost; /* Seconds for an RPC of some bytes. */
    uint64_t slow_above;  /* The next larger size is far slower; or 0. */
    enum limit limit;     /* With the chosen settings. */
    enum limit limit_as_mounted;
};

/* The search has chosen. `idle_latency` is the seconds that a small request takes. */
struct diagnosis diagnose(const struct search *search, double idle_latency);

const char *limit_name(enum limit limit);
const char *limit_explanation(enum limit limit);
