/* Whether to advise a change: only for a measured gain that survives two concurrent streams. */
#pragma once

#include "ctl/measure/runner.h"

enum verdict_kind {
    VERDICT_UNDECIDED, /* The runs were too few. */
    VERDICT_RAMP,      /* They were too short. */
    VERDICT_NO_GAIN,
    VERDICT_GAIN_LOST, /* With two streams. */
    VERDICT_CHANGE,
};

struct tune_verdict {
    enum verdict_kind kind;
    const struct measurement *mounted;
    const struct measurement *advised;    /* `mounted`, unless the verdict is a change. */
    const struct measurement *challenger; /* What the verdict is about; or null. */
    /* The two with two streams; null if it did not come to that. */
    const struct measurement *mounted_pair;
    const struct measurement *challenger_pair;
};

/* Where the runs with two streams are made, and kept. */
struct verdict_bench {
    struct runner *runner;
    struct measurement_list *cells;
    nanos run_time;
    nanos deadline;
    bool only_reads; /* The mount's path allows no more. */
    bool no_streams; /* It allows none at all. */
};

/* How many run times a verdict should be given. */
enum { VERDICT_RUN_TIMES = 16, CHALLENGERS_MAX = 2 };

/* Whether the medians differ by enough to matter, be it by chance. */
bool verdict_looks_faster(const struct measurement *cell, const struct measurement *base);
/* And by more than chance. */
bool verdict_is_faster(const struct measurement *cell, const struct measurement *base);

/* The challengers are in order of preference. Any of them may be null, or `mounted`. */
bool verdict_reach(struct tune_verdict *verdict, const struct verdict_bench *bench,
                   const struct measurement *mounted,
                   const struct measurement *const challengers[CHALLENGERS_MAX],
                   struct error *error);

/* "change", "keep" or "undecided". */
const char *verdict_name(enum verdict_kind kind);
