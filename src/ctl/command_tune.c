#include "base/timer.h"
#include "ctl/command.h"
#include "ctl/tune/view.h"
#include "ctl/util/interrupt.h"

#define DEFAULT_TIME (30 * SECOND)

enum {
    SCREENING_PERCENT = 60,
    /* In run times: what the two measurements under load get at the end of each direction. */
    PROBE_RUN_TIMES = 4,
};

struct tune {
    const char *path;
    bool apply;
    nanos time;
    struct outputs outputs;
};

static bool parse_tune(int argc, char **argv, struct tune *tune, struct error *error)
{
    static const struct option options[] = {
        {"apply", no_argument, NULL, 'a'},
        {"time", required_argument, NULL, 't'},
        OUTPUT_OPTIONS,
        {0},
    };
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        tune->apply |= option == 'a';
        outputs_take(&tune->outputs, option, optarg);
        if (option == 't' && !parse_time_option(optarg, &tune->time, error))
            return false;
    }
    tune->path = argv[optind];
    return argc - optind == 1 || error_set(error, "tune needs one path inside a mount");
}

static bool tune_direction(struct tuned_direction *tuned, const struct mount *mount, nanos deadline,
                           struct error *error)
{
    struct search *search = &tuned->search;
    nanos now = monotonic_now();
    search->run_time = max_i64((deadline - now) / (SEARCH_RUN_TIMES + PROBE_RUN_TIMES), 1);
    search->screening_deadline = now + (deadline - now) / 100 * SCREENING_PERCENT;
    search->deadline = deadline - PROBE_RUN_TIMES * search->run_time;
    if (!search_run(search, error))
        return false;
    struct run_plan plan = {.repeats = 1, .run_time = search->run_time, .deadline = deadline};
    return !search->chosen || (latency_probe_under_load(search->runner, mount, search->chosen,
                                                        &plan, &tuned->chosen_latency, error) &&
                               (!search->as_mounted->run_count ||
                                latency_probe_under_load(search->runner, mount, search->as_mounted,
                                                         &plan, &tuned->mounted_latency, error)));
}

/* Writes go first, so that the file for the reads can be written with the best settings. */
static bool measure(const struct tune *tune, struct report *report, struct tune_results *results,
                    struct error *error)
{
    const struct mount *mount = &report->mount;
    struct runner *runner = runner_open(mount, &report->choice, tune->time, error);
    if (!runner)
        return false;
    for (enum direction direction = READING; direction <= WRITING; direction++)
        results->directions[direction].search =
            (struct search){runner, &report->settings, &report->cells, .direction = direction};
    results->idle = latency_probe_idle(mount);
    struct tuned_direction *writes = &results->directions[WRITING];
    bool ok = mount_only_reads(mount) ||
              tune_direction(writes, mount, report->started + tune->time / 2, error);
    if (writes->search.chosen)
        settings_merge(runner_preparation(runner), &writes->search.chosen->settings);
    ok = ok &&
         tune_direction(&results->directions[READING], mount, report->started + tune->time, error);
    return runner_close(runner, error) && ok;
}

static bool conclude(const struct tune *tune, const struct mount *mount,
                     struct tune_results *results, struct error *error)
{
    if (interrupted())
        return error_set(error, "interrupted; nothing was changed");
    bool any = false;
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const struct measurement *chosen = results->directions[direction].search.chosen;
        any |= chosen != NULL;
        if (chosen)
            settings_merge(&results->advised, &chosen->settings);
    }
    if (!any)
        return error_set(error, "too little could be measured in time: raise --time");
    results->applied = tune->apply;
    return !tune->apply || mount_set(mount, &results->advised, error);
}

int command_tune(int argc, char **argv)
{
    struct error error;
    struct tune tune = {.time = DEFAULT_TIME};
    if (!parse_tune(argc, argv, &tune, &error))
        return usage_error("%s", error.text);
    struct report report;
    struct tune_results results = {0};
    bool ok = report_open(&report, "tune", tune.path, &tune.outputs, &error) &&
              measure(&tune, &report, &results, &error) &&
              conclude(&tune, &report.mount, &results, &error);
    if (ok) {
        tune_view(&results, &report);
        ok = report_write(&report, &error);
    }
    report_close(&report);
    return exit_status(ok, &error);
}
