#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/timer.h"
#include "ctl/measure/run_length.h"
#include "ctl/measure/runner_private.h"
#include "ctl/measure/steady.h"
#include "ctl/measure/user_command.h"
#include "ctl/mount/distribution.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"

/* How long to wait for earlier RPCs before calling the mount busy. */
#define SETTLE_PATIENCE (100 * MILLISECOND)
/* As a share of the run. */
#define NOTABLE_COMMIT 0.05
/* An automatic size searches in runs of so many seconds. */
#define LEARNING_RUN 0.7

/* A random workload should find little of its file already fetched. */
enum { RANDOM_SPREAD = 16 };
/* The part of a run that is made again, to learn its fixed costs. */
enum { SHORTER_RUN = 4 };

bool trial_apply(const struct runner *runner, const struct setting_list *settings,
                 struct setting_list *in_force, struct error *error)
{
    return mount_set(runner->mount, &runner->original, error) &&
           mount_set(runner->mount, settings, error) &&
           mount_settings(runner->mount, in_force, error);
}

static struct source_file *source_for(struct runner *runner, uint64_t file_size, size_t stream)
{
    for (size_t i = 0; i < runner->source_count; i++)
        if (runner->sources[i].file_size == file_size && runner->sources[i].stream == stream)
            return &runner->sources[i];
    struct source_file *source = APPEND(runner->sources, runner->source_count);
    *source = (struct source_file){file_size, stream, runner->scratch.existing_size};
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
    bool ok = trial_apply(runner, &runner->preparation, &in_force, error) &&
              scratch_grow(&runner->scratch,
                           scratch_source(&runner->scratch, source->file_size, source->stream).text,
                           &runner->payloads[0], wanted, deadline, &source->size, error);
    if (!source->file_size)
        runner->preparation_left -= monotonic_now() - started;
    return ok;
}

/*
 * A sequential run takes the end of its file, so that readahead stops where the run does, and
 * nothing is fetched that the time does not pay for.
 */
static bool place_in_source(struct runner *runner, struct workload_job *job, uint64_t file_size,
                            size_t stream, struct error *error)
{
    const struct measurement *cell = job->cell;
    bool random = workload_is_random(cell->workload);
    struct source_file *source = source_for(runner, file_size, stream);
    uint64_t needed = job->bytes;
    if (!file_size)
        needed = min_u64(needed * (random ? RANDOM_SPREAD : 1), runner->bytes_limit);
    if (!grow_source(runner, source, needed, job->deadline, error))
        return false;
    /* Two streams share a file of the user's, and the second has its first half. */
    job->to = stream && runner->scratch.existing ? source->size / 2 : source->size;
    job->bytes = min_u64(job->bytes, job->to);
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

static bool replace_auto(const struct runner *runner, struct setting_list *in_force,
                         const char *name, const char *value, struct error *error)
{
    if (!settings_is(in_force, name, "auto"))
        return true;
    struct setting_list replacement = {0};
    settings_put(&replacement, name, value);
    settings_put(in_force, name, value);
    return mount_set(runner->mount, &replacement, error);
}

static bool put_in_force(const struct runner *runner, const struct workload_job *job,
                         struct setting_list *in_force, struct error *error)
{
    if (!trial_apply(runner, &job->cell->settings, in_force, error))
        return false;
    /* What auto does for a reader that starts at the beginning. */
    if (job->from && !replace_auto(runner, in_force, "rcluster", "on", error))
        return false;
    /* On a slow link the piece of a stream that is timed would be fetched like a small file. */
    if (workload_is_stream(job->cell->workload) && !job->cell->file_size &&
        !replace_auto(runner, in_force, "prefetch", "off", error))
        return false;
    if (runner->choice->warm)
        return true;
    /* Names take a while to expire, and a stream has no use for them. An older daemon knows only
     * the one action. */
    return (workload_is_stream(job->cell->workload) &&
            mount_action(runner->mount, "drop_data", error)) ||
           mount_action(runner->mount, "drop_caches", error);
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
    bool ramp;
    bool waited_for_disk; /* Its time counts as a whole, and a COMMIT took a good part of it. */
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

/* A file of a given size is timed as a whole, and a lossy link has no steady pace. */
static bool has_steady_state(const struct runner *runner, const struct measurement *cell)
{
    return workload_is_stream(cell->workload) && !workload_is_random(cell->workload) &&
           !cell->file_size && !runner->lossy;
}

static double least_round_trip(const struct measurement *cell, const struct observation *seen)
{
    double now = latency_of_opening(&seen->traffic);
    return now > 0 && cell->round_trip > 0 ? fmin(now, cell->round_trip)
                                           : fmax(now, cell->round_trip);
}

static void find_steady_state(const struct measurement *cell, struct pace_watch *watch, bool serial,
                              struct observation *seen)
{
    struct pace *pace = &watch->pace;
    pace->replies = (double)latency_replies(&seen->traffic, watch->procedure);
    pace->elapsed = to_seconds(seen->run.elapsed);
    pace->round_trip = pace->replies > 0 ? least_round_trip(cell, seen) : 0;
    pace->reads = workload_uses(cell->workload, READING);
    pace->serial = serial;
    for (size_t i = 0; i < pace->count; i++) /* The watch began before the files were opened. */
        pace->marks[i].time -= to_seconds(seen->run.began - watch->started);
    struct steady_state state = steady_state_of(pace);
    seen->run.steady = (nanos)(state.seconds * SECOND);
    seen->ramp = !state.reached;
    double commit = latency_round_trip(&seen->traffic, "commit") - pace->round_trip;
    seen->waited_for_disk = state.whole && commit > NOTABLE_COMMIT * pace->elapsed;
}

static enum run_outcome observe(const struct runner *runner, const struct workload_job *job,
                                nanos run_time, struct observation *seen, struct error *error)
{
    const struct mount *mount = runner->mount;
    struct setting_list settings_before;
    struct setting_list settings_after;
    struct snapshot before = {0};
    struct snapshot after = {0};
    enum run_outcome outcome = RUN_FAILED;
    enum direction direction = workload_uses(job->cell->workload, WRITING) ? WRITING : READING;
    struct pace_watch watch = {.mount = mount, .procedure = direction_name(direction)};
    bool watched = has_steady_state(runner, job->cell);
    if (put_in_force(runner, job, &settings_before, error) && settle(mount, &before, error)) {
        watch.replies_before = latency_replies(&before, watch.procedure);
        if (!watched || pace_watch_start(&watch, run_time, error)) {
            outcome = run_timed(runner, job, &seen->run, error);
            if (watched)
                pace_watch_stop(&watch);
        }
    }
    if (outcome == RUN_COMPLETE &&
        !(mount_stats(mount, &after, error) && mount_settings(mount, &settings_after, error)))
        outcome = RUN_FAILED;
    if (outcome == RUN_COMPLETE) {
        seen->traffic = snapshot_since(&before, &after);
        if (watched && !snapshot_retransmissions(&seen->traffic))
            find_steady_state(job->cell, &watch,
                              settings_is(&settings_before, direction_depth_name(direction), "1"),
                              seen);
        settings_before = settings_live(&settings_before);
        settings_after = settings_live(&settings_after);
        seen->disturbed = !is_idle(&before) || snapshot_was_reset(&before, &after) ||
                          !settings_equal(&settings_before, &settings_after) ||
                          runs_was_disturbed(job->cell, seen->run, &seen->traffic);
    }
    free(watch.pace.marks);
    snapshot_free(&before);
    snapshot_free(&after);
    return outcome;
}

static uint64_t bytes_of(const struct workload_job *job)
{
    return job->bytes + (job->beside ? job->beside->bytes : 0);
}

static bool fits(const struct runner *runner, const struct workload_job *job)
{
    nanos cost = runs_expected_cost(job->cell, bytes_of(job));
    double rate = runner->saturated_rate[job->cell->workload];
    if (!cost && rate > 0)
        cost = (nanos)fmin((double)bytes_of(job) / rate * SECOND, 1e18);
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

/* Notes the automatic sizes, and says whether the run only served them to search. */
static bool served_learning(struct measurement *cell, const struct observation *seen,
                            nanos deadline)
{
    bool on_trial = false;
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const char *name = direction_size_name(direction);
        if (!cell->auto_size[direction] || !workload_uses(cell->workload, direction))
            continue;
        cell->rpc_size[direction] = snapshot_get(&seen->traffic, "auto.%s", name);
        on_trial |= snapshot_get(&seen->traffic, "auto.%s_on_trial", name) != 0;
    }
    if (!on_trial || !workload_is_stream(cell->workload) || workload_is_random(cell->workload) ||
        cell->run_count || cell->learning > LEARNING_MAX ||
        deadline - monotonic_now() < (nanos)(2 * LEARNING_RUN * SECOND))
        return false;
    cell->learning += seen->run.elapsed;
    cell->pilot = seen->run;
    cell->next_bytes =
        (uint64_t)((double)seen->run.bytes * fmin(LEARNING_RUN / to_seconds(seen->run.elapsed), 8));
    return true;
}

static struct workload_job shortened(const struct measurement *cell, const struct workload_job *job)
{
    uint64_t unit = max_u64(cell->rpc_size[WRITING], measurement_rpc_size(cell));
    struct workload_job shorter = *job;
    shorter.bytes = min_u64(max_u64(job->bytes / SHORTER_RUN / unit, 1) * unit, job->bytes);
    if (workload_needs_source(cell->workload))
        shorter.from = job->to - shorter.bytes;
    return shorter;
}

/* Takes the fixed costs out of the cell's last run, which `job` made. */
static bool discount_commit(const struct runner *runner, struct measurement *cell,
                            const struct workload_job *job, nanos run_time, struct error *error)
{
    struct workload_job shorter = shortened(cell, job);
    struct workload_job beside;
    if (job->beside) {
        beside = shortened(cell, job->beside);
        shorter.beside = &beside;
    }
    if (shorter.bytes == job->bytes || !fits(runner, &shorter))
        return true;
    struct observation seen = {0};
    enum run_outcome outcome = observe(runner, &shorter, run_time, &seen, error);
    struct run *run = &cell->runs[cell->run_count - 1];
    if (outcome == RUN_COMPLETE)
        run->steady = steady_time_between(seen.run, *run);
    snapshot_free(&seen.traffic);
    return outcome != RUN_FAILED;
}

static enum trial run_job(struct runner *runner, struct measurement *cell,
                          const struct workload_job *job, nanos run_time, bool longest_possible,
                          struct error *error)
{
    nanos started = monotonic_now();
    struct observation seen = {0};
    enum run_outcome outcome = prepare(runner, job, error);
    if (outcome == RUN_COMPLETE)
        outcome = observe(runner, job, run_time, &seen, error);
    if (outcome != RUN_COMPLETE)
        return outcome == RUN_FAILED ? TRIAL_FAILED : TRIAL_NO_TIME;
    cell->overhead = monotonic_now() - started - seen.run.elapsed;
    if (served_learning(cell, &seen, job->deadline)) {
        snapshot_free(&seen.traffic);
        return TRIAL_PILOT;
    }
    if (runner->choice->warm && !job->bytes && !runner->warmed[cell->workload]) {
        runner->warmed[cell->workload] = true; /* This run only filled the caches. */
        snapshot_free(&seen.traffic);
        return TRIAL_PILOT;
    }
    cell->round_trip = least_round_trip(cell, &seen);
    learn_of_link(runner, cell->workload, &seen);
    bool pooling = runner->lossy && job->bytes && !cell->file_size && !cell->run_bytes;
    bool counted = pooling ? runs_pool(cell, seen.run, run_time)
                           : runs_record(cell, seen.run, run_time, longest_possible);
    if (counted || pooling) {
        snapshot_add(&cell->traffic, &seen.traffic);
        cell->pool_disturbed |= seen.disturbed;
    }
    if (counted) {
        cell->ramp_runs += seen.ramp;
        cell->disturbed_runs += cell->pool_disturbed;
        cell->pool_disturbed = false;
    }
    snapshot_free(&seen.traffic);
    if (counted && seen.waited_for_disk && !discount_commit(runner, cell, job, run_time, error))
        return TRIAL_FAILED;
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
    size_t streams = (size_t)measurement_streams(cell);
    struct scratch_path folder = scratch_folder(&runner->scratch, workload_name(cell->workload));
    struct scratch_path sources[STREAMS_MAX];
    struct scratch_path targets[STREAMS_MAX];
    struct workload_job jobs[STREAMS_MAX];
    for (size_t i = 0; i < STREAMS_MAX; i++) {
        sources[i] = scratch_source(&runner->scratch, file_size, i);
        targets[i] = scratch_target(&runner->scratch, i);
        jobs[i] = (struct workload_job){
            .cell = cell,
            .source = sources[i].text,
            .target = targets[i].text,
            .folder = folder.text,
            .bytes =
                workload_is_stream(cell->workload) ? (file_size ? file_size : asked) / streams : 0,
            .deadline = plan->deadline,
            .payload = &runner->payloads[i],
            .beside = i + 1 < streams ? &jobs[i + 1] : NULL,
        };
    }
    if (!fits(runner, jobs))
        return TRIAL_NO_TIME;
    for (size_t i = 0; i < streams && workload_needs_source(cell->workload); i++) {
        if (!place_in_source(runner, &jobs[i], file_size, i, error))
            return TRIAL_FAILED;
        if (!jobs[i].bytes || jobs[i].to < file_size || !fits(runner, jobs))
            return TRIAL_NO_TIME;
    }
    /* A run that is no longer than the pilot before it has met the end of the file or the space. */
    bool at_limit = bytes_of(jobs) <= cell->pilot.bytes && cell->next_bytes > bytes_of(jobs);
    return run_job(runner, cell, jobs, plan->run_time, at_limit, error);
}
