#include "base/timer.h"
#include "ctl/command.h"
#include "ctl/measure/runner.h"
#include "ctl/measure/steady.h"
#include "ctl/sweep/view.h"
#include "ctl/util/interrupt.h"

#define TIME_PER_CELL (2 * SECOND)
/* The default time grows with the round trip up to here. */
#define ROUND_TRIP_MAX (200 * MILLISECOND)

enum {
    DEFAULT_REPEATS = 7,
    FEWEST_REPEATS = 3,
    /* In runs: what a cell's pilots cost, and the file that all of them read. */
    PILOT_ALLOWANCE = 2,
    PREPARATION_ALLOWANCE = 5,
    /* The share of the time that is timed; the rest opens, truncates and prepares files. */
    TIMED_PERCENT = 85,
};

struct sweep {
    const char *path;
    struct grid grid;
    struct outputs outputs;
    nanos time;
    size_t repeats;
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
        return parse_repeats_option(value, &sweep->repeats, error);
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

/*
 * On a long link a run needs more than its share of the time to get past its ramp. It takes that
 * from the repeats, and then the default time grows.
 */
static struct run_plan plan_runs(const struct sweep *sweep, size_t cells, nanos learning,
                                 nanos round_trip, nanos *time)
{
    nanos repeats = sweep->repeats ? (nanos)sweep->repeats : DEFAULT_REPEATS;
    nanos fewest = sweep->repeats ? repeats : FEWEST_REPEATS;
    nanos steady = STEADY_ROUND_TRIPS * min_i64(round_trip, ROUND_TRIP_MAX);
    /* With the round trips that open its file, and those of the pilots, it costs half as much
     * again. */
    nanos needed =
        steady * 3 / 2 * ((nanos)cells * (fewest + PILOT_ALLOWANCE) + PREPARATION_ALLOWANCE);
    *time = sweep->time ? sweep->time : max_i64(TIME_PER_CELL * (nanos)cells, needed) + learning;
    nanos for_cell = max_i64(*time - learning, *time / 3) / 100 * TIMED_PERCENT / (nanos)cells;
    nanos runs = min_i64(repeats, FEWEST_REPEATS) + PILOT_ALLOWANCE;
    nanos least = min_i64(steady, for_cell / runs);
    /* An automatic depth can swing for as long again, so longer runs are worth more than many. */
    nanos better = min_i64(2 * steady, for_cell / (fewest + PILOT_ALLOWANCE + 1));
    return (struct run_plan){
        .repeats = (size_t)repeats,
        .run_time = max_i64(for_cell / (repeats + PILOT_ALLOWANCE), max_i64(least, better)),
        .is_all = true,
    };
}

static bool measure(const struct sweep *sweep, struct report *report, struct error *error)
{
    const struct measurement_list *cells = &report->cells;
    const struct workload_choice *choice = &sweep->grid.choice;
    struct runner *runner = runner_open(&report->mount, choice, error);
    if (!runner)
        return false;
    nanos round_trip = 0;
    bool ok = sweep->grid.file_size ||
              runner_round_trip(runner, cells->items, cells->count, &round_trip, error);
    nanos time;
    const struct words *sizes = &sweep->grid.sizes;
    nanos learning =
        text_is(sizes->items[sizes->count - 1], "auto") ? LEARNING_MAX * (nanos)choice->count : 0;
    struct run_plan plan = plan_runs(sweep, cells->count, learning, round_trip, &time);
    /* Where the user sets the length of a run, only the user can tell how long is too long. */
    if (sweep->time ||
        (workload_choice_is_streams(choice) && !choice->prepare && !sweep->grid.file_size)) {
        plan.deadline = report->started + time;
        runner_expect(runner, time);
    }
    ok = ok && runner_measure(runner, cells->items, cells->count, &plan, error);
    return runner_close(runner, error) && ok;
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
    struct sweep sweep = {0};
    int status = parse_sweep(argc, argv, &sweep, &error)
                     ? exit_status(run_sweep(&sweep, &error), &error)
                     : usage_error("%s", error.text);
    grid_free(&sweep.grid);
    return status;
}
