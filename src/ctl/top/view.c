#include "ctl/top/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/explain/verdict.h"
#include "ctl/mount/distribution.h"
#include "ctl/render/escape.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"

enum {
    OTHER_PROCEDURES = 4, /* Shown beside READ and WRITE. */
    FIXED_LINES = 11,     /* Headings, gaps and the cursor's. */
    FIGURE_COLUMNS = 52,  /* Before a name. */
    NAME_COLUMNS_MIN = 12,
};

static double field(const struct snapshot *window, enum proc proc, const char *name)
{
    return (double)snapshot_get(window, "rpc.%s.%s", proc_name(proc), name);
}

static double seconds_of(const struct snapshot *window)
{
    return fmax((double)snapshot_get(window, "time.counted_us"), 1) / 1e6;
}

static void add_rate(struct table *table, double bytes, double seconds)
{
    TABLE_ADD_IF(bytes > 0, table, "%s", format_rate(bytes / seconds).text);
}

static void add_usual_size(struct table *table, const struct snapshot *window, enum proc proc)
{
    struct sizes sizes = sizes_of(window, "rpc", proc_name(proc));
    const struct size_count *usual = NULL;
    for (size_t i = 0; i < sizes.count; i++)
        if (!usual || sizes.items[i].count > usual->count)
            usual = &sizes.items[i];
    TABLE_ADD_IF(usual, table, "%s", size_count_label(usual).text);
    free(sizes.items);
}

static void add_procedure(struct table *table, const struct snapshot *window, enum proc proc)
{
    double seconds = seconds_of(window);
    double median = latency_quantile(window, proc_name(proc), 0.5);
    table_add(table, "%s", proc_name(proc));
    table_add(table, "%.1f", field(window, proc, "calls") / seconds);
    add_rate(table, field(window, proc, "bytes"), seconds);
    add_usual_size(table, window, proc);
    table_add(table, "%.1f", field(window, proc, "latency_us") / 1e6 / seconds);
    TABLE_ADD_IF(median > 0, table, "%s", format_seconds(median).text);
    TABLE_ADD_IF(median > 0, table, "%s",
                 format_seconds(latency_quantile(window, proc_name(proc), 0.99)).text);
    table_add(table, "%.0f", field(window, proc, "retrans"));
}

/* Returns the number of rows. */
static size_t add_procedures(struct document *document, const struct snapshot *window)
{
    struct table *table = document_table(document, "", "lrrrrrrr");
    table_add_each(table, (const char *[]){"", "calls/s", "rate", "size", "depth", "median", "99%",
                                           "retrans", NULL});
    add_procedure(table, window, PROC_READ);
    add_procedure(table, window, PROC_WRITE);
    double left[PROC_COUNT];
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++)
        left[proc] = field(window, proc, "latency_us") + field(window, proc, "calls");
    left[PROC_READ] = left[PROC_WRITE] = 0;
    size_t others = 0;
    for (; others < OTHER_PROCEDURES; others++) {
        enum proc most = PROC_NULL;
        for (enum proc proc = most; proc <= PROC_LAST; proc++)
            if (left[proc] > left[most])
                most = proc;
        if (!left[most])
            break;
        add_procedure(table, window, most);
        left[most] = 0;
    }
    return DIRECTIONS + others;
}

/* A long name keeps its end. No character is wider than its bytes are many. */
static void add_name(struct table *table, const char *name, size_t columns)
{
    char *visible = escape_visible(name);
    const char *end = visible;
    if (strlen(visible) > columns)
        end += strlen(visible) - columns + strlen("...");
    while ((*end & 0xc0) == 0x80)
        end++;
    table_add(table, "%s%s", end > visible ? "..." : "", end);
    free(visible);
}

static void add_busiest(struct document *document, const struct busy_list *list, bool files,
                        double seconds, size_t columns, size_t rows)
{
    if (!list->count)
        return;
    struct table *table = document_table(document, "", "rrrrl");
    table_add_each(table, (const char *[]){"requests/s", "     read", "  written", "waiting",
                                           files ? "file" : "process", NULL});
    for (size_t i = 0; i < list->count && i < rows; i++) {
        const struct busy_row *row = &list->items[i];
        table_add(table, "%.1f", (double)row->requests / seconds);
        add_rate(table, (double)row->bytes_read, seconds);
        add_rate(table, (double)row->bytes_written, seconds);
        table_add(table, "%.2f", (double)row->waited_us / 1e6 / seconds);
        if (files)
            add_name(table, row->name, columns);
        else if (row->process)
            table_add(table, "%d %s", row->process, row->name);
        else
            table_add(table, "(kernel, or out of sight)");
    }
}

static void add_names(struct document *document, const struct top_look *before,
                      const struct top_look *after, double seconds, size_t columns, size_t rows)
{
    struct busy_list files = busy_since(&before->busy, &after->busy, true);
    struct busy_list processes = busy_since(&before->busy, &after->busy, false);
    size_t for_processes = min_u64(processes.count, rows / 2);
    add_busiest(document, &processes, false, seconds, columns, for_processes);
    add_busiest(document, &files, true, seconds, columns, rows - for_processes);
    free(processes.items);
    free(files.items);
}

void top_view(const struct mount *mount, const struct top_look *before,
              const struct top_look *after, size_t columns, size_t lines, struct document *document)
{
    struct verdict verdict = verdict_of(&before->stats, &after->stats);
    const struct snapshot *window = &verdict.window;
    double seconds = seconds_of(window);
    document_add(document, BLOCK_HEADING, "%s on %s%s", mount->source, mount->point,
                 snapshot_get(window, "model.on") ? " (modelled link or server)" : "");
    document_add(document, BLOCK_CODE, "rsize=%s wsize=%s; %" PRIu64 " in flight; %.1f MB unsent",
                 snapshot_size_text(window, &after->settings, "rsize").text,
                 snapshot_size_text(window, &after->settings, "wsize").text,
                 snapshot_get(window, "server.in_flight"),
                 (double)snapshot_get(window, "cache.dirty_bytes") / 1e6);
    document_add(document, BLOCK_CODE, "applications waited %.0f%% of %s; limit: %s%s",
                 (double)snapshot_get(window, "wait.total_us") / 1e4 / seconds,
                 format_seconds(seconds).text, verdict_limit(&verdict),
                 snapshot_get(window, "server.down") ? " (not answering)" : "");
    size_t used = FIXED_LINES + add_procedures(document, window);
    if (after->activity)
        add_names(document, before, after, seconds,
                  max_u64(columns, FIGURE_COLUMNS + NAME_COLUMNS_MIN) - FIGURE_COLUMNS,
                  max_u64(lines, used + 2) - used);
    else
        document_add(document, BLOCK_PARAGRAPH,
                     "Only root and the user who mounted see the files and processes.");
    verdict_free(&verdict);
}
