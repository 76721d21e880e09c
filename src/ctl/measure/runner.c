#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/random.h"
#include "base/timer.h"
#include "ctl/measure/runner_private.h"
#include "ctl/measure/workload.h"
#include "ctl/util/alloc.h"
#include "ctl/util/interrupt.h"
#include "settings/table.h"

/* Enough for a second on a fast link, and little enough for the server's memory. */
#define RUN_BYTES_MAX GIB
#define RUN_BYTES_MIN (2 * MIB)
/* A datagram of this size gets through where larger ones mostly lose a fragment. */
#define FEW_FRAGMENTS (4 * KIB)

enum {
    SPACE_SHARE = 4,       /* Each of the two files that we size takes at most this part. */
    PREPARATION_SHARE = 3, /* And writing the one to read, this part of the time. */
    ROUND_TRIP_PROBES = 3,
};

static bool begin(struct runner *runner, struct error *error)
{
    const struct mount *mount = runner->mount;
    struct setting_list settings;
    if (!mount_settings(mount, &settings, error))
        return false;
    runner->original = settings_live(&settings);
    bool may_lose = settings_is(&settings, "proto", "udp") ||
                    settings_is(&settings, "proto", "udp6") ||
                    !settings_is(&settings, "link_loss", "0%");
    if (may_lose)
        settings_put_number(&runner->preparation, "wsize",
                            min_u64(settings_size(&settings, "wsize"), FEW_FRAGMENTS));
    /* Setting what is already set finds out whether this user may retune at all. */
    return mount_set(mount, &runner->original, error) &&
           scratch_init(&runner->scratch, mount, error) &&
           restore_on_exit_start(&runner->restore, mount, &runner->original,
                                 runner->scratch.directory, error);
}

struct runner *runner_open(const struct mount *mount, const struct workload_choice *choice,
                           struct error *error)
{
    /* A second runner would take the first one's settings for those to restore. */
    if (flock(mount->root, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        error_set(error, "%s is locked: wait for the other measurement to end", mount->point);
        return NULL;
    }
    struct runner *runner = allocate(sizeof *runner);
    runner->mount = mount;
    runner->choice = choice;
    runner->preparation_left = NEVER;
    if (!begin(runner, error)) {
        flock(mount->root, LOCK_UN);
        free(runner);
        return NULL;
    }
    settings_put(&runner->preparation, "wdepth", "auto");
    settings_put(&runner->preparation, "wcluster", "on");
    settings_put(&runner->preparation, "stable", "off");
    interrupt_catch();
    progress_start(&runner->progress, NEVER);
    return runner;
}

bool runner_close(struct runner *runner, struct error *error)
{
    progress_clear(&runner->progress);
    for (size_t i = 0; i < WORKLOADS; i++)
        task_close(&runner->tasks[i]);
    bool ok = restore_on_exit_finish(&runner->restore, error);
    flock(runner->mount->root, LOCK_UN);
    for (size_t i = 0; i < STREAMS_MAX; i++)
        payload_free(&runner->payloads[i]);
    free(runner->sources);
    free(runner);
    return ok;
}

void runner_expect(struct runner *runner, nanos time)
{
    runner->preparation_left = time / PREPARATION_SHARE;
    progress_start(&runner->progress, monotonic_now() + time);
}

static struct setting_list link_of(const struct measurement *cell)
{
    struct setting_list link = {0};
    for (size_t i = 0; i < cell->settings.count; i++) {
        const struct setting *item = &cell->settings.items[i];
        const struct tunable *tunable = tunable_find(item->name);
        if (tunable && (tunable->of_model || strcmp(item->name, "profile") == 0))
            settings_put(&link, item->name, item->value);
    }
    return link;
}

static nanos time_small_rpc(const struct mount *mount)
{
    nanos least = NEVER;
    for (size_t i = 0; i < ROUND_TRIP_PROBES; i++) {
        struct statvfs unused;
        nanos started = monotonic_now();
        fstatvfs(mount->root, &unused);
        least = min_i64(least, monotonic_now() - started);
    }
    return least;
}

bool runner_round_trip(struct runner *runner, struct measurement *const *cells, size_t count,
                       nanos *round_trip, struct error *error)
{
    struct setting_list last = {0};
    *round_trip = 0;
    for (size_t i = 0; i < count && !interrupted(); i++) {
        struct setting_list link = link_of(cells[i]);
        struct setting_list in_force;
        if (i && settings_equal(&link, &last))
            continue;
        if (!trial_apply(runner, &link, &in_force, error))
            return false;
        *round_trip = max_i64(*round_trip, time_small_rpc(runner->mount));
        last = link;
    }
    return true;
}

bool runner_can_stream(const struct runner *runner)
{
    return runner->scratch.existing || access(runner->mount->path, W_OK) == 0;
}

struct setting_list *runner_preparation(struct runner *runner)
{
    return &runner->preparation;
}

static bool check_cell(struct runner *runner, struct measurement *cell, struct error *error)
{
    const struct scratch *scratch = &runner->scratch;
    const struct mount *mount = runner->mount;
    if (cell->workload != WORKLOAD_COMMAND) {
        if (scratch->existing && workload_uses(cell->workload, WRITING))
            return error_set(error, "the %s workload writes, so name a directory and not a file",
                             workload_name(cell->workload));
        if (!scratch->existing && mount->read_only)
            return error_set(error, "%s is read-only: name a large file in it to read",
                             mount->point);
        if (scratch->existing && cell->file_size > scratch->existing_size)
            return error_set(error, "%s is shorter than %s", scratch->existing,
                             format_size(cell->file_size).text);
    }
    struct task *task = &runner->tasks[cell->workload];
    if (!workload_is_stream(cell->workload) && !task->run &&
        !task_open(task, cell->workload, runner->choice, error))
        return false;
    struct setting_list in_force;
    struct snapshot stats;
    if (!trial_apply(runner, &cell->settings, &in_force, error) ||
        !mount_stats(mount, &stats, error))
        return false;
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const char *name = direction_size_name(direction);
        cell->rpc_size[direction] = snapshot_size(&stats, &in_force, name);
        cell->auto_size[direction] = settings_is(&in_force, name, "auto");
    }
    snapshot_free(&stats);
    for (size_t i = 0; i < measurement_streams(cell); i++)
        payload_reserve(&runner->payloads[i], (size_t)cell->block_size);
    return true;
}

/* For the cells that have a file_size: one source of each size, and one target. */
static uint64_t fixed_space(struct measurement *const *cells, size_t count)
{
    uint64_t sources = 0;
    uint64_t target = 0;
    for (size_t i = 0; i < count; i++) {
        bool new_source = workload_needs_source(cells[i]->workload) && !cells[i]->run_count;
        for (size_t j = 0; j < i && new_source; j++)
            new_source = !workload_needs_source(cells[j]->workload) ||
                         cells[j]->file_size != cells[i]->file_size;
        if (new_source)
            sources += cells[i]->file_size;
        if (workload_needs_target(cells[i]->workload))
            target = max_u64(target, cells[i]->file_size);
    }
    return sources + target;
}

static bool make_room(struct runner *runner, struct measurement *const *cells, size_t count,
                      struct error *error)
{
    bool needs_files = false;
    for (size_t i = 0; i < count; i++)
        needs_files |= cells[i]->workload != WORKLOAD_COMMAND;
    if (runner->scratch.existing)
        runner->bytes_limit = runner->scratch.existing_size;
    uint64_t fixed = fixed_space(cells, count);
    if (!needs_files || runner->scratch.existing || (runner->bytes_limit && !fixed))
        return true;
    struct statvfs space;
    if (statvfs(runner->mount->path, &space) != 0)
        return error_set(error, "cannot learn the free space of %s: %s", runner->mount->path,
                         strerror(errno));
    uint64_t available = (uint64_t)space.f_bavail * space.f_frsize;
    uint64_t needed = fixed + SPACE_SHARE * RUN_BYTES_MIN;
    if (available < needed)
        return error_set(error, "%s has %s free, and the scratch files need %s",
                         runner->mount->path, format_size(available / KIB * KIB).text,
                         format_size((needed + MIB - 1) / MIB * MIB).text);
    runner->bytes_limit = min_u64((available - fixed) / SPACE_SHARE, RUN_BYTES_MAX) / MIB * MIB;
    return scratch_make(&runner->scratch, error);
}

static void show_progress(const struct runner *runner, const struct measurement *cell, double done)
{
    char *activity = text_printf("%s %s %s", workload_name(cell->workload),
                                 measurement_size_text(cell).text, cell->label ? cell->label : "");
    progress_show(&runner->progress, done, activity);
    free(activity);
}

/*
 * A new order in each round spreads drift, and what one cell leaves to the next, over all. The
 * first keeps the given order, so that small sizes show a slow link before a large one is begun.
 */
static bool run_round(struct runner *runner, struct measurement *const *cells, size_t count,
                      const struct run_plan *plan, size_t round, struct error *error)
{
    struct shuffle order = shuffle_start(count, random_u64());
    bool counts_runs = plan->is_all || runner->progress.deadline == NEVER;
    for (size_t i = 0; i < count && !interrupted(); i++) {
        struct measurement *cell = cells[round ? shuffle_next(&order) : i];
        if (cell->run_count > round)
            continue;
        double done = (double)(round * count + i) / (double)(plan->repeats * count);
        enum trial trial;
        do {
            show_progress(runner, cell, counts_runs ? done : 0);
            trial = trial_run(runner, cell, plan, error);
        } while (trial == TRIAL_PILOT);
        if (trial == TRIAL_FAILED)
            return false;
    }
    return true;
}

bool runner_measure(struct runner *runner, struct measurement *const *cells, size_t count,
                    const struct run_plan *plan, struct error *error)
{
    struct run_plan bounded = *plan;
    bounded.repeats = (size_t)min_u64(plan->repeats, RUNS_MAX);
    bounded.deadline = plan->deadline ? plan->deadline : NEVER;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = check_cell(runner, cells[i], error);
    ok = ok && make_room(runner, cells, count, error);
    for (size_t round = 0; ok && round < bounded.repeats && monotonic_now() < bounded.deadline;
         round++)
        ok = run_round(runner, cells, count, &bounded, round, error);
    return ok;
}
