/* A workload that is timed as a whole, and whose length is not ours to choose. */
#pragma once

#include "ctl/measure/workload.h"
#include "ctl/measure/workload_choice.h"

/* All zero is none. Only `run` is never null. */
struct task {
    /* Untimed, before each run. The job's folder is empty, or as the last run left it. */
    bool (*prepare)(void *context, const struct workload_job *job, struct error *error);
    enum run_outcome (*run)(void *context, const struct workload_job *job, struct error *error);
    void (*close)(void *context);
    void *context;
};

/* `workload` is no stream. */
bool task_open(struct task *task, enum workload workload, const struct workload_choice *choice,
               struct error *error);
void task_close(struct task *task);
