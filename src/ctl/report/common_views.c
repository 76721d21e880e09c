#include "ctl/report/common_views.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/measure/small_files.h"
#include "ctl/mount/distribution.h"
#include "ctl/render/escape.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"

enum { FIT_CURVE_POINTS = 24, MOST_SIZE_ROWS = 14, FEWEST_RPCS = 3, MOST_PROCEDURES = 2 };

void view_model_warning(struct document *document, const char *profile)
{
    bool named = profile && strcmp(profile, "none") != 0;
    document_add(document, BLOCK_WARNING,
                 "A model is on%s%s%s. These figures describe an emulated link and server, not the "
                 "real ones.",
                 named ? " (profile=" : "", named ? profile : "", named ? ")" : "");
}

void view_sizes(struct document *document, const char *caption, const struct snapshot *traffic,
                enum direction direction)
{
    struct sizes app = sizes_of(traffic, "app", direction_name(direction));
    struct sizes rpc = sizes_of(traffic, "rpc", direction_name(direction));
    sizes_fold(&app, MOST_SIZE_ROWS);
    sizes_fold(&rpc, MOST_SIZE_ROWS);
    struct bars *bars = NULL;
    if (app.count || rpc.count)
        bars = direction == READING
                   ? document_bars(document, caption, "application reads", "READ RPCs")
                   : document_bars(document, caption, "application writes", "WRITE RPCs");
    for (size_t i = 0, j = 0; i < app.count || j < rpc.count;) {
        int order = i == app.count   ? 1
                    : j == rpc.count ? -1
                                     : size_count_compare(&app.items[i], &rpc.items[j]);
        struct unit_text label = size_count_label(order <= 0 ? &app.items[i] : &rpc.items[j]);
        uint64_t requests = order <= 0 ? app.items[i++].count : 0;
        uint64_t calls = order >= 0 ? rpc.items[j++].count : 0;
        bars_add(bars, label.text, requests, calls);
    }
    free(app.items);
    free(rpc.items);
}

static struct estimate figure_of(const struct measurement *cell)
{
    return !workload_is_stream(cell->workload) ? measurement_seconds(cell) : measurement_rate(cell);
}

struct table_entry *view_figure(struct table *table, const struct measurement *cell,
                                double best_rate)
{
    if (!cell->run_count)
        return table_add(table, "-");
    struct table_entry *entry = table_add(table, "%s", measurement_figure(cell).text);
    entry->shade = measurement_rate(cell).median / best_rate;
    return entry;
}

static void add_interval(struct table *table, const struct measurement *cell)
{
    struct estimate figure = figure_of(cell);
    if (figure.count < 2)
        table_add(table, "%s", "");
    else
        table_add(table, "-%.0f%% +%.0f%%", 100 * (1 - figure.low / figure.median),
                  100 * (figure.high / figure.median - 1));
}

char *view_workload(const struct measurement *cell)
{
    static const char *const titles[WORKLOADS] = {
        [WORKLOAD_READ] = "Sequential read",      [WORKLOAD_WRITE] = "Sequential write",
        [WORKLOAD_REWRITE] = "Rewrite",           [WORKLOAD_RANDREAD] = "Random read",
        [WORKLOAD_RANDWRITE] = "Random write",    [WORKLOAD_COPY] = "Copy",
        [WORKLOAD_TRACE] = "Replay of the trace",
    };
    if (cell->workload == WORKLOAD_SMALLFILES)
        return text_printf("Small files: %d listed, read, copied and removed", SMALL_FILES);
    if (!cell->command)
        return text_printf("%s", titles[cell->workload]);
    char *command = escape_command(cell->command);
    char *title = text_printf("Command: %s", command);
    free(command);
    return title;
}

double view_all_calls(const struct measurement *cell)
{
    return (double)snapshot_total(&cell->traffic, "calls") / (double)max_u64(cell->run_count, 1);
}

char *view_calls(const struct measurement *cell, size_t most)
{
    double calls[PROC_COUNT];
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++)
        calls[proc] = measurement_calls(cell, proc);
    char *text = allocate(1);
    for (size_t shown = 0; shown <= most; shown++) {
        enum proc top = PROC_NULL;
        for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++)
            if (calls[proc] > calls[top])
                top = proc;
        if (calls[top] <= 0)
            break;
        if (shown == most)
            text_append(&text, ", ", "...");
        else
            text_append(&text, ", ", "%s %.0f", proc_name(top), ceil(calls[top]));
        calls[top] = 0;
    }
    return text;
}

static char *procedures_seen(const struct measurement *cell)
{
    char *calls = view_calls(cell, MOST_PROCEDURES);
    if (!*calls)
        return calls;
    char *seen = text_printf("%.0f: %s", view_all_calls(cell), calls);
    free(calls);
    return seen;
}

static char *sizes_seen(const struct measurement *cell)
{
    char *seen = allocate(1);
    bool both = workload_uses(cell->workload, READING) && workload_uses(cell->workload, WRITING);
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const char *name = direction_name(direction);
        if (!workload_uses(cell->workload, direction) ||
            !snapshot_get(&cell->traffic, "rpc.%s.calls", name))
            continue;
        char *summary = sizes_summary(&cell->traffic, name);
        text_append(&seen, "; ", "%s%s%s", both ? name : "", both ? " " : "", summary);
        free(summary);
    }
    return seen;
}

void view_wire(struct table *table, const struct measurement *cell)
{
    char *seen = workload_is_stream(cell->workload) ? sizes_seen(cell) : procedures_seen(cell);
    table_add(table, "%s", *seen || !cell->run_count ? seen : "none");
    table_add(table, "%.0" PRIu64, snapshot_retransmissions(&cell->traffic)); /* Empty for 0. */
    free(seen);
}

/* With so few, a run is mostly the filling and the draining of the pipeline. */
static bool has_few_rpcs(const struct measurement *cell)
{
    return cell->run_count && workload_is_stream(cell->workload) && !cell->file_size &&
           !workload_is_random(cell->workload) &&
           measurement_total(cell).bytes / cell->run_count <
               FEWEST_RPCS * measurement_rpc_size(cell);
}

static bool is_disturbed(const struct measurement *cell)
{
    return cell->disturbed_runs > 0;
}

static const struct {
    const char *name;
    bool (*applies)(const struct measurement *cell);
    const char *meaning;
} cautions[] = {
    {"other sizes", measurement_sizes_differ,
     "the RPCs did not have the size that was set, as with random I/O, small files or clustering "
     "turned off."},
    {"ramp", measurement_is_ramp,
     "the runs ended before the stream had reached its steady state, so a long one will be faster. "
     "More --time makes the runs longer."},
    {"few losses", measurement_has_few_losses,
     "the rate depends on how many RPCs happened to be lost. It takes more --time to even that "
     "out."},
    {"unsteady", measurement_is_unsteady,
     "the runs differ so much that the rate may be off by more than a tenth, as where a CPU is the "
     "limit. More --time and --repeats, on an idle machine, steady it."},
    {"few RPCs", has_few_rpcs,
     "a run had time for only one or two, which understates the rate. More --time makes the runs "
     "longer."},
    {"disturbed", is_disturbed,
     "something else used or retuned the mount, or the connection broke. Measure again when it is "
     "idle."},
};

static void add_flags(struct table *table, const struct measurement *cell,
                      const struct measurement *best)
{
    char *flags = allocate(1);
    if (!cell->run_count)
        text_append(&flags, ", ", "not measured");
    else if (cell == best)
        text_append(&flags, ", ", "best");
    else if (best && measurement_ties(cell, best))
        text_append(&flags, ", ", "tie");
    for (size_t i = 0; i < ARRAY_LENGTH(cautions); i++)
        if (cautions[i].applies(cell))
            text_append(&flags, ", ", "%s", cautions[i].name);
    table_add(table, "%s", flags);
    free(flags);
}

void view_cells(struct document *document, struct measurement *const *cells, size_t count,
                const struct measurement *best)
{
    const struct measurement *fastest = measurements_best(cells, count);
    bool timed = count && !workload_is_stream(cells[0]->workload);
    struct table *table = document_table(document, "", "rlrrrlrl");
    table_add_each(table, (const char *[]){"size", "with", timed ? "time" : "rate", "interval",
                                           "runs", "RPCs seen", "retrans", "", NULL});
    for (size_t i = 0; i < count; i++) {
        const struct measurement *cell = cells[i];
        table_add(table, "%s", measurement_size_text(cell).text);
        table_add(table, "%s", cell->label ? cell->label : "");
        view_figure(table, cell, fastest ? measurement_rate(fastest).median : 0)->strong =
            cell == best;
        add_interval(table, cell);
        table_add(table, "%zu", cell->run_count);
        view_wire(table, cell);
        add_flags(table, cell, best);
    }
}

void view_flags(struct document *document, const struct measurement_list *cells)
{
    for (size_t i = 0; i < ARRAY_LENGTH(cautions); i++) {
        bool given = false;
        for (size_t j = 0; j < cells->count; j++)
            given |= cautions[i].applies(cells->items[j]);
        if (given)
            document_add(document, BLOCK_WARNING, "In cells marked \"%s\" %s", cautions[i].name,
                         cautions[i].meaning);
    }
    bool unmeasured = false;
    for (size_t i = 0; i < cells->count; i++)
        unmeasured |= !cells->items[i]->run_count;
    if (unmeasured)
        document_add(document, BLOCK_WARNING, "Some cells were not measured, for lack of time.");
}

struct point view_point(const struct measurement *cell)
{
    struct estimate figure = figure_of(cell);
    return (struct point){(double)measurement_rpc_size(cell), figure.median, figure.low,
                          figure.high};
}

char *view_fit_text(struct line_fit fit)
{
    if (fit.slope <= 0)
        return text_printf("%s per RPC, and nothing measurable per byte",
                           format_seconds(fit.intercept).text);
    return text_printf("%s per RPC + %s per byte (%s)", format_seconds(fit.intercept).text,
                       format_seconds(fit.slope).text, format_rate(1 / fit.slope).text);
}

void view_fit(struct document *document, const char *caption, const double *sizes,
              const double *seconds, size_t count, struct line_fit fit)
{
    struct chart *chart = document_chart(document, caption, "RPC size", AXIS_LOG_SECONDS);
    struct series *measured = chart_add(chart, "measured", SERIES_MEASURED, 0);
    for (size_t i = 0; i < count; i++)
        series_add(measured, (struct point){.x = sizes[i], .y = seconds[i]});
    char *formula = view_fit_text(fit);
    struct series *fitted = chart_add(chart, formula, SERIES_FITTED, 1);
    free(formula);
    for (size_t i = 0; count && i <= FIT_CURVE_POINTS; i++) {
        double size = sizes[0] * pow(sizes[count - 1] / sizes[0], (double)i / FIT_CURVE_POINTS);
        series_add(fitted, (struct point){.x = round(size), .y = fit.intercept + fit.slope * size});
    }
}
