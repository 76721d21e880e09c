#include "ctl/tune/comparison.h"

#include <math.h>

#include "base/timer.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"
#include "settings/table.h"

/* Medians that are this close are alike, whatever the noise. */
#define ALIKE 1.1
/* Readahead alone moves the number of RPCs by this share. */
#define SAME_CALLS 0.02

enum { FEWEST_REPEATS = 3, MOST_REPEATS = 7, REMATCH_REPEATS = 5 };

static struct measurement *add_cell(const struct comparison *comparison,
                                    const struct verdict_bench *bench, const char *label,
                                    const struct setting_list *settings)
{
    struct measurement *cell = measurements_add(bench->cells, comparison->workload);
    cell->command = comparison->command;
    cell->label = label;
    cell->settings = *settings;
    return cell;
}

/* As near to `size` as the server allows; with 0, as mounted. */
static struct setting_list sized(const struct comparison *comparison, uint64_t size)
{
    struct setting_list settings = {0};
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const char *name = direction_size_name(direction);
        uint64_t value = size ? size : settings_size(comparison->mounted, name);
        if (value != AUTO)
            value = min_u64(value, settings_size_max(comparison->mounted, name));
        if (workload_uses(comparison->workload, direction))
            settings_put(&settings, name, format_size_setting(value).text);
    }
    return settings;
}

static void enter(struct comparison *comparison, const struct verdict_bench *bench,
                  const char *label, const struct setting_list *settings)
{
    for (size_t i = 0; i < comparison->count; i++)
        if (settings_equal(&comparison->cells[i]->settings, settings))
            return;
    comparison->cells[comparison->count++] = add_cell(comparison, bench, label, settings);
}

static void enter_all(struct comparison *comparison, const struct verdict_bench *bench)
{
    static const uint64_t sizes[] = {0, 4 * KIB, 16 * KIB, 128 * KIB, TRANSFER_MAX};
    /* Not `stable`: that is a choice about safety. */
    static const char *const policies[] = {"rdepth", "wdepth", "readahead", "rcluster", "wcluster"};
    struct setting_list settings;
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        settings = sized(comparison, sizes[i]);
        enter(comparison, bench, sizes[i] ? "size" : "as mounted", &settings);
    }
    comparison->sizes = comparison->count;
    for (size_t i = 0; i < ARRAY_LENGTH(policies); i++) {
        const char *initial = tunable_find(policies[i])->initial;
        if (!settings_is(comparison->mounted, policies[i], initial))
            settings_put(&settings, policies[i], initial);
    }
    enter(comparison, bench, "defaults", &settings);
    struct setting_list automatic = sized(comparison, AUTO);
    settings_merge(&settings, &automatic);
    enter(comparison, bench, "automatic", &settings);
}

static double transfers(const struct measurement *cell)
{
    return measurement_calls(cell, PROC_READ) + measurement_calls(cell, PROC_WRITE);
}

/* If a task makes as many READs and WRITEs at two sizes, any difference in time is noise. */
static bool same_transfers(const struct measurement *a, const struct measurement *b)
{
    return !workload_is_stream(a->workload) &&
           fabs(transfers(a) - transfers(b)) <= SAME_CALLS * transfers(a);
}

static bool differs_in_policy(const struct comparison *comparison, const struct measurement *cell)
{
    return cell->settings.count > comparison->cells[0]->settings.count;
}

/* A workload that makes no WRITE gains nothing from the settings for writing; likewise for READ. */
static struct setting_list relevant_settings(const struct measurement *cell,
                                             const struct measurement *mounted)
{
    struct setting_list settings = mounted->settings;
    for (size_t i = 0; i < cell->settings.count; i++) {
        const struct setting *item = &cell->settings.items[i];
        enum proc proc = proc_of(direction_of_setting(item->name));
        if (measurement_calls(cell, proc) + measurement_calls(mounted, proc) > 0)
            settings_put(&settings, item->name, item->value);
    }
    return settings;
}

static struct measurement *find_challenger(const struct comparison *comparison)
{
    struct measurement *hopeful[COMPARED_MAX];
    size_t count = 0;
    for (size_t i = 1; i < comparison->count; i++) {
        struct measurement *cell = comparison->cells[i];
        struct setting_list relevant = relevant_settings(cell, comparison->cells[0]);
        if (verdict_looks_faster(cell, comparison->cells[0]) &&
            !settings_equal(&relevant, &comparison->cells[0]->settings) &&
            (differs_in_policy(comparison, cell) || !same_transfers(cell, comparison->cells[0])))
            hopeful[count++] = cell;
    }
    /* Where they are as fast, fixed sizes are advised: they suit the kernel's client too. */
    struct measurement *best = measurements_best(hopeful, count);
    if (count < 2 || !measurement_is_auto(best))
        return best;
    struct measurement *fixed = measurements_best(hopeful, count - 1);
    return verdict_is_faster(best, fixed) ? best : fixed;
}

bool comparison_run(struct comparison *comparison, const struct verdict_bench *bench,
                    struct error *error)
{
    enter_all(comparison, bench);
    struct run_plan plan = {.repeats = FEWEST_REPEATS,
                            .run_time = bench->run_time,
                            .deadline = bench->deadline,
                            .is_all = true};
    do {
        if (!runner_measure(bench->runner, comparison->cells, comparison->count, &plan, error))
            return false;
    } while (++plan.repeats <= MOST_REPEATS && monotonic_now() < comparison->ample_until &&
             !interrupted());

    struct measurement *pair[] = {comparison->cells[0], find_challenger(comparison)};
    if (pair[1]) { /* In new cells: the best of several owes some of its figure to luck. */
        struct setting_list relevant = relevant_settings(pair[1], pair[0]);
        struct measurement *again[] = {
            add_cell(comparison, bench, "final, as mounted", &pair[0]->settings),
            add_cell(comparison, bench, "final", &relevant)};
        plan.repeats = REMATCH_REPEATS;
        if (!runner_measure(bench->runner, again, 2, &plan, error))
            return false;
        for (size_t i = 0; i < 2 && again[0]->run_count && again[1]->run_count; i++)
            pair[i] = again[i];
    }
    if (!verdict_reach(&comparison->verdict, bench, pair[0],
                       (const struct measurement *[CHALLENGERS_MAX]){pair[1]}, error))
        return false;
    for (size_t i = 0; i < comparison->count && comparison->verdict.kind == VERDICT_NO_GAIN; i++)
        if (!comparison->cells[i]->run_count)
            comparison->verdict.kind = VERDICT_UNDECIDED;
    return true;
}

bool comparison_size_is_slow(const struct comparison *comparison, const struct measurement *cell)
{
    for (size_t i = 0; i < comparison->sizes; i++)
        if (verdict_is_faster(comparison->cells[i], cell) &&
            !same_transfers(comparison->cells[i], cell))
            return true;
    return false;
}

enum size_effect comparison_size_effect(const struct comparison *comparison)
{
    enum size_effect effect = comparison->sizes > 1 ? SIZE_EFFECT_NONE : SIZE_EFFECT_UNKNOWN;
    for (size_t i = 0; i < comparison->sizes; i++) {
        const struct measurement *cell = comparison->cells[i];
        if (!cell->run_count || measurement_is_ramp(cell))
            return SIZE_EFFECT_UNKNOWN;
    }
    for (size_t i = 0; i < comparison->sizes; i++) {
        const struct measurement *cell = comparison->cells[i];
        if (comparison_size_is_slow(comparison, cell))
            return SIZE_EFFECT_SOME;
        for (size_t j = 0; j < comparison->sizes; j++)
            if (!same_transfers(comparison->cells[j], cell) &&
                measurement_rate(comparison->cells[j]).median >
                    ALIKE * measurement_rate(cell).median)
                effect = SIZE_EFFECT_UNKNOWN;
    }
    return effect;
}
