/*
 * A runner schedules measurements. It borrows a mount: it retunes it and keeps scratch files in it,
 * and both are undone however the program ends.
 */
#pragma once

#include "ctl/measure/workload_choice.h"
#include "ctl/mount/mount.h"

/* Before a cell with an automatic size counts, it runs until that has settled, or for this long. */
#define LEARNING_MAX (6 * SECOND)

struct run_plan {
    size_t repeats; /* Rounds go on until each cell has this many runs, or time is up. */
    nanos run_time; /* Of one run of a cell that has no file_size. */
    nanos deadline; /* On monotonic_now(); 0 for none. */
    bool is_all;    /* The runner measures nothing else, so the progress bar can count runs. */
};

struct runner;

/* If the mount's path names a file, workloads read that file, and none may write. */
struct runner *runner_open(const struct mount *mount, const struct workload_choice *choice,
                           struct error *error);
/*
 * Restores the settings, removes the scratch files and frees the runner. `error` is left
 * alone on success.
 */
bool runner_close(struct runner *runner, struct error *error);

/* How long the runner is meant to take from now. Without this, its progress bar counts runs. */
void runner_expect(struct runner *runner, nanos time);
/* The longest that a small RPC takes on the idle link, under the settings of any of the cells. */
bool runner_round_trip(struct runner *runner, struct measurement *const *cells, size_t count,
                       nanos *round_trip, struct error *error);

/* Whether the mount's path is a file to read, or a directory that this user may write in. */
bool runner_can_stream(const struct runner *runner);

/* Settings for writing the files that cells will read, on top of those the mount had. Untimed. */
struct setting_list *runner_preparation(struct runner *runner);

/*
 * Checks the settings and the free space, then measures the cells in interleaved rounds. It may be
 * called again, with new cells or for more runs. When time is up or a signal has come (see
 * interrupt.h) it still succeeds, and cells have fewer runs or none.
 */
bool runner_measure(struct runner *runner, struct measurement *const *cells, size_t count,
                    const struct run_plan *plan, struct error *error);
