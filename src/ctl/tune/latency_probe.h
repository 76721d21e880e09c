/* How long a small request takes, on an idle mount and behind a stream. The request is FSSTAT. */
#pragma once

#include "ctl/measure/runner.h"

/* In seconds; all zero if there was no time to measure. */
struct small_latency {
    double median;
    double worst;
};

struct small_latency latency_probe_idle(const struct mount *mount);
/* While a stream like that of `model` runs. */
bool latency_probe_under_load(struct runner *runner, const struct mount *mount,
                              const struct measurement *model, const struct run_plan *plan,
                              struct small_latency *latency, struct error *error);
