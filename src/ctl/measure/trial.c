#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/timer.h"
#include "ctl/measure/run_length.h"
#include "ctl/measure/runner_private.h"
#include "ctl/measure/user_command.h"
#include "ctl/util/alloc.h"
#include "ctl/util/interrupt.h"

/* How long to wait for earlier RPCs before calling the mount busy. */
#define SETTLE_PATIENCE (100 * MILLISECOND)

/* A random workload should find little of its file already fetched. */
enum { RANDOM_SPREAD = 16 };

bool trial_apply(const struct runner *runner, const struct setting_list *settings,
                 struct setting_list *in_force, struct error *error)
{
    return mount_set(runner->mount, &runner->original, error) &&
           mount_set(runner->mount, settings, error) &&
           mount_settings(runner->mount, in_force, error);
}

static struct source_file *source_for(struct runner *runner, uint64_t file_size)
{
    for (size_t i = 0; i < runner->source_count; i++)
        if (runner->sources[i].file_size == file_size)
            return &runner->sources[i];
    struct source_file *source = APPEND(runner->sources, runner->source_count);
    *source = (struct source_file){file_size, runner->scratch.existing_size};
    return source;
}

/* To a multiple of each power of two that a run within it may have as its size. */
static uint64_t round_up(uint64_t bytes)
{
    uint64_t unit = 1;
    while (unit < TRANSFER_MAX && 2 * unit <= bytes)
        unit *= 2;
    return (bytes + unit - 1) / unit * unit;
}

static bool grow_source(struct runner *runner, struct source_file *source, uint64_t needed,
                        nanos deadline, struct error *error)
{
    bool rationed = !source->file_size && source->size;
    if (runner->scratch.existing || source->size >= needed ||
        (rationed && runner->preparation_left <= 0))
        return true;
    nanos started = monotonic_now();
    uint64_t wanted = source->file_size;
    if (!wanted) {
        wanted = min_u64(round_up(needed + needed / 4), runner->bytes_limit);
        if (deadline - started > runner->preparation_left && runner->preparation_left > 0)
            deadline = started + runner->preparation_left;
    }
    struct setting_list in_force;
    bool ok =
        trial_apply(runner, &runner->preparation, &in_force, error) &&
        scratch_grow(&runner->scratch, scratch_source(&runner->scratch, source->file_size).text,
                     &runner->payload, wanted, deadline, &source->size, error);
    if (!source->file_size)
        runner->preparation_left -= monotonic_now() - started;
    return ok;
}

/*
 * A sequential run takes the end of its file, so that readahead stops where the run does, and
 * nothing is fetched that the time does not pay for.
 */
static bool place_in_source(struct runner *runner, struct workload_job *job, uint64_t file_size,
                            struct error *error)
{
    const struct measurement *cell = job->cell;
    bool random = workload_is_random(cell->workload);
    struct source_file *source = source_for(runner, file_size);
    uint64_t needed = job->bytes;
    if (!file_size)
        needed = min_u64(needed * (random ? RANDOM_SPREAD : 1), runner->bytes_limit);
    if (!grow_source(runner, source, needed, job->deadline, error))
        return false;
    job->to = source->size;
    job->bytes = min_u64(job->bytes, source->size);
    if (!random) {
        uint64_t size = cell->rpc_size[READING];
        job->from = (job->to - job->bytes) / size * size;
        job->bytes = job->to - job->from;
    }
    return true;
}

/* What a task needs in its folder, and then the user's own preparation. */
static enum run_outcome prepare(const struct runner *runner, const struct workload_job *job,
                                struct error *error)
{
    const struct task *task = &runner->tasks[job->cell->workload];
    const char *line = runner->choice->prepare;
    struct setting_list in_force;
    if ((task->prepare || line) && !trial_apply(runner, &runner->preparation, &in_force, error))
        return RUN_FAILED;
    if (task->prepare && mkdir(job->folder, 0700) != 0 && errno != EEXIST) {
        error_set(error, "cannot make %s: %s", job->folder, strerror(errno));
        return RUN_FAILED;
    }
    if (task->prepare && !task->prepare(task->context, job, error))
        return interrupted() ? RUN_CUT_SHORT : RUN_FAILED;
    return line ? user_command_run((char *[]){(char *)"/bin/sh", (char *)"-c", (char *)line, NULL},
                                   "the command of --prepare", job, error)
                : RUN_COMPLETE;
}

static bool put_in_force(const struct runner *runner, const struct workload_job *job,
                         struct setting_list *in_force, struct error *error)
{
    if (!trial_apply(runner, &job->cell->settings, in_force, error))
        return false;
    if (job->from && settings_is(in_force, "rcluster", "auto")) {
        /* What auto does for a reader that starts at the beginning. */
        struct setting_list sequential = {0};
        settings_put(&sequential, "rcluster", "on");
        settings_put(in_force, "rcluster", "on");
        if (!mount_set(runner->mount, &sequential, error))
            return false;
    }
    return runner->choice->warm || mount_action(runner->mount, "drop_caches", error);
}

static bool is_idle(const struct snapshot *stats)
{
    return !snapshot_get(stats, "server.in_flight") && !snapshot_get(stats, "cache.dirty_bytes");
}

static bool settle(const struct mount *mount, struct snapshot *stats, struct error *error)
{
    nanos patience = monotonic_now() + SETTLE_PATIENCE;
    while (mount_stats(mount, stats, error)) {
        if (is_idle(stats) || monotonic_now() > patience ||
            !sleep_until(monotonic_now() + MILLISECOND))
            return true;
        snapshot_free(stats);
    }
    return false;
}

/* A run, and what the mount saw of it. */
struct observation {
    struct run run;
    struct snapshot traffic;
    bool disturbed;
};

static enum run_outcome run_timed(const struct runner *runner, const struct workload_job *job,
                                  struct run *run, struct error *error)
{
    const struct task *task = &runner->tasks[job->cell->workload];
    if (!task->run)
        return workload_run(job, run, error);
    nanos started = monotonic_now();
    enum run_outcome outcome = task->run(task->context, job, error);
    *run = (struct run){.elapsed = max_i64(monotonic_now() - started, 1)};
    return outcome;
}

static enum run_outcome observe(const struct runner *runner, const struct workload_job *job,
                                struct observation *seen, struct error *error)
{
    const struct mount *mount = runner->mount;
    struct setting_list settings_before;
    struct setting_list settings_after;
    struct snapshot before = {0};
    struct snapshot after = {0};
    enum run_outcome outcome = RUN_FAILED;
    if (put_in_force(runner, job, &settings_before, error) && settle(mount, &before, error))
        outcome = run_timed(runner, job, &seen->run, error);
    if (outcome == RUN_COMPLETE &&
        !(mount_stats(mount, &after, error) && mount_settings(mount, &settings_after, error)))
        outcome = RUN_FAILED;
    if (outcome == RUN_COMPLETE) {
        seen->traffic = snapshot_since(&before, &after);
        settings_before = settings_live(&settings_before);
        settings_after = settings_live(&settings_after);
        seen->disturbed = !is_idle(&before) || snapshot_was_reset(&before, &after) ||
                          !settings_equal(&settings_before, &settings_after) ||
                          runs_was_disturbed(job->cell, seen->run, &seen->traffic);
    }
    snapshot_free(&before);
    snapshot_free(&after);
    return outcome;
}

static bool fits(const struct runner *runner, const struct workload_job *job)
{
    nanos cost = runs_expected_cost(job->cell, job->bytes);
    double rate = runner->saturated_rate[job->cell->workload];
    if (!cost && rate > 0)
        cost = (nanos)fmin((double)job->bytes / rate * SECOND, 1e18);
    return !interrupted() && cost < job->deadline - monotonic_now();
}

static void learn_of_link(struct runner *runner, enum workload workload,
                          const struct observation *seen)
{
    const struct snapshot *traffic = &seen->traffic;
    runner->lossy |= snapshot_retransmissions(traffic) && !snapshot_get(traffic, "server.connects");
    if (runner->lossy)
        runner->lossy_total = run_sum(runner->lossy_total, seen->run);
    runner->saturated_rate[workload] =
        fmax(runner->saturated_rate[workload], runs_saturated_rate(seen->run, traffic));
}

static enum trial run_job(struct runner *runner, struct measurement *cell,
                          const struct workload_job *job, nanos run_time, bool longest_possible,
                          struct error *error)
{
    nanos started = monotonic_now();
    struct observation seen = {0};
    enum run_outcome outcome = prepare(runner, job, error);
    if (outcome == RUN_COMPLETE)
        outcome = observe(runner, job, &seen, error);
    if (outcome != RUN_COMPLETE)
        return outcome == RUN_FAILED ? TRIAL_FAILED : TRIAL_NO_TIME;
    cell->overhead = monotonic_now() - started - seen.run.elapsed;
    if (runner->choice->warm && !job->bytes && !runner->warmed[cell->workload]) {
        runner->warmed[cell->workload] = true; /* This run only filled the caches. */
        snapshot_free(&seen.traffic);
        return TRIAL_PILOT;
    }
    learn_of_link(runner, cell->workload, &seen);
    bool pooling = runner->lossy && job->bytes && !cell->file_size && !cell->run_bytes;
    bool counted = pooling ? runs_pool(cell, seen.run, run_time)
                           : runs_record(cell, seen.run, run_time, longest_possible);
    if (counted || pooling) {
        snapshot_add(&cell->traffic, &seen.traffic);
        cell->pool_disturbed |= seen.disturbed;
    }
    if (counted) {
        cell->disturbed_runs += cell->pool_disturbed;
        cell->pool_disturbed = false;
    }
    snapshot_free(&seen.traffic);
    return counted ? TRIAL_COUNTED : TRIAL_PILOT;
}

enum trial trial_run(struct runner *runner, struct measurement *cell, const struct run_plan *plan,
                     struct error *error)
{
    if (runner->lossy)
        runs_raise_piece(cell, runner->lossy_total, plan->run_time);
    /* A write cannot be called back, so under a deadline a pilot must show that the file fits. */
    bool needs_pilot = plan->deadline != NEVER && plan->run_time && !cell->piloted;
    uint64_t limit = cell->file_size ? cell->file_size : runner->bytes_limit;
    uint64_t asked = runs_next_bytes(cell, plan->run_time, limit);
    uint64_t file_size = needs_pilot && asked < limit ? 0 : cell->file_size;
    struct scratch_path source = scratch_source(&runner->scratch, file_size);
    struct scratch_path target = scratch_target(&runner->scratch);
    struct scratch_path folder = scratch_folder(&runner->scratch, workload_name(cell->workload));
    struct workload_job job = {
        .cell = cell,
        .source = source.text,
        .target = target.text,
        .folder = folder.text,
        .bytes = file_size ? file_size : asked,
        .deadline = plan->deadline,
        .payload = &runner->payload,
    };
    if (!workload_is_stream(cell->workload))
        job.bytes = 0;
    if (!fits(runner, &job))
        return TRIAL_NO_TIME;
    if (workload_needs_source(cell->workload)) {
        if (!place_in_source(runner, &job, file_size, error))
            return TRIAL_FAILED;
        if (!job.bytes || job.to < file_size || !fits(runner, &job))
            return TRIAL_NO_TIME;
    }
    /* A run that is no longer than the pilot before it has met the end of the file or the space. */
    bool at_limit = job.bytes <= cell->pilot.bytes && cell->next_bytes > job.bytes;
    return run_job(runner, cell, &job, plan->run_time, at_limit, error);
}
