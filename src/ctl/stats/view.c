#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/mount/distribution.h"
#include "ctl/report/common_views.h"
#include "ctl/stats/sample.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"

static double seconds_of(const struct snapshot *stats)
{
    return fmax((double)snapshot_get(stats, "time.counted_us"), 1) / 1e6;
}

static uint64_t field(const struct snapshot *stats, const char *proc, const char *name)
{
    return snapshot_get(stats, "rpc.%s.%s", proc, name);
}

static bool is_shown(const struct snapshot *stats, enum proc proc)
{
    return proc == PROC_READ || proc == PROC_WRITE || field(stats, proc_name(proc), "calls") ||
           field(stats, proc_name(proc), "retrans");
}

static void add_count(struct table *table, uint64_t count, double calls)
{
    if (count)
        table_add(table, "%" PRIu64 " (%.1f%%)", count, 100 * (double)count / fmax(calls, 1));
    else
        table_add(table, "0");
}

static void add_iostat(struct document *document, const struct snapshot *stats)
{
    struct table *table = document_table(document, "", "lrrrrrrrr");
    table_add_each(table, (const char *[]){"", "ops/s", "kB/s", "kB/op", "retrans", "RTT ms",
                                           "exe ms", "queue ms", "errors", NULL});
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++) {
        if (!is_shown(stats, proc))
            continue;
        const char *name = proc_name(proc);
        double calls = (double)field(stats, name, "calls");
        double kilobytes = (double)field(stats, name, "bytes") / KIB;
        table_add(table, "%s", name);
        table_add(table, "%.1f", calls / seconds_of(stats));
        table_add(table, "%.1f", kilobytes / seconds_of(stats));
        table_add(table, "%.1f", kilobytes / fmax(calls, 1));
        add_count(table, field(stats, name, "retrans"), calls);
        table_add(table, "%.3f", 1e3 * latency_round_trip(stats, name));
        table_add(table, "%.3f", 1e3 * latency_mean(stats, name, "latency_us"));
        table_add(table, "%.3f", 1e3 * latency_mean(stats, name, "queue_us"));
        add_count(table, field(stats, name, "errors"), calls);
    }
}

static void add_negative_answers(struct document *document, const struct snapshot *stats)
{
    static const char *const meanings[PROC_COUNT] = {
        [PROC_LOOKUP] = "found no such name",
        [PROC_CREATE] = "found a file to open",
        [PROC_LOCK] = "found it held",
        [PROC_TESTLOCK] = "found it held",
    };
    char *answers = NULL;
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++)
        if (meanings[proc] && field(stats, proc_name(proc), "negative"))
            text_append(&answers, "; ", "%s %s: %" PRIu64, proc_name(proc), meanings[proc],
                        field(stats, proc_name(proc), "negative"));
    if (answers)
        document_add(document, BLOCK_CODE, "%s", answers);
    free(answers);
}

static void add_latencies(struct document *document, const struct snapshot *stats)
{
    static const double fractions[] = {0.5, 0.9, 0.99};
    if (!snapshot_total(stats, "calls"))
        return;
    struct table *table = document_table(document, "", "lrrrr");
    table_add_each(table, (const char *[]){"latency", "calls", "50%", "90%", "99%", NULL});
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++) {
        const char *name = proc_name(proc);
        if (!field(stats, name, "calls"))
            continue;
        table_add(table, "%s", name);
        table_add(table, "%" PRIu64, field(stats, name, "calls"));
        for (size_t i = 0; i < ARRAY_LENGTH(fractions); i++) {
            double latency = latency_quantile(stats, name, fractions[i]);
            TABLE_ADD_IF(latency > 0, table, "%s", format_seconds(latency).text);
        }
    }
}

static void add_short_reasons(struct document *document, const struct snapshot *stats,
                              enum direction direction)
{
    char *prefix = text_printf("rpc.%s.short.", direction_name(direction));
    char *reasons = NULL;
    const char *key;
    json_t *value;
    json_object_foreach(stats->values, key, value)
        if (json_integer_value(value) && strncmp(key, prefix, strlen(prefix)) == 0)
            text_append(&reasons, ", ", "%" JSON_INTEGER_FORMAT " %s", json_integer_value(value),
                        key + strlen(prefix));
    if (reasons)
        document_add(document, BLOCK_CODE, "shorter than %s: %s", direction_size_name(direction),
                     reasons);
    free(reasons);
    free(prefix);
}

static void add_warnings(struct document *document, const struct sample *sample)
{
    const struct snapshot *stats = &sample->recent;
    if (snapshot_get(stats, "model.on"))
        view_model_warning(document, settings_get(&sample->settings, "profile"));
    if (snapshot_get(stats, "model.retrans"))
        document_add(document, BLOCK_WARNING,
                     "The modelled link caused %" PRIu64 " retransmissions.",
                     snapshot_get(stats, "model.retrans"));
    if (snapshot_get(stats, "server.down"))
        document_add(document, BLOCK_WARNING, "The server is not answering.");
    if (snapshot_get(stats, "cache.lost_bytes"))
        document_add(document, BLOCK_WARNING,
                     "%" PRIu64
                     " written bytes were given up after errors. The log names the files.",
                     snapshot_get(stats, "cache.lost_bytes"));
}

void sample_view(const struct sample *sample, struct document *document)
{
    const struct snapshot *stats = &sample->recent;
    document_add(document, BLOCK_HEADING, "%s mounted on %s", sample->mount->source,
                 sample->mount->point);
    document_add(document, BLOCK_PARAGRAPH,
                 "%.1f ops/s over %s; %" PRIu64 " in flight now; rsize=%s wsize=%s",
                 (double)snapshot_total(stats, "calls") / seconds_of(stats),
                 format_seconds(seconds_of(stats)).text, snapshot_get(stats, "server.in_flight"),
                 snapshot_size_text(stats, &sample->settings, "rsize").text,
                 snapshot_size_text(stats, &sample->settings, "wsize").text);
    add_warnings(document, sample);
    add_iostat(document, stats);
    add_negative_answers(document, stats);
    add_latencies(document, stats);
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        view_sizes(document, "", stats, direction);
        add_short_reasons(document, stats, direction);
        if (direction == READING && snapshot_get(stats, "app.read.calls") &&
            !settings_is(&sample->settings, "pagecache", "off"))
            document_add(document, BLOCK_CODE,
                         "the page cache recuts reads; pagecache=off shows their true sizes");
    }
}
