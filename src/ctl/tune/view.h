/* What `tune` found, as a report's document and findings. */
#pragma once

#include "ctl/report/report.h"
#include "ctl/tune/latency_probe.h"
#include "ctl/tune/search.h"

struct tune_results {
    struct small_latency idle;
    struct tuned_direction {
        struct search search; /* Its `chosen` is null where the direction was not measured. */
        struct small_latency chosen_latency;
        struct small_latency mounted_latency;
    } directions[DIRECTIONS];
    struct setting_list advised;
    bool applied;
};

void tune_view(const struct tune_results *results, struct report *report);
