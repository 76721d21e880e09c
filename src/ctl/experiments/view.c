/* What a reproduction says: our figures beside the posted ones. */
#include <inttypes.h>
#include <stdlib.h>

#include "ctl/experiments/experiment.h"
#include "ctl/report/json.h"
#include "ctl/util/format.h"

#define DAGGER "\u2020"
/* The part of a run's time that the model may fall behind without a warning. */
#define OVERRUN_SHARE 0.02

static const char *const unit_names[] = {
    [UNIT_KIB_PER_SECOND] = "K/s", [UNIT_SECONDS] = "s", [UNIT_BLOCKS_PER_SECOND] = "/s"};

static double measured(const struct reproduction *run, const struct figure_result *result,
                       struct seeds seeds)
{
    return figure_from_rate(run->experiment, result->figure, seeds_rate(run, seeds));
}

static void add_identity(struct table *table, const struct figure *figure)
{
    table_add(table, "%s", figure_name(figure));
    table_add(table, "%" PRIu64, figure->size);
    table_add(table, "%s", format_size(figure->block_size).text);
}

static void add_value(struct table *table, const struct reproduction *run,
                      const struct figure *figure, double value)
{
    int decimals = value < 10 ? 2 : value < 100 ? 1 : 0;
    TABLE_ADD_IF(value > 0, table, "%.*f %s", decimals, value,
                 unit_names[figure_unit(run->experiment, figure)]);
}

static void add_error(struct table *table, double posted, double ours)
{
    TABLE_ADD_IF(posted > 0 && ours > 0, table, "%+.1f%%", 100 * (ours / posted - 1));
}

/* The mean, since the era's clustering is what makes RPCs differ from the set size. */
static void add_wire_size(struct table *table, const struct measurement *cell)
{
    const char *proc = direction_name(workload_uses(cell->workload, WRITING) ? WRITING : READING);
    uint64_t calls = snapshot_get(&cell->traffic, "rpc.%s.calls", proc);
    TABLE_ADD_IF(calls, table, "%" PRIu64,
                 snapshot_get(&cell->traffic, "rpc.%s.bytes", proc) / calls);
}

static void describe_figures(struct reproduction *run)
{
    struct table *table =
        document_table(&run->report.document, "With the client of the time", "lrrrrrrl");
    table_add_each(table, (const char *[]){"", "size", "bs", "mean RPC", "posted", "ours", "error",
                                           "figure is", NULL});
    for (size_t i = 0; i < run->result_count; i++) {
        const struct figure_result *result = &run->results[i];
        const struct figure *figure = result->figure;
        double ours = measured(run, result, result->era);
        add_identity(table, figure);
        add_wire_size(table, run->report.cells.items[result->era.first]);
        add_value(table, run, figure, figure->posted);
        add_value(table, run, figure, ours);
        add_error(table, figure->posted, ours);
        table_add(table, "%s%s", basis_name(figure->basis),
                  figure->basis == BASIS_DOUBTFUL ? " " DAGGER : "");
    }
}

static void describe_seeds(struct reproduction *run, const struct figure_result *result)
{
    double values[result->era.count];
    for (size_t i = 0; i < result->era.count; i++)
        values[i] = measured(run, result, (struct seeds){result->era.first + i, 1});
    estimate_median(values, result->era.count);
    document_add(&run->report.document, BLOCK_PARAGRAPH,
                 "%s: the mean of seeds 1 to %zu, which gave from %.2f to %.2f %s.",
                 figure_name(result->figure), result->era.count, values[0],
                 values[result->era.count - 1],
                 unit_names[figure_unit(run->experiment, result->figure)]);
}

static bool is_first_with_note(const struct reproduction *run, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (run->results[i].figure->note == run->results[index].figure->note)
            return false;
    return run->results[index].figure->note != NULL;
}

static void describe_notes(struct reproduction *run)
{
    for (size_t i = 0; i < run->result_count; i++) {
        const struct figure_result *result = &run->results[i];
        const struct figure *figure = result->figure;
        if (result->era.count > 1 && seeds_rate(run, result->era) > 0)
            describe_seeds(run, result);
        if (is_first_with_note(run, i))
            document_add(&run->report.document, BLOCK_PARAGRAPH, "%s%s at %" PRIu64 ": %s",
                         figure->basis == BASIS_DOUBTFUL ? DAGGER " " : "", figure_name(figure),
                         figure->size, figure->note);
    }
}

/* Null unless it was measured. */
static const struct figure_result *find_result(const struct reproduction *run,
                                               enum workload workload, uint64_t size)
{
    for (size_t i = 0; i < run->result_count; i++) {
        const struct figure_result *result = &run->results[i];
        if (result->figure->workload == workload && result->figure->size == size &&
            seeds_rate(run, result->era) > 0)
            return result;
    }
    return NULL;
}

static json_t *number_or_null(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static void describe_ratios(struct reproduction *run, json_t *list)
{
    struct table *table = NULL;
    for (const struct ratio *ratio = run->experiment->ratios; ratio->name; ratio++) {
        const struct figure_result *over = find_result(run, ratio->workload, ratio->size);
        const struct figure_result *under = find_result(run, ratio->workload, ratio->base_size);
        if (!over || !under)
            continue;
        if (!table) {
            table = document_table(&run->report.document, "What the size changes", "lrrr");
            table_add_each(table, (const char *[]){"", "posted", "ours", "error", NULL});
        }
        double posted = over->figure->posted / under->figure->posted;
        double ours = measured(run, over, over->era) / measured(run, under, under->era);
        table_add(table, "%s", ratio->name);
        TABLE_ADD_IF(posted > 0, table, "%.2fx", posted);
        table_add(table, "%.2fx", ours);
        add_error(table, posted, ours);
        json_array_append_new(list, json_pack("{ss so sf}", "name", ratio->name, "posted",
                                              number_or_null(posted), "measured", ours));
    }
}

static void describe_default_client(struct reproduction *run)
{
    struct table *table = NULL;
    for (size_t i = 0; i < run->result_count; i++) {
        const struct figure_result *result = &run->results[i];
        double era = seeds_rate(run, result->era);
        double modern = seeds_rate(run, result->modern);
        if (era <= 0 || modern <= 0)
            continue;
        if (!table) {
            table = document_table(&run->report.document,
                                   "The same link, disk and size with our default client, which "
                                   "clusters, reads ahead and commits later",
                                   "lrrrrr");
            table_add_each(table, (const char *[]){"", "size", "bs", "client of the time",
                                                   "default client", "speed", NULL});
        }
        add_identity(table, result->figure);
        add_value(table, run, result->figure, measured(run, result, result->era));
        add_value(table, run, result->figure, measured(run, result, result->modern));
        table_add(table, "%.1fx", modern / era);
    }
}

static void describe_extent(struct reproduction *run)
{
    const struct experiment *experiment = run->experiment;
    struct document *document = &run->report.document;
    if (run->extent == EXTENT_FULL || experiment->figures->short_bytes == experiment->full_bytes)
        document_add(document, BLOCK_PARAGRAPH, "%s: %s The files here have %s.", experiment->name,
                     experiment->setting, experiment->full_size);
    else
        document_add(document, BLOCK_PARAGRAPH,
                     "%s: %s The files here are short%s; --full uses %s.", experiment->name,
                     experiment->setting,
                     experiment->unit == UNIT_SECONDS ? ", and times are scaled up" : "",
                     experiment->full_size);
    document_add(document, BLOCK_PARAGRAPH, "The figures were posted by %s.", experiment->source);
    if (run->changes.count) {
        char *changes = settings_join(&run->changes, " ");
        document_add(document, BLOCK_WARNING,
                     "With %s this is no longer the posted experiment, and the error shows what "
                     "the change does.",
                     changes);
        free(changes);
    }
    if (run->repeats > 1)
        document_add(document, BLOCK_PARAGRAPH, "Each of ours is the median of up to %zu runs.",
                     run->repeats);
    if (run->left_out_v3)
        document_add(document, BLOCK_WARNING,
                     "The mount has vers=2, so only the NFSv2 half was run.");
}

static void warn_of_spoilt_runs(struct reproduction *run)
{
    size_t overrun = 0;
    size_t disturbed = 0;
    for (size_t i = 0; i < run->report.cells.count; i++) {
        const struct measurement *cell = run->report.cells.items[i];
        double behind = (double)snapshot_get(&cell->traffic, "model.overrun_us") / 1e6;
        overrun += behind > OVERRUN_SHARE * to_seconds(measurement_total(cell).elapsed);
        disturbed += cell->disturbed_runs;
    }
    if (overrun)
        document_add(&run->report.document, BLOCK_WARNING,
                     "In %zu of the runs the real server or this machine fell behind the model, so "
                     "they may be too slow.",
                     overrun);
    if (disturbed)
        document_add(&run->report.document, BLOCK_WARNING,
                     "Other I/O on the mount disturbed %zu of the runs.", disturbed);
}

static json_t *figure_json(const struct reproduction *run, const struct figure_result *result)
{
    const struct figure *figure = result->figure;
    return json_pack("{ss ss sI sI ss so so so ss ss?}", "name", figure_name(figure), "profile",
                     figure_profile(run->experiment, figure), "size", (json_int_t)figure->size,
                     "block_size", (json_int_t)figure->block_size, "unit",
                     unit_names[figure_unit(run->experiment, figure)], "posted",
                     number_or_null(figure->posted), "measured",
                     number_or_null(measured(run, result, result->era)), "default_client",
                     number_or_null(measured(run, result, result->modern)), "basis",
                     basis_name(figure->basis), "note", figure->note);
}

void reproduction_describe(struct reproduction *run)
{
    json_t *figures = json_array();
    json_t *ratios = json_array();
    for (size_t i = 0; i < run->result_count; i++)
        json_array_append_new(figures, figure_json(run, &run->results[i]));

    describe_extent(run);
    warn_of_spoilt_runs(run);
    reproduction_draw(run);
    describe_figures(run);
    describe_notes(run);
    describe_ratios(run, ratios);
    document_add(&run->report.document, BLOCK_PARAGRAPH, "Why, as we infer it from the figures: %s",
                 run->experiment->mechanism);
    describe_default_client(run);

    json_t *findings = run->report.findings;
    json_object_set_new(findings, "experiment", json_string(run->experiment->name));
    json_object_set_new(findings, "source", json_string(run->experiment->source));
    json_object_set_new(findings, "settings", settings_to_json(&run->changes));
    json_object_set_new(findings, "figures", figures);
    json_object_set_new(findings, "ratios", ratios);
}
