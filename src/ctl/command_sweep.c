#include "base/timer.h"
#include "ctl/command.h"
#include "ctl/measure/runner.h"
#include "ctl/sweep/view.h"
#include "ctl/util/interrupt.h"

#define TIME_PER_CELL (2 * SECOND)

enum {
    DEFAULT_REPEATS = 7,
    /* In runs: what a cell's pilots cost. */
    PILOT_ALLOWANCE = 2,
    /* The share of the time that is timed; the rest opens, truncates and prepares files. */
    TIMED_PERCENT = 85,
};

struct sweep {
    const char *path;
    struct grid grid;
    struct outputs outputs;
    nanos time;
    uint64_t repeats;
};

static bool take_option(struct sweep *sweep, int option, const char *value, struct error *error)
{
    switch (option) {
    case 's':
        return grid_add_sizes(&sweep->grid, value, error);
    case 'b':
        return grid_add_block_sizes(&sweep->grid, value, error);
    case 'S':
        return grid_add_axis(&sweep->grid, value, error);
    case 't':
        return parse_time_option(value, &sweep->time, error);
    case 'r':
        return (parse_count(value, &sweep->repeats) && sweep->repeats &&
                sweep->repeats <= RUNS_MAX) ||
               error_set(error, "bad --repeats '%.64s': use a count from 1 to %d", value, RUNS_MAX);
    case 'f':
        return (parse_size(value, &sweep->grid.file_size) && sweep->grid.file_size &&
                sweep->grid.file_size <= MIB * GIB) ||
               error_set(error, "bad --file-size '%.64s': use a size such as 512M", value);
    default:
        return outputs_take(&sweep->outputs, option, value) ||
               workload_choice_take(&sweep->grid.choice, option, value, error);
    }
}

static bool parse_sweep(int argc, char **argv, struct sweep *sweep, struct error *error)
{
    static const struct option options[] = {
        {"sizes", required_argument, NULL, 's'},
        {"bs", required_argument, NULL, 'b'},
        {"set", required_argument, NULL, 'S'},
        {"time", required_argument, NULL, 't'},
        {"repeats", required_argument, NULL, 'r'},
        {"file-size", required_argument, NULL, 'f'},
        WORKLOAD_OPTIONS,
        OUTPUT_OPTIONS,
        {0},
    };
    if (!workload_choice_take_command(&sweep->grid.choice, &argc, argv, error))
        return false;
    for (int option; (option = next_option(argc, argv, options)) != -1;)
        if (!take_option(sweep, option, optarg, error))
            return false;
    if (argc - optind != 1)
        return error_set(error, "sweep needs one path inside a mount; a command goes after --");
    sweep->path = argv[optind];
    return true;
}

static bool measure(const struct sweep *sweep, struct report *report, struct error *error)
{
    const struct measurement_list *cells = &report->cells;
    nanos time = sweep->time ? sweep->time : TIME_PER_CELL * (nanos)cells->count;
    /* Where the user sets the length of a run, only the user can tell how long is too long. */
    const struct workload_choice *choice = &sweep->grid.choice;
    bool bounded = sweep->time || (workload_choice_is_streams(choice) && !choice->prepare &&
                                   !sweep->grid.file_size);
    struct run_plan plan = {
        .repeats = (size_t)sweep->repeats,
        .run_time =
            time / 100 * TIMED_PERCENT / (nanos)(cells->count * (sweep->repeats + PILOT_ALLOWANCE)),
        .deadline = bounded ? report->started + time : 0,
        .is_all = true,
    };
    struct runner *runner = runner_open(&report->mount, choice, bounded ? time : 0, error);
    if (!runner)
        return false;
    bool measured = runner_measure(runner, cells->items, cells->count, &plan, error);
    return runner_close(runner, error) && measured;
}

static bool run_sweep(struct sweep *sweep, struct error *error)
{
    struct report report;
    bool ok = report_open(&report, "sweep", sweep->path, &sweep->outputs, error) &&
              grid_build(&sweep->grid, &report.settings, mount_only_reads(&report.mount),
                         &report.cells, error) &&
              measure(sweep, &report, error);
    if (ok && !measurements_best(report.cells.items, report.cells.count))
        ok = error_set(error, interrupted() ? "interrupted" : "no run ended in time: raise --time");
    if (ok) {
        report.choice = sweep->grid.choice;
        sweep_view(&sweep->grid, &report);
        ok = report_write(&report, error);
    }
    report_close(&report);
    return ok;
}

int command_sweep(int argc, char **argv)
{
    struct error error;
    struct sweep sweep = {.repeats = DEFAULT_REPEATS};
    int status = parse_sweep(argc, argv, &sweep, &error)
                     ? exit_status(run_sweep(&sweep, &error), &error)
                     : usage_error("%s", error.text);
    grid_free(&sweep.grid);
    return status;
}
