/* The inside of a runner: runner.c schedules the runs, and trial.c carries out each. */
#pragma once

#include "ctl/measure/restore_on_exit.h"
#include "ctl/measure/runner.h"
#include "ctl/measure/scratch.h"
#include "ctl/measure/task.h"
#include "ctl/render/progress.h"

enum { STREAMS_MAX = 2 };

struct source_file {
    uint64_t file_size; /* Of the cells that read it. */
    size_t stream;
    uint64_t size; /* Written so far. */
};

struct runner {
    const struct mount *mount;
    const struct workload_choice *choice;
    struct task tasks[WORKLOADS]; /* Each is opened with its first cell. */
    bool warmed[WORKLOADS];       /* The task has run once. */
    struct setting_list original; /* The live settings at the start. */
    struct setting_list preparation;
    struct restore_on_exit restore;
    struct progress_bar progress;
    struct scratch scratch;
    struct payload payloads[STREAMS_MAX];
    struct source_file *sources;
    size_t source_count;
    bool lossy;             /* An RPC has had to be sent again, on a connection that held. */
    struct run lossy_total; /* All runs and pieces since then. */
    double saturated_rate[WORKLOADS]; /* The highest; it predicts the first run of a cell. */
    uint64_t bytes_limit;             /* Of a run that the runner sizes; set from the free space. */
    nanos preparation_left; /* Time that may still go into growing the file for such runs. */
};

/* Puts `settings` in force on top of the original ones. `in_force` gets the outcome. */
bool trial_apply(const struct runner *runner, const struct setting_list *settings,
                 struct setting_list *in_force, struct error *error);

enum trial { TRIAL_COUNTED, TRIAL_PILOT, TRIAL_NO_TIME, TRIAL_FAILED };

/* One run of a cell, with all that goes before and after. The plan's deadline is not 0. */
enum trial trial_run(struct runner *runner, struct measurement *cell, const struct run_plan *plan,
                     struct error *error);
