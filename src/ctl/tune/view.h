/* What `tune` found, as a report's document and findings. */
#pragma once

#include "ctl/report/report.h"
#include "ctl/tune/comparison.h"
#include "ctl/tune/latency_probe.h"
#include "ctl/tune/search.h"

struct tune_results {
    struct small_latency idle;
    struct tuned_direction {
        struct search search; /* Its `chosen` is null where the direction was not measured. */
        struct tune_verdict verdict;
        struct small_latency chosen_latency;
        struct small_latency mounted_latency;
    } directions[DIRECTIONS];
    struct comparison comparison; /* In place of the directions, if it has cells. */
    enum verdict_kind verdict;    /* Of them all. */
    struct setting_list advised;  /* All that was tuned, as it should be. */
    struct setting_list changed;  /* The part of it that a verdict changes. */
    bool applied;
};

void tune_view(const struct tune_results *results, struct report *report);
