#include "base/timer.h"
#include "ctl/command.h"
#include "ctl/measure/steady.h"
#include "ctl/tune/view.h"
#include "ctl/util/interrupt.h"

/* The default grows with the round trip, so that runs get past their ramp. */
#define DEFAULT_TIME (30 * SECOND)
#define DEFAULT_TIME_MAX (300 * SECOND)
/* On top of that, for an automatic size to settle in each direction. */
#define AUTOMATIC_TIME (5 * SECOND)

enum {
    SCREENING_PERCENT = 40,
    /* Of their half of the time, what the writes may overrun: their runs cost more to set up. */
    OVERRUN_PERCENT = 20,
    /* In run times: what the two measurements under load get at the end of each direction. */
    PROBE_RUN_TIMES = 4,
    DIRECTION_RUN_TIMES = SEARCH_RUN_TIMES + VERDICT_RUN_TIMES + PROBE_RUN_TIMES,
};

struct tune {
    const char *path;
    bool apply;
    nanos time;
    struct workload_choice choice;
    struct outputs outputs;
};

static size_t count_directions(const struct workload_choice *choice)
{
    return (size_t)workload_choice_has(choice, WORKLOAD_READ) +
           (size_t)workload_choice_has(choice, WORKLOAD_WRITE);
}

static bool parse_tune(int argc, char **argv, struct tune *tune, struct error *error)
{
    static const struct option options[] = {
        {"apply", no_argument, NULL, 'a'},
        {"time", required_argument, NULL, 't'},
        WORKLOAD_OPTIONS,
        OUTPUT_OPTIONS,
        {0},
    };
    bool ok = workload_choice_take_command(&tune->choice, &argc, argv, error);
    for (int option; ok && (option = next_option(argc, argv, options)) != -1;) {
        if (option == 'a')
            tune->apply = true;
        else if (option == 't')
            ok = parse_time_option(optarg, &tune->time, error);
        else if (!outputs_take(&tune->outputs, option, optarg))
            ok = workload_choice_take(&tune->choice, option, optarg, error);
    }
    if (!ok)
        return false;
    struct workload_choice all = tune->choice;
    workload_choice_finish(&all, false);
    if (all.count > 1 && all.count > count_directions(&all))
        return error_set(error, "tune takes read and write together, or any one other workload");
    if (all.warm && count_directions(&all))
        return error_set(error, "with --warm, a stream would be read from memory: give a command");
    tune->path = argv[optind];
    return argc - optind == 1 ||
           error_set(error, "tune needs one path inside a mount; a command goes after --");
}

static nanos time_for(const struct tune *tune, const struct tune_results *results, size_t run_times)
{
    double steady = STEADY_ROUND_TRIPS * results->idle.median * SECOND;
    nanos needed = min_i64((nanos)steady * (nanos)run_times, DEFAULT_TIME_MAX);
    return tune->time ? tune->time : max_i64(DEFAULT_TIME, needed);
}

static bool probe(const struct tuned_direction *tuned, const struct mount *mount,
                  const struct measurement *cell, nanos deadline, struct small_latency *latency,
                  struct error *error)
{
    struct run_plan plan = {.repeats = 1, .run_time = tuned->search.run_time, .deadline = deadline};
    return !cell->run_count ||
           latency_probe_under_load(tuned->search.runner, mount, cell, &plan, latency, error);
}

static struct verdict_bench bench_for(const struct search *search, nanos deadline)
{
    return (struct verdict_bench){.runner = search->runner,
                                  .cells = search->cells,
                                  .run_time = search->run_time,
                                  .deadline = deadline - PROBE_RUN_TIMES * search->run_time};
}

/* `run_time_max` keeps one direction from spending all that the other has left. */
static bool tune_direction(struct tuned_direction *tuned, const struct mount *mount, nanos deadline,
                           nanos run_time_max, struct error *error)
{
    struct search *search = &tuned->search;
    nanos now = monotonic_now();
    search->run_time = max_i64(min_i64((deadline - now) / DIRECTION_RUN_TIMES, run_time_max), 1);
    search->screening_deadline = now + (deadline - now) / 100 * SCREENING_PERCENT;
    search->deadline = deadline - (VERDICT_RUN_TIMES + PROBE_RUN_TIMES) * search->run_time;
    if (!search_run(search, error))
        return false;
    if (!search->chosen)
        return true;
    struct tune_verdict *verdict = &tuned->verdict;
    if (search->mounted_is_hopeless) {
        *verdict = (struct tune_verdict){VERDICT_CHANGE, search->as_mounted, search->chosen,
                                         .challenger = search->chosen};
        return probe(tuned, mount, verdict->advised, deadline, &tuned->chosen_latency, error);
    }
    struct verdict_bench bench = bench_for(search, deadline);
    bool gains = verdict_is_faster(search->chosen, search->as_mounted);
    const struct measurement *challengers[] = {gains ? search->chosen : search->best,
                                               search->largest};
    return verdict_reach(verdict, &bench, search->as_mounted, challengers, error) &&
           (verdict->kind != VERDICT_CHANGE ||
            probe(tuned, mount, verdict->advised, deadline, &tuned->chosen_latency, error)) &&
           probe(tuned, mount, verdict->mounted, deadline, &tuned->mounted_latency, error);
}

/* Where they are as fast, fixed settings are advised: they suit the kernel's client too. */
static bool try_automatic(struct tuned_direction *tuned, const struct mount *mount, nanos deadline,
                          struct error *error)
{
    struct search *search = &tuned->search;
    if (!search_try_automatic(search, deadline, error))
        return false;
    if (!search->automatic || !verdict_is_faster(search->automatic, tuned->verdict.advised))
        return true;
    struct verdict_bench bench = bench_for(search, deadline);
    struct tune_verdict verdict;
    if (!verdict_reach(&verdict, &bench, search->as_mounted,
                       (const struct measurement *[CHALLENGERS_MAX]){search->automatic}, error))
        return false;
    if (verdict.kind != VERDICT_CHANGE)
        return true;
    tuned->verdict = verdict;
    tuned->chosen_latency = (struct small_latency){0};
    return probe(tuned, mount, verdict.advised, deadline, &tuned->chosen_latency, error);
}

/* They come last, since a search that is short of time must not wait for a size to settle. */
static bool try_automatic_sizes(const struct report *report, struct tune_results *results,
                                nanos deadline, struct error *error)
{
    struct tuned_direction *reads = &results->directions[READING];
    struct tuned_direction *writes = &results->directions[WRITING];
    nanos half_way = writes->search.chosen ? (monotonic_now() + deadline) / 2 : deadline;
    return (!reads->search.chosen || try_automatic(reads, &report->mount, half_way, error)) &&
           (!writes->search.chosen || try_automatic(writes, &report->mount, deadline, error));
}

/* Writes go first, so that the file for the reads can be written with the best settings. */
static bool search_directions(const struct tune *tune, struct runner *runner, struct report *report,
                              struct tune_results *results, struct error *error)
{
    static const enum direction order[] = {WRITING, READING};
    size_t left = count_directions(&report->choice);
    nanos time = time_for(tune, results, left * DIRECTION_RUN_TIMES);
    nanos automatic = (nanos)left * AUTOMATIC_TIME;
    if (tune->time) {
        automatic = min_i64(max_i64(time - DEFAULT_TIME, time / 25), automatic);
        time -= automatic;
    }
    nanos share = time / (nanos)left;
    runner_expect(runner, time + automatic);
    for (size_t i = 0; i < ARRAY_LENGTH(order); i++) {
        struct tuned_direction *tuned = &results->directions[order[i]];
        if (!workload_choice_has(&report->choice,
                                 order[i] == READING ? WORKLOAD_READ : WORKLOAD_WRITE))
            continue;
        tuned->search =
            (struct search){runner, &report->settings, &report->cells, .direction = order[i]};
        nanos deadline =
            report->started + time - (nanos)--left * share / 100 * (100 - OVERRUN_PERCENT);
        if (!tune_direction(tuned, &report->mount, deadline, share / DIRECTION_RUN_TIMES, error))
            return false;
        if (order[i] == WRITING && tuned->search.chosen)
            settings_merge(runner_preparation(runner), &tuned->search.chosen->settings);
    }
    return try_automatic_sizes(report, results, report->started + time + automatic, error);
}

static bool compare(const struct tune *tune, struct runner *runner, struct report *report,
                    struct tune_results *results, struct error *error)
{
    const struct workload_choice *choice = &report->choice;
    const struct mount *mount = &report->mount;
    nanos time = time_for(tune, results, COMPARISON_RUN_TIMES);
    struct verdict_bench bench = {.runner = runner,
                                  .cells = &report->cells,
                                  .run_time = time / COMPARISON_RUN_TIMES,
                                  .only_reads = mount_only_reads(mount),
                                  .no_streams = !runner_can_stream(runner)};
    /* Only the user can tell how long is too long for a task. */
    if (tune->time || (workload_choice_is_streams(choice) && !choice->prepare)) {
        bench.deadline = report->started + time;
        runner_expect(runner, time);
    }
    results->comparison = (struct comparison){.mounted = &report->settings,
                                              .workload = choice->workloads[0],
                                              .command = choice->command,
                                              .ample_until = report->started + time / 3};
    return comparison_run(&results->comparison, &bench, error);
}

static bool measure(const struct tune *tune, struct report *report, struct tune_results *results,
                    struct error *error)
{
    report->choice = tune->choice;
    workload_choice_finish(&report->choice, mount_only_reads(&report->mount));
    struct runner *runner = runner_open(&report->mount, &report->choice, error);
    if (!runner)
        return false;
    results->idle = latency_probe_idle(&report->mount);
    bool ok = count_directions(&report->choice)
                  ? search_directions(tune, runner, report, results, error)
                  : compare(tune, runner, report, results, error);
    return runner_close(runner, error) && ok;
}

/* A change stands whatever else is open. Without one, any open question leaves the whole open. */
static void add_verdict(struct tune_results *results, const struct tune_verdict *verdict)
{
    if (verdict->advised)
        settings_merge(&results->advised, &verdict->advised->settings);
    if (verdict->kind == VERDICT_CHANGE && verdict->advised)
        settings_merge(&results->changed, &verdict->advised->settings);
    if (results->changed.count)
        results->verdict = VERDICT_CHANGE;
    else if (verdict->kind < results->verdict)
        results->verdict = verdict->kind;
}

static bool conclude(const struct tune *tune, const struct report *report,
                     struct tune_results *results, struct error *error)
{
    if (interrupted())
        return error_set(error, "interrupted; nothing was changed");
    results->verdict = VERDICT_NO_GAIN;
    bool any = results->comparison.count && results->comparison.verdict.mounted->run_count;
    if (any)
        add_verdict(results, &results->comparison.verdict);
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const struct tuned_direction *tuned = &results->directions[direction];
        any |= tuned->search.chosen != NULL;
        if (tuned->search.runner)
            add_verdict(results, &tuned->verdict);
    }
    if (!any)
        return error_set(error, "too little could be measured in time: raise --time");
    results->applied = tune->apply;
    return !tune->apply || !results->changed.count ||
           mount_set(&report->mount, &results->changed, error);
}

int command_tune(int argc, char **argv)
{
    struct error error;
    struct tune tune = {0};
    if (!parse_tune(argc, argv, &tune, &error))
        return usage_error("%s", error.text);
    struct report report;
    struct tune_results results = {0};
    bool ok = report_open(&report, "tune", tune.path, &tune.outputs, &error) &&
              measure(&tune, &report, &results, &error) &&
              conclude(&tune, &report, &results, &error);
    if (ok) {
        tune_view(&results, &report);
        ok = report_write(&report, &error);
    }
    report_close(&report);
    return exit_status(ok, &error);
}
