/* The inside of a session: session.c schedules the runs, and trial.c carries out each. */
#pragma once

#include "ctl/measure/restore_on_exit.h"
#include "ctl/measure/runner.h"
#include "ctl/measure/scratch.h"
#include "ctl/render/progress.h"

struct source {
    uint64_t file_size; /* Of the cells that read it. */
    uint64_t size;      /* Written so far. */
};

struct session {
    const struct mount *mount;
    struct settings original; /* The live settings at the start. */
    struct settings preparation;
    struct guardian guardian;
    struct progress progress;
    struct scratch scratch;
    struct payload payload;
    struct source *sources;
    size_t source_count;
    bool lossy;             /* An RPC has had to be sent again, on a connection that held. */
    struct run lossy_total; /* All runs and pieces since then. */
    double saturated_rate[WORKLOADS]; /* The highest; it predicts the first run of a cell. */
    uint64_t bytes_limit;   /* Of a run that the session sizes; set from the free space. */
    nanos preparation_left; /* Time that may still go into growing the file for such runs. */
};

/* Puts `settings` in force on top of the original ones. `in_force` gets the outcome. */
bool session_apply(const struct session *session, const struct settings *settings,
                   struct settings *in_force, struct error *error);

enum trial { TRIAL_COUNTED, TRIAL_PILOT, TRIAL_NO_TIME, TRIAL_FAILED };

/* One run of a cell, with all that goes before and after. The plan's deadline is not 0. */
enum trial trial_run(struct session *session, struct cell *cell, const struct plan *plan,
                     struct error *error);
