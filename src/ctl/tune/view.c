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

static void add_row(struct table *table, const char *name, const struct measurement *cell,
                    const struct tune_verdict *verdict, struct small_latency latency)
{
    const struct measurement *pair = cell == verdict->mounted      ? verdict->mounted_pair
                                     : cell == verdict->challenger ? verdict->challenger_pair
                                                                   : NULL;
    char *settings = settings_join(&cell->settings, " ");
    table_add(table, "%s", name);
    table_add(table, "%s", settings);
    TABLE_ADD_IF(cell->run_count, table, "%s%s", measurement_figure(cell).text,
                 measurement_is_ramp(cell) ? " (ramp)" : "");
    table_add(table, "%s", pair && pair->run_count ? measurement_figure(pair).text : "");
    table_add(table, "%s", latency.median > 0 ? format_seconds(latency.median).text : "");
    free(settings);
}

static struct table *add_contestants(struct document *document, const struct tune_verdict *verdict,
                                     struct small_latency mounted, struct small_latency changed)
{
    struct table *table = document_table(document, "", "llrrr");
    const char *figure = workload_is_stream(verdict->mounted->workload) ? "rate" : "time";
    table_add_each(table,
                   (const char *[]){"", "settings", figure, "two streams", "small RPC", NULL});
    add_row(table, "as mounted", verdict->mounted, verdict, mounted);
    if (verdict->challenger)
        add_row(table, verdict->kind == VERDICT_CHANGE ? "recommended" : "also tried",
                verdict->challenger, verdict, changed);
    return table;
}

/* "12% faster", or "3.5 times as fast". */
static struct unit_text gain_text(const struct measurement *cell, const struct measurement *base)
{
    struct unit_text gain;
    double ratio = measurement_rate(cell).median / measurement_rate(base).median;
    if (ratio < 2)
        snprintf(gain.text, sizeof gain.text, "%.0f%% faster", 100 * (ratio - 1));
    else
        snprintf(gain.text, sizeof gain.text, "%.*f times as fast", ratio < 10, ratio);
    return gain;
}

static void add_verdict(struct document *document, const struct tune_verdict *verdict)
{
    bool stream = workload_is_stream(verdict->mounted->workload);
    switch (verdict->kind) {
    case VERDICT_UNDECIDED:
        document_add(document, BLOCK_WARNING,
                     "No winner: there were too few runs to tell a gain from chance. Give tune "
                     "more --time.");
        break;
    case VERDICT_RAMP:
        document_add(document, BLOCK_WARNING,
                     "No winner: the runs were too short to reach the steady state, and a long "
                     "stream will be faster than shown. Give tune more --time, or a longer file "
                     "if you named one.");
        break;
    case VERDICT_NO_GAIN:
        document_add(document, BLOCK_PARAGRAPH,
                     "Nothing was measurably faster than your settings.");
        break;
    case VERDICT_GAIN_LOST:
        document_add(document, BLOCK_PARAGRAPH, "The other settings were %s, but %s.",
                     gain_text(verdict->challenger, verdict->mounted).text,
                     stream ? "not measurably so with two streams at once"
                            : "they slow two concurrent streams down");
        break;
    case VERDICT_CHANGE:
        if (!verdict->mounted->run_count)
            document_add(document, BLOCK_PARAGRAPH,
                         "Your size was not run: by the losses at smaller ones, few of its RPCs "
                         "would get through.");
        else if (stream)
            document_add(document, BLOCK_PARAGRAPH,
                         "The recommended settings are %s, and %s with two streams "
                         "at once.",
                         gain_text(verdict->challenger, verdict->mounted).text,
                         gain_text(verdict->challenger_pair, verdict->mounted_pair).text);
        else
            document_add(document, BLOCK_PARAGRAPH, "The recommended settings are %s%s.",
                         gain_text(verdict->challenger, verdict->mounted).text,
                         verdict->mounted_pair
                             ? ", and cost two concurrent streams nothing measurable"
                             : ". Two streams could not be tried: that takes a large file to read");
        break;
    }
}

/* With the settings that are advised. */
static enum limit limit_advised(const struct tune_verdict *verdict,
                                const struct diagnosis *diagnosis)
{
    return verdict->kind == VERDICT_CHANGE ? diagnosis->limit : diagnosis->limit_as_mounted;
}

static void add_explanation(struct document *document, const struct tuned_direction *tuned,
                            const struct diagnosis *diagnosis)
{
    const struct search *search = &tuned->search;
    enum limit limit = limit_advised(&tuned->verdict, diagnosis);
    char *cost = view_fit_text(diagnosis->cost);
    char *text = text_printf("The limit is %s%s: %s.", limit_name(limit),
                             tuned->verdict.kind == VERDICT_RAMP ? ", in runs this short" : "",
                             limit_explanation(limit));
    if (diagnosis->limit_as_mounted != limit)
        text_append(&text, " ", "As mounted, it is %s: %s.",
                    limit_name(diagnosis->limit_as_mounted),
                    limit_explanation(diagnosis->limit_as_mounted));
    if (diagnosis->slow_above)
        text_append(&text, " ", "Sizes above %s are much slower.",
                    format_size(diagnosis->slow_above).text);
    text_append(&text, " ", "One at a time, the cost is %s.", cost);
    document_add(document, BLOCK_PARAGRAPH, "%s", text);
    if (measurement_is_lossy(search->chosen) &&
        measurement_total(search->chosen).elapsed < LOSSY_TIME_MIN)
        document_add(document, BLOCK_WARNING,
                     "Losses make each run a matter of luck, and a neighbouring size may be "
                     "better: give tune a few minutes of --time.");
    else if (search->cut_short)
        document_add(document, BLOCK_WARNING, "Not all sizes were tried: give tune more --time.");
    free(text);
    free(cost);
}

/* Each cell that was tried, under its stage and settings. */
static void add_trail(struct document *document, const struct tuned_direction *tuned)
{
    const struct search *search = &tuned->search;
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
            cell == tuned->verdict.advised;
        table_add(table, "%zu", cell->run_count);
        view_wire(table, cell);
        free(settings);
    }
}

static void add_charts(struct document *document, const struct tuned_direction *tuned,
                       const struct diagnosis *diagnosis)
{
    const struct search *search = &tuned->search;
    const struct measurement *advised = tuned->verdict.advised;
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
    if (advised->run_count)
        series_add(chart_add(chart, advised == search->as_mounted ? "as mounted" : "recommended",
                             SERIES_REFERENCE, 2),
                   view_point(advised));
    view_fit(document, "The time of a single RPC", diagnosis->sizes, diagnosis->seconds,
             diagnosis->count, diagnosis->cost);
    document->html_only = true;
    add_trail(document, tuned);
    view_sizes(document, "Requests by size, with the recommended settings", &advised->traffic,
               search->direction);
    document->html_only = false;
}

static json_t *latency_to_json(struct small_latency latency)
{
    return latency.median > 0
               ? json_pack("{sf sf}", "median", latency.median, "worst", latency.worst)
               : json_null();
}

static json_t *index_to_json(const struct report *report, const struct measurement *cell)
{
    for (size_t i = 0; i < report->cells.count; i++)
        if (report->cells.items[i] == cell)
            return json_integer((json_int_t)i);
    return json_null();
}

static json_t *outcome_to_json(const struct report *report, const struct measurement *cell,
                               enum limit limit, struct small_latency latency)
{
    if (!cell->run_count)
        return json_null();
    return json_pack("{so sf ss so}", "cell", index_to_json(report, cell), "bytes_per_second",
                     measurement_rate(cell).median, "limit", limit_name(limit), "small_rpc_seconds",
                     latency_to_json(latency));
}

static json_t *direction_to_json(const struct report *report, const struct tuned_direction *tuned,
                                 const struct diagnosis *diagnosis)
{
    const struct tune_verdict *verdict = &tuned->verdict;
    return json_pack("{ss so so sf sf so}", "verdict", verdict_name(verdict->kind), "recommended",
                     outcome_to_json(report, verdict->advised, limit_advised(verdict, diagnosis),
                                     verdict->kind == VERDICT_CHANGE ? tuned->chosen_latency
                                                                     : tuned->mounted_latency),
                     "as_mounted",
                     outcome_to_json(report, verdict->mounted, diagnosis->limit_as_mounted,
                                     tuned->mounted_latency),
                     "seconds_per_rpc", diagnosis->cost.intercept, "seconds_per_byte",
                     diagnosis->cost.slope, "slow_above",
                     diagnosis->slow_above ? json_integer((json_int_t)diagnosis->slow_above)
                                           : json_null());
}

static void add_kernel_advice(const struct tune_results *results, struct report *report,
                              const char *line)
{
    struct document *document = &report->document;
    document_add(document, BLOCK_PARAGRAPH,
                 "For the kernel's client. This was not measured, and needs confirming there:");
    document_add(document, BLOCK_CODE, "%s", line);
    uint64_t kilobytes = advice_read_ahead_kb(&results->changed);
    if (kilobytes) {
        char *point = escape_command((char *[]){(char *)report->mount.point, NULL});
        document_add(document, BLOCK_CODE,
                     "echo %" PRIu64 " > /sys/class/bdi/$(mountpoint -d %s)/read_ahead_kb",
                     kilobytes, point);
        json_object_set_new(report->findings, "kernel_read_ahead_kb",
                            json_integer((json_int_t)kilobytes));
        free(point);
    }
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const char *name = direction_size_name(direction);
        const char *size = settings_get(&results->changed, name);
        if (size && !advice_kernel_takes(&report->settings, &results->changed, name))
            document_add(document, BLOCK_PARAGRAPH, "%s=%s is left out, since that client %s.",
                         name, size, text_is(size, "auto") ? "cannot do that" : "would change it");
    }
}

static void add_advice(const struct tune_results *results, struct report *report)
{
    struct document *document = &report->document;
    char *line = advice_fstab(&report->mount, &report->settings, &results->advised);
    char *kernel_line = advice_kernel_fstab(&report->mount, &report->settings, &results->changed);
    document_add(document, BLOCK_HEADING, "Recommendation");
    if (results->verdict == VERDICT_CHANGE) {
        char *changes = settings_join(&results->changed, " ");
        document_add(document, BLOCK_PARAGRAPH,
                     "Set %s. %s For /etc/fstab, beside any other options of yours:", changes,
                     results->applied ? "They are now in force, until the unmount."
                                      : "Nothing was changed; --apply would put them in force.");
        document_add(document, BLOCK_CODE, "%s", line);
        add_kernel_advice(results, report, kernel_line);
        free(changes);
    } else {
        document_add(document, BLOCK_PARAGRAPH, "%s",
                     results->verdict >= VERDICT_NO_GAIN
                         ? "Keep your settings."
                         : "None: keep your settings until a longer run has decided.");
    }
    json_t *findings = report->findings;
    json_object_set_new(findings, "verdict", json_string(verdict_name(results->verdict)));
    json_object_set_new(findings, "fstab", escape_json(line));
    json_object_set_new(findings, "kernel_fstab", escape_json(kernel_line));
    json_object_set_new(findings, "settings", settings_to_json(&results->advised));
    json_object_set_new(findings, "applied", json_boolean(results->applied));
    free(line);
    free(kernel_line);
}

static void add_direction(const struct tune_results *results, enum direction direction,
                          struct report *report)
{
    struct document *document = &report->document;
    const struct tuned_direction *tuned = &results->directions[direction];
    bool unwritable = direction == WRITING && mount_only_reads(&report->mount);
    if (!tuned->search.runner && !unwritable)
        return;
    document_add(document, BLOCK_HEADING, direction == READING ? "Reads" : "Writes");
    if (!tuned->search.chosen) {
        document_add(document, BLOCK_PARAGRAPH, "Not measured%s.",
                     unwritable ? ": that takes a directory to write in" : ", for lack of time");
        return;
    }
    struct diagnosis diagnosis = diagnose(&tuned->search, results->idle.median);
    struct table *table =
        add_contestants(document, &tuned->verdict, tuned->mounted_latency, tuned->chosen_latency);
    const struct measurement *automatic = tuned->search.automatic;
    if (automatic && automatic->run_count && automatic != tuned->verdict.challenger)
        add_row(table, "automatic", automatic, &tuned->verdict, (struct small_latency){0});
    table_add_each(table, (const char *[]){"idle", "", "", "",
                                           format_seconds(results->idle.median).text, NULL});
    add_verdict(document, &tuned->verdict);
    add_explanation(document, tuned, &diagnosis);
    add_charts(document, tuned, &diagnosis);
    json_object_set_new(report->findings, direction_name(direction),
                        direction_to_json(report, tuned, &diagnosis));
}

static void add_size_effect(struct document *document, const struct comparison *comparison,
                            enum size_effect effect)
{
    if (effect == SIZE_EFFECT_NONE) {
        document_add(document, BLOCK_PARAGRAPH,
                     "No size matters here: rsize and wsize made no measurable difference.");
    } else if (effect == SIZE_EFFECT_UNKNOWN) {
        document_add(document, BLOCK_PARAGRAPH, "These runs do not show whether the size matters.");
    } else {
        char *slow = NULL;
        for (size_t i = 0; i < comparison->sizes; i++)
            if (comparison_size_is_slow(comparison, comparison->cells[i]))
                text_append(&slow, ", ", "%s", measurement_size_text(comparison->cells[i]).text);
        document_add(document, BLOCK_PARAGRAPH, "%s: it is measurably slower at %s.",
                     comparison_size_is_slow(comparison, comparison->cells[0])
                         ? "The size matters"
                         : "No size is better than yours, and some are worse",
                     slow);
        free(slow);
    }
}

static void add_comparison(const struct tune_results *results, struct report *report)
{
    struct document *document = &report->document;
    const struct comparison *comparison = &results->comparison;
    const struct tune_verdict *verdict = &comparison->verdict;
    enum size_effect effect = comparison_size_effect(comparison);
    char *title = view_workload(verdict->mounted);
    char *calls = view_calls(verdict->mounted, PROC_COUNT);
    document_add(document, BLOCK_HEADING, "%s", title);
    view_cells(document, comparison->cells, comparison->count, NULL);
    view_flags(document, &report->cells);
    add_size_effect(document, comparison, effect);
    if (!*calls)
        document_add(document, BLOCK_WARNING, "A run makes no RPC on this mount.");
    else if (!workload_is_stream(comparison->workload))
        document_add(document, BLOCK_PARAGRAPH,
                     "As mounted, a run makes %.0f RPCs, and a round trip takes %s: %s.",
                     view_all_calls(verdict->mounted), format_seconds(results->idle.median).text,
                     calls);
    if (verdict->challenger)
        add_contestants(document, verdict, (struct small_latency){0}, (struct small_latency){0});
    add_verdict(document, verdict);
    json_object_set_new(
        report->findings, workload_name(comparison->workload),
        json_pack("{ss so s{so} s{so}}", "verdict", verdict_name(verdict->kind), "size_matters",
                  effect == SIZE_EFFECT_UNKNOWN ? json_null()
                                                : json_boolean(effect == SIZE_EFFECT_SOME),
                  "recommended", "cell", index_to_json(report, verdict->advised), "as_mounted",
                  "cell", index_to_json(report, verdict->mounted)));
    free(title);
    free(calls);
}

void tune_view(const struct tune_results *results, struct report *report)
{
    struct document *document = &report->document;
    if (results->comparison.count)
        add_comparison(results, report);
    for (enum direction direction = READING; direction <= WRITING && !results->comparison.count;
         direction++)
        add_direction(results, direction, report);
    json_object_set_new(report->findings, "idle_small_rpc_seconds", latency_to_json(results->idle));
    add_advice(results, report);
    if (results->comparison.count)
        return;
    size_t disturbed = 0;
    for (size_t i = 0; i < report->cells.count; i++)
        disturbed += report->cells.items[i]->disturbed_runs;
    if (disturbed)
        document_add(document, BLOCK_WARNING,
                     "Something else used the mount during %zu runs. Tune again when it is idle.",
                     disturbed);
    document_add(document, BLOCK_PARAGRAPH,
                 "\"Small RPC\" is the median time of a small request while the stream runs.");
}
