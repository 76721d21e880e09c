/*
 * Tuning for any workload but a sequential read or write. A run may take minutes, so there is no
 * search: a few settings far apart are compared with the mount's own.
 */
#pragma once

#include "ctl/tune/verdict.h"

enum { COMPARED_MAX = 7 };

enum size_effect { SIZE_EFFECT_UNKNOWN, SIZE_EFFECT_NONE, SIZE_EFFECT_SOME };

struct comparison {
    /* Given. */
    const struct setting_list *mounted;
    enum workload workload;
    char *const *command;
    nanos ample_until; /* Up to then, it makes more runs than it must. */

    /* Found. */
    struct measurement *cells[COMPARED_MAX]; /* The mount's own settings first. */
    size_t count;
    size_t sizes; /* So many of them differ only in size. */
    struct tune_verdict verdict;
};

/* How many run times it should be given, for a stream. */
enum { COMPARISON_RUN_TIMES = 56 + VERDICT_RUN_TIMES };

bool comparison_run(struct comparison *comparison, const struct verdict_bench *bench,
                    struct error *error);
/* Whether it is for its size that `cell` is measurably slower than another. */
bool comparison_size_is_slow(const struct comparison *comparison, const struct measurement *cell);
enum size_effect comparison_size_effect(const struct comparison *comparison);
