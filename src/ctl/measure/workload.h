/* One timed run of a workload. */
#pragma once

#include "ctl/measure/measurement.h"
#include "ctl/measure/payload.h"

struct workload_job {
    const struct measurement *cell;
    const char *source; /* The file that exists already. */
    const char *target; /* The file that is written from empty. */
    const char *folder; /* A task's own, in the scratch directory. */
    uint64_t from;      /* The part of the source to use; a random workload picks blocks in it. */
    uint64_t to;
    uint64_t bytes;
    nanos deadline;
    struct payload *payload;
    const struct workload_job *beside; /* A second stream, to run at the same time; or null. */
};

enum run_outcome { RUN_COMPLETE, RUN_CUT_SHORT, RUN_FAILED }; /* From good to bad. */

bool workload_needs_source(enum workload workload);
bool workload_needs_target(enum workload workload);
bool workload_is_random(enum workload workload);

/* A stream. The time runs from after open until the server has committed the data, and through
 * close. */
enum run_outcome workload_run(const struct workload_job *job, struct run *run, struct error *error);

/* Visits each number below `count` once, in a scrambled order. */
struct shuffle {
    uint64_t count;
    uint64_t mask;
    uint64_t position;
};

struct shuffle shuffle_start(uint64_t count, uint64_t seed);
uint64_t shuffle_next(struct shuffle *shuffle);
