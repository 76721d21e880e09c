#include "ctl/tune/view.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ctl/render/escape.h"
#include "ctl/report/common_views.h"
#include "ctl/report/json.h"
#include "ctl/tune/advice.h"
#include "ctl/tune/diagnosis.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"

/* On a lossy link, a cell that has run for less than this has seen too few losses to rank the
 * sizes. */
#define LOSSY_TIME_MIN (10 * SECOND)

static void add_comparison_row(struct table *table, const struct search *search, const char *name,
                               const struct measurement *cell, struct small_latency latency)
{
    char *settings = settings_join(&cell->settings, " ");
    table_add(table, "%s", name);
    table_add(table, "%s", settings);
    view_figure(table, cell, measurement_rate(search->best).median)->strong =
        cell == search->chosen;
    TABLE_ADD_IF(latency.median > 0, table, "%s", format_seconds(latency.median).text);
    free(settings);
}

static void add_comparison(struct document *document, const struct tuned_direction *tuned,
                           struct small_latency idle)
{
    const struct search *search = &tuned->search;
    struct table *table = document_table(document, "", "llrr");
    table_add_each(table, (const char *[]){"", "settings", "rate", "small RPC", NULL});
    add_comparison_row(table, search, "recommended", search->chosen, tuned->chosen_latency);
    add_comparison_row(table, search, "as mounted", search->as_mounted, tuned->mounted_latency);
    if (search->best != search->chosen && search->best != search->as_mounted)
        add_comparison_row(table, search, "fastest", search->best, (struct small_latency){0});
    table_add_each(table, (const char *[]){"idle", "", "", format_seconds(idle.median).text, NULL});
}

static void add_explanation(struct document *document, const struct search *search,
                            const struct diagnosis *diagnosis)
{
    char *cost = view_fit_text(diagnosis->cost);
    char *text = text_printf("The limit is %s: %s.", limit_name(diagnosis->limit),
                             limit_explanation(diagnosis->limit));
    if (search->as_mounted->run_count && diagnosis->limit_as_mounted != diagnosis->limit)
        text_append(&text, " ", "As mounted, it is %s: %s.",
                    limit_name(diagnosis->limit_as_mounted),
                    limit_explanation(diagnosis->limit_as_mounted));
    if (search->as_mounted != search->chosen && measurement_ties(search->as_mounted, search->best))
        text_append(&text, " ", "The present settings are not measurably slower than the best.");
    if (diagnosis->slow_above)
        text_append(&text, " ", "Sizes above %s are much slower.",
                    format_size(diagnosis->slow_above).text);
    text_append(&text, " ", "One at a time, the cost is %s.", cost);
    document_add(document, BLOCK_PARAGRAPH, "%s", text);
    struct estimate chosen = measurement_rate(search->chosen);
    if (measurement_is_lossy(search->chosen) &&
        measurement_total(search->chosen).elapsed < LOSSY_TIME_MIN)
        document_add(document, BLOCK_WARNING,
                     "Losses make each run a matter of luck, and a neighbouring size may be "
                     "better: give tune a few minutes of --time.");
    else if (search->cut_short || !estimate_is_firm(&chosen))
        document_add(document, BLOCK_WARNING,
                     "There were too few runs to be sure of this: give tune more --time.");
    free(text);
    free(cost);
}

/* Each cell that was tried, under its stage and settings. */
static void add_trail(struct document *document, const struct search *search)
{
    struct table *table = document_table(document, "Everything that was tried", "llrrlr");
    table_add_each(
        table, (const char *[]){"stage", "settings", "rate", "runs", "RPCs seen", "retrans", NULL});
    for (size_t i = 0; i < search->cells->count; i++) {
        const struct measurement *cell = search->cells->items[i];
        if (!workload_uses(cell->workload, search->direction) || !cell->run_count)
            continue;
        char *settings = settings_join(&cell->settings, " ");
        table_add(table, "%s", cell->label);
        table_add(table, "%s", settings);
        view_figure(table, cell, measurement_rate(search->best).median)->strong =
            cell == search->chosen;
        table_add(table, "%zu", cell->run_count);
        view_wire(table, cell);
        free(settings);
    }
}

static void add_charts(struct document *document, const struct search *search,
                       const struct diagnosis *diagnosis)
{
    struct chart *chart = document_chart(document, "Throughput", "RPC size", AXIS_RATE);
    struct series *series = chart_add(chart, "many in flight", SERIES_MEASURED, 0);
    for (size_t i = 0; i < search->deep.count; i++)
        series_add(series, view_point(search->deep.cells[i]));
    series = chart_add(chart, "one at a time", SERIES_MEASURED, 1);
    for (size_t i = 0; i < search->single.count; i++) {
        const struct measurement *cell = search->single.cells[i];
        double size = (double)measurement_rpc_size(cell);
        series_add(series, (struct point){.x = size, .y = size / search_rpc_seconds(search, cell)});
    }
    series_add(chart_add(chart, "recommended", SERIES_REFERENCE, 2), view_point(search->chosen));
    view_fit(document, "The time of a single RPC", diagnosis->sizes, diagnosis->seconds,
             diagnosis->count, diagnosis->cost);
    document->html_only = true;
    add_trail(document, search);
    view_sizes(document, "Requests by size, with the recommended settings",
               &search->chosen->traffic, search->direction);
    document->html_only = false;
}

static json_t *latency_to_json(struct small_latency latency)
{
    return latency.median > 0
               ? json_pack("{sf sf}", "median", latency.median, "worst", latency.worst)
               : json_null();
}

static json_t *outcome_to_json(const struct search *search, const struct measurement *cell,
                               enum limit limit, struct small_latency latency)
{
    if (!cell->run_count)
        return json_null();
    size_t index = 0;
    while (search->cells->items[index] != cell)
        index++;
    return json_pack("{sI sf ss so}", "cell", (json_int_t)index, "bytes_per_second",
                     measurement_rate(cell).median, "limit", limit_name(limit), "small_rpc_seconds",
                     latency_to_json(latency));
}

static json_t *direction_to_json(const struct tuned_direction *tuned,
                                 const struct diagnosis *diagnosis)
{
    const struct search *search = &tuned->search;
    return json_pack(
        "{so so sf sf so}", "recommended",
        outcome_to_json(search, search->chosen, diagnosis->limit, tuned->chosen_latency),
        "as_mounted",
        outcome_to_json(search, search->as_mounted, diagnosis->limit_as_mounted,
                        tuned->mounted_latency),
        "seconds_per_rpc", diagnosis->cost.intercept, "seconds_per_byte", diagnosis->cost.slope,
        "slow_above",
        diagnosis->slow_above ? json_integer((json_int_t)diagnosis->slow_above) : json_null());
}

static void add_line(struct report *report, const char *key, char *line)
{
    document_add(&report->document, BLOCK_CODE, "%s", line);
    json_object_set_new(report->findings, key, escape_json(line));
    free(line);
}

static void add_advice(const struct tune_results *results, struct report *report)
{
    struct document *document = &report->document;
    const struct setting_list *advised = &results->advised;
    char *point = escape_command((char *[]){(char *)report->mount.point, NULL});
    document_add(document, BLOCK_HEADING, "Recommendation");
    document_add(document, BLOCK_PARAGRAPH,
                 "These are the smallest settings within noise of the best. %s For /etc/fstab, "
                 "beside any other options of yours:",
                 results->applied ? "They are now in force, until the unmount."
                                  : "Nothing was changed; --apply would put them in force.");
    add_line(report, "fstab", advice_fstab(&report->mount, &report->settings, advised));
    document_add(document, BLOCK_PARAGRAPH,
                 "For the kernel's client. This was not measured, and needs confirming there:");
    add_line(report, "kernel_fstab",
             advice_kernel_fstab(&report->mount, &report->settings, advised));
    uint64_t kilobytes = advice_read_ahead_kb(advised);
    if (kilobytes) {
        document_add(document, BLOCK_CODE,
                     "echo %" PRIu64 " > /sys/class/bdi/$(mountpoint -d %s)/read_ahead_kb",
                     kilobytes, point);
        json_object_set_new(report->findings, "kernel_read_ahead_kb",
                            json_integer((json_int_t)kilobytes));
    }
    json_object_set_new(report->findings, "settings", settings_to_json(advised));
    json_object_set_new(report->findings, "applied", json_boolean(results->applied));
    free(point);
}

void tune_view(const struct tune_results *results, struct report *report)
{
    struct document *document = &report->document;
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const struct tuned_direction *tuned = &results->directions[direction];
        document_add(document, BLOCK_HEADING, direction == READING ? "Reads" : "Writes");
        if (!tuned->search.chosen) {
            document_add(document, BLOCK_PARAGRAPH, "Not measured%s.",
                         direction == WRITING && mount_only_reads(&report->mount)
                             ? ": that takes a directory to write in"
                             : ", for lack of time");
            continue;
        }
        struct diagnosis diagnosis = diagnose(&tuned->search, results->idle.median);
        add_comparison(document, tuned, results->idle);
        add_explanation(document, &tuned->search, &diagnosis);
        add_charts(document, &tuned->search, &diagnosis);
        json_object_set_new(report->findings, direction_name(direction),
                            direction_to_json(tuned, &diagnosis));
    }
    json_object_set_new(report->findings, "idle_small_rpc_seconds", latency_to_json(results->idle));
    add_advice(results, report);
    size_t disturbed = 0;
    for (size_t i = 0; i < report->cells.count; i++)
        disturbed += report->cells.items[i]->disturbed_runs;
    if (disturbed)
        document_add(document, BLOCK_WARNING,
                     "Something else used the mount during %zu runs. Tune again when it is idle.",
                     disturbed);
    document_add(
        document, BLOCK_PARAGRAPH,
        "\"Small RPC\" is the median time of a small request while the stream runs. The rates come "
        "from short runs: they serve to compare, and a long stream may be faster.");
}
