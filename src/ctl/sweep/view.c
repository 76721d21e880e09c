#include "ctl/sweep/view.h"

#include <stdlib.h>
#include <string.h>

#include "ctl/measure/workload.h"
#include "ctl/report/common_views.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"

/* A tie below this share of the best says more of the noise than of the settings. */
#define WIDE_TIE 0.7

enum { MOST_MAP_COLUMNS = 6, MOST_CURVES = 8, FEWEST_FIT_SIZES = 3 };

/* A section's cells. A row is those that differ only in size. */
struct section_results {
    const struct section *section;
    struct measurement *const *cells;
    size_t count;
    size_t rows;
    const struct measurement *best;
    bool undecided; /* Then `best` is only the scale of the shading. */
};

static struct measurement *const *row_of(const struct section_results *results, size_t row)
{
    return results->cells + row * results->section->sizes;
}

static char *describe(const struct measurement *cell)
{
    return text_printf("%s%s%s", measurement_size_text(cell).text, cell->label ? " with " : "",
                       cell->label ? cell->label : "");
}

static void add_heading(struct document *document, const struct section_results *results)
{
    const struct measurement *cell = results->cells[0];
    char *title = view_workload(cell);
    if (workload_is_stream(cell->workload) && results->section->block_sizes == 1)
        text_append(&title, ", ", "in blocks of %s", format_size(cell->block_size).text);
    document_add(document, BLOCK_HEADING, "%s", title);
    free(title);
}

/* Adds the verdict to the document, and returns it for the JSON. */
static json_t *add_verdict(struct document *document, const struct section_results *results)
{
    const struct measurement *best = results->best;
    const struct measurement *smallest = best;
    struct estimate best_rate = measurement_rate(best);
    json_t *ties = json_array();
    size_t best_index = 0;
    for (size_t i = 0; i < results->count; i++) {
        const struct measurement *cell = results->cells[i];
        size_t index = results->section->first + i;
        if (cell == best)
            best_index = index;
        if (cell == best || !measurement_ties(cell, best))
            continue;
        json_array_append_new(ties, json_integer((json_int_t)index));
        if (measurement_rpc_size(cell) < measurement_rpc_size(smallest))
            smallest = cell;
    }
    size_t tied = json_array_size(ties);
    bool all_alike = tied && tied + 1 == results->count;
    char *name = describe(best);
    char *text =
        text_printf("%s: %s at %s.",
                    all_alike ? "No measurable difference between any of these. Highest" : "Best",
                    measurement_figure(best).text, name);
    if (results->count > 1 && !estimate_is_firm(&best_rate))
        text_append(&text, " ", "There were too few runs to tell that from chance.");
    else if (tied && !all_alike)
        text_append(&text, " ", "No measurable difference from %zu more, marked \"tie\".", tied);
    if (smallest != best && !all_alike)
        text_append(&text, " ", "The smallest size among them is %s.",
                    measurement_size_text(smallest).text);
    document_add(document, BLOCK_PARAGRAPH, "%s", text);
    free(text);
    free(name);
    return json_pack("{sI so sb}", "best_cell", (json_int_t)best_index, "tied_cells", ties,
                     "no_measurable_difference", all_alike);
}

static void warn_of_noise(struct document *document, const struct section_results *results)
{
    for (size_t i = 0; i < results->count; i++) {
        const struct measurement *cell = results->cells[i];
        if (measurement_ties(cell, results->best) &&
            measurement_rate(cell).median < WIDE_TIE * measurement_rate(results->best).median) {
            document_add(document, BLOCK_WARNING,
                         "The runs vary so widely that even large differences are ties. More "
                         "--repeats narrow the intervals.");
            return;
        }
    }
}

/* A cell whose rate is not yet that of a long stream may be the best in truth. */
static bool is_unsettled(const struct section_results *results)
{
    for (size_t i = 0; i < results->count; i++)
        if (measurement_is_ramp(results->cells[i]) || measurement_has_few_losses(results->cells[i]))
            return true;
    return false;
}

static json_t *add_no_verdict(struct document *document, bool too_short)
{
    document_add(document, BLOCK_WARNING, "No winner: %s.",
                 too_short ? "some runs were too short to reach the steady state. Give the sweep "
                             "more --time, or a longer file if you named one"
                           : "the rate of the fastest cell is not known to a tenth. Give the sweep "
                             "more --time and --repeats");
    return json_pack("{sn s[] sb}", "best_cell", "tied_cells", "no_measurable_difference", false);
}

/* Sizes down, and `columns` rows of the results across. */
static void add_map(struct document *document, const struct section_results *results,
                    size_t first_row, size_t columns, const char *caption)
{
    const struct section *section = results->section;
    char *alignment = memset(allocate(columns + 2), 'r', columns + 1);
    struct table *table = document_table(document, caption, alignment);
    free(alignment);
    table_add(table, "RPC size");
    for (size_t row = first_row; row < first_row + columns; row++) {
        if (section->block_sizes == 1 && section->combinations > 1)
            table_add(table, "%s", section->combination_names.items[row]);
        else
            table_add(table, "bs=%s", format_size(row_of(results, row)[0]->block_size).text);
    }
    for (size_t size = 0; size < section->sizes; size++) {
        table_add(table, "%s", measurement_size_text(results->cells[size]).text);
        for (size_t row = first_row; row < first_row + columns; row++) {
            const struct measurement *cell = row_of(results, row)[size];
            view_figure(table, cell, measurement_rate(results->best).median)->strong =
                cell == results->best && !results->undecided;
        }
    }
}

static void add_maps(struct document *document, const struct section_results *results)
{
    const struct section *section = results->section;
    bool by_block_size = section->block_sizes > 1;
    size_t group = by_block_size ? section->block_sizes : results->rows;
    document->html_only = results->rows == 1;
    for (size_t row = 0; row < results->rows;) {
        size_t columns = (size_t)min_u64(group - row % group, MOST_MAP_COLUMNS);
        add_map(document, results, row, columns,
                by_block_size ? section->combination_names.items[row / group] : "");
        row += columns;
    }
    document->html_only = false;
}

static void add_curves(struct document *document, const struct section_results *results)
{
    bool timed = !workload_is_stream(results->section->workload);
    struct chart *chart = NULL;
    for (size_t row = 0; row < results->rows; row++) {
        if (row % MOST_CURVES == 0)
            chart = document_chart(document,
                                   timed ? "Time: medians and their intervals"
                                         : "Throughput: medians and their intervals",
                                   "RPC size", timed ? AXIS_SECONDS : AXIS_RATE);
        struct measurement *const *cells = row_of(results, row);
        const char *name = cells[0]->label ? cells[0]->label : workload_name(cells[0]->workload);
        struct series *series = chart_add(chart, name, SERIES_MEASURED, row);
        for (size_t size = 0; size < results->section->sizes; size++)
            if (cells[size]->run_count && !measurement_is_auto(cells[size]))
                series_add(series, view_point(cells[size]));
    }
}

/* The time that the stream took for each RPC, along the row of the best cell. */
static void add_fit(struct document *document, const struct section_results *results,
                    json_t *finding)
{
    const struct section *section = results->section;
    if (!workload_is_stream(section->workload) || workload_is_random(section->workload))
        return;
    size_t best = 0;
    while (results->cells[best] != results->best)
        best++;
    struct measurement *const *row = row_of(results, best / section->sizes);
    double *sizes = allocate(2 * section->sizes * sizeof *sizes);
    double *seconds = sizes + section->sizes;
    size_t count = 0;
    for (size_t i = 0; i < section->sizes; i++) {
        if (!row[i]->run_count || measurement_is_auto(row[i]) || measurement_sizes_differ(row[i]))
            continue;
        sizes[count] = (double)measurement_rpc_size(row[i]);
        seconds[count] = sizes[count] / measurement_rate(row[i]).median;
        count++;
    }
    if (count >= FEWEST_FIT_SIZES) {
        struct line_fit fit = fit_line(sizes, seconds, count);
        view_fit(document, "The stream's time for each RPC, along the best cell's curve", sizes,
                 seconds, count, fit);
        json_object_set_new(finding, "seconds_per_rpc", json_real(fit.intercept));
        json_object_set_new(finding, "seconds_per_byte", json_real(fit.slope));
    }
    free(sizes);
}

static void add_procedures(struct document *document, const struct measurement *best)
{
    char *calls = view_calls(best, PROC_COUNT);
    if (*calls && !workload_is_stream(best->workload))
        document_add(document, BLOCK_PARAGRAPH, "The RPCs of a run in the fastest cell: %s.",
                     calls);
    free(calls);
}

static void add_histograms(struct document *document, const struct section_results *results)
{
    struct snapshot traffic = {0};
    for (size_t i = 0; i < results->count; i++)
        snapshot_add(&traffic, &results->cells[i]->traffic);
    document->html_only = true;
    for (enum direction direction = READING; direction <= WRITING; direction++)
        if (workload_uses(results->section->workload, direction))
            view_sizes(document,
                       direction == READING
                           ? "Sizes over all runs (the page cache, if on, recuts the reads)"
                           : "Sizes over all runs",
                       &traffic, direction);
    document->html_only = false;
    snapshot_free(&traffic);
}

void sweep_view(const struct grid *grid, struct report *report)
{
    struct document *document = &report->document;
    for (size_t i = 0; i < grid->section_count; i++) {
        const struct section *section = &grid->sections[i];
        struct section_results results = {section, report->cells.items + section->first,
                                          .rows = section->combinations * section->block_sizes};
        results.count = results.rows * section->sizes;
        results.best = measurements_best(results.cells, results.count);
        add_heading(document, &results);
        if (!results.best) {
            document_add(document, BLOCK_PARAGRAPH, "Not measured.");
            continue;
        }
        bool too_short = is_unsettled(&results);
        results.undecided = too_short || measurement_is_unsteady(results.best);
        json_t *finding = results.undecided ? add_no_verdict(document, too_short)
                                            : add_verdict(document, &results);
        json_object_set_new(report->findings, workload_name(section->workload), finding);
        warn_of_noise(document, &results);
        add_maps(document, &results);
        add_curves(document, &results);
        view_cells(document, results.cells, results.count, results.undecided ? NULL : results.best);
        add_procedures(document, results.best);
        add_fit(document, &results, finding);
        add_histograms(document, &results);
    }
    view_flags(document, &report->cells);
}
