/*
 * The search for the best settings of one direction. It times single RPCs of growing size, scans
 * the sizes with many in flight and, if any beats the mount's settings, cuts depth and readahead
 * down by bisection. It then compares the result with its more generous neighbours in interleaved
 * runs.
 */
#pragma once

#include "ctl/measure/runner.h"

enum { SEARCH_SIZES_MAX = 16 };

/* Cells in rising order of size. */
struct scan {
    struct measurement *cells[SEARCH_SIZES_MAX];
    size_t count;
};

struct search {
    /* Given. */
    struct runner *runner;
    const struct setting_list *mounted;
    struct measurement_list *cells; /* Gets every cell that is measured. */
    enum direction direction;
    nanos run_time;
    nanos screening_deadline; /* For all but the final round. */
    nanos deadline;

    /* Found. */
    struct scan single;  /* One RPC at a time. */
    struct scan deep;    /* Many in flight. */
    bool cut_short;      /* Time ran out among those. */
    uint64_t window_max; /* More bytes in flight are not worth trying. */
    struct measurement *as_mounted;
    bool mounted_is_hopeless;      /* So it was not run. */
    struct measurement *automatic; /* Null if the mount has that already. */
    struct measurement *best;      /* In the final round. */
    /* The smallest within noise of it. Null if time ran out before any. */
    struct measurement *chosen;
    /* The finalist of the largest size, or null. Two streams seek least with it. */
    struct measurement *largest;
};

/* How many run times a search should be given. */
enum { SEARCH_RUN_TIMES = 52 };

bool search_run(struct search *search, struct error *error);
/* After that: measures the automatic size, depth and readahead, once they have settled. */
bool search_try_automatic(struct search *search, nanos deadline, struct error *error);
