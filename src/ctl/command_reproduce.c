/* nfschunkctl reproduce: runs a classic experiment through a mount, under its profile. */
#include "ctl/experiments/experiment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/command.h"
#include "ctl/measure/runner.h"
#include "ctl/util/alloc.h"

/* One seed's time varies by 30%. Ten are what two minutes allow, with three for comparison. */
enum { SEEDS_COMPARED = 3, SEEDS_SHORT = 10, SEEDS_FULL = 40 };
/* The default client is so much faster that a few kilobytes would time only its COMMIT. */
#define MODERN_BYTES_MIN (400 * KIB)

/* Puts the initial values of the model's tunables, or of the client's policies. */
static void put_defaults(struct setting_list *settings, bool of_model)
{
    for (const struct tunable *row = tunable_table; row < tunable_table + tunable_count; row++)
        if (row->of_model == of_model && row->initial && strcmp(row->name, "profile") != 0)
            settings_put(settings, row->name, row->initial);
}

static uint64_t file_size(const struct reproduction *run, const struct figure *figure, bool modern)
{
    if (run->extent == EXTENT_FULL)
        return figure_full_bytes(run->experiment, figure);
    return max_u64(figure->short_bytes, modern ? MODERN_BYTES_MIN : 0);
}

static struct measurement *add_cell(struct reproduction *run, const struct figure_result *result,
                                    bool modern)
{
    const struct figure *figure = result->figure;
    struct measurement *cell = measurements_add(&run->report.cells, figure->workload);
    cell->block_size = figure->block_size;
    cell->file_size = file_size(run, figure, modern);
    cell->think_time = figure->think_time;
    settings_put(&cell->settings, "profile", figure_profile(run->experiment, figure));
    settings_put_number(&cell->settings, "rsize", figure->size);
    settings_put_number(&cell->settings, "wsize", figure->size);
    if (modern) {
        put_defaults(&cell->settings, false);
        cell->label = result->modern_label;
    } else {
        cell->label = result->label;
        cell->reference_rate = figure_posted_rate(run->experiment, figure);
        cell->reference_note = basis_name(figure->basis);
    }
    return cell;
}

static struct seeds add_seeds(struct reproduction *run, const struct figure_result *result,
                              bool modern)
{
    struct seeds seeds = {.first = run->report.cells.count, .count = 1};
    if (result->figure->flags & RANDOM)
        seeds.count = run->extent == EXTENT_FULL ? SEEDS_FULL
                      : modern                   ? SEEDS_COMPARED
                                                 : SEEDS_SHORT;
    for (size_t seed = 1; seed <= seeds.count; seed++) {
        struct measurement *cell = add_cell(run, result, modern);
        settings_put_number(&cell->settings, "link_seed", seed);
        settings_merge(&cell->settings, &run->changes);
    }
    return seeds;
}

static void add_result(struct reproduction *run, const struct figure *figure)
{
    struct figure_result *result = APPEND(run->results, run->result_count);
    result->figure = figure;
    result->label = text_printf("%s size=%" PRIu64 " bs=%" PRIu64, figure_name(figure),
                                figure->size, figure->block_size);
    result->modern_label = text_printf("%s, default client", result->label);
    result->era = add_seeds(run, result, false);
    if (figure->flags & COMPARED)
        result->modern = add_seeds(run, result, true);
}

static bool is_chosen(const struct reproduction *run, const struct figure *figure)
{
    if (run->only_profile &&
        strcmp(run->only_profile, figure_profile(run->experiment, figure)) != 0)
        return false;
    return run->extent != EXTENT_BRIEF || (figure->flags & IN_BRIEF);
}

static bool plan_cells(struct reproduction *run, struct error *error)
{
    bool on_v2 = settings_is(&run->report.settings, "vers", "2");
    for (const struct figure *figure = run->experiment->figures; figure->size; figure++) {
        if (!is_chosen(run, figure))
            continue;
        if (on_v2 && (figure->flags & NEEDS_V3))
            run->left_out_v3 = true;
        else
            add_result(run, figure);
    }
    return run->result_count ||
           error_set(error,
                     "this experiment ran on NFSv3, and the mount has vers=2: mount with vers=3");
}

static bool measure(struct reproduction *run, struct error *error)
{
    struct runner *runner = runner_open(&run->report.mount, &run->report.choice, error);
    if (!runner)
        return false;
    settings_put(runner_preparation(runner), "profile", "none");
    put_defaults(runner_preparation(runner), true);
    const struct measurement_list *cells = &run->report.cells;
    bool measured = runner_measure(runner, cells->items, cells->count,
                                   &(struct run_plan){.repeats = run->repeats}, error);
    return runner_close(runner, error) && measured;
}

/* By the experiment's name, or by that of one of its profiles. */
static bool choose_experiment(struct reproduction *run, const char *name)
{
    for (run->experiment = experiments; run->experiment->name; run->experiment++) {
        if (strcmp(run->experiment->name, name) == 0)
            return true;
        for (const struct figure *figure = run->experiment->figures; figure->size; figure++) {
            if (figure->profile && strcmp(figure->profile, name) == 0) {
                run->only_profile = name;
                return true;
            }
        }
    }
    return false;
}

static int refuse_name(const char *name)
{
    struct error names = {""};
    for (const struct experiment *experiment = experiments; experiment->name; experiment++) {
        const char *separator = experiment == experiments ? "" : experiment[1].name ? ", " : " or ";
        error_set(&names, "%s%s%s", names.text, separator, experiment->name);
    }
    return usage_error("there is no experiment '%s': use %s", name, names.text);
}

static bool take_change(struct reproduction *run, const char *assignment, struct error *error)
{
    if (!settings_put_assignment(&run->changes, assignment, error))
        return false;
    const char *name = run->changes.items[run->changes.count - 1].name;
    if (strcmp(name, "rsize") == 0 || strcmp(name, "wsize") == 0)
        return error_set(error, "each figure has its own %s: use sweep to try others", name);
    return tunable_find(name) ||
           error_set(error, "'%s' is not a setting that can change live", name);
}

static bool take_option(struct reproduction *run, int option, const char *value,
                        struct error *error)
{
    if (option == 'S')
        return take_change(run, value, error);
    if (option == 'r')
        return parse_repeats_option(value, &run->repeats, error);
    enum run_extent extent = option == 'b' ? EXTENT_BRIEF : EXTENT_FULL;
    if (run->extent != EXTENT_SHORT && run->extent != extent)
        return error_set(error, "--brief and --full exclude each other");
    run->extent = extent;
    return true;
}

int command_reproduce(int argc, char **argv)
{
    static const struct option options[] = {
        {"brief", no_argument, NULL, 'b'},
        {"full", no_argument, NULL, 'f'},
        {"set", required_argument, NULL, 'S'},
        {"repeats", required_argument, NULL, 'r'},
        OUTPUT_OPTIONS,
        {0},
    };
    /* The model is deterministic, so only a busy machine makes one run differ from the next. */
    struct reproduction run = {.extent = EXTENT_SHORT, .repeats = 1};
    struct outputs outputs = {0};
    struct error error;
    for (int option; (option = next_option(argc, argv, options)) != -1;)
        if (!outputs_take(&outputs, option, optarg) && !take_option(&run, option, optarg, &error))
            return usage_error("%s", error.text);
    if (argc - optind != 2)
        return usage_error("name an experiment and a mount");
    if (!choose_experiment(&run, argv[optind]))
        return refuse_name(argv[optind]);

    bool ok = report_open(&run.report, "reproduce", argv[optind + 1], &outputs, &error) &&
              plan_cells(&run, &error) && measure(&run, &error);
    if (ok) {
        reproduction_describe(&run);
        ok = report_write(&run.report, &error);
    }
    report_close(&run.report);
    for (size_t i = 0; i < run.result_count; i++) {
        free(run.results[i].label);
        free(run.results[i].modern_label);
    }
    free(run.results);
    return exit_status(ok, &error);
}
