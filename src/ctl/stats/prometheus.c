/* Prometheus's text format. Names follow from the keys, so a new statistic needs no change here. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/render/escape.h"
#include "ctl/stats/sample.h"
#include "ctl/util/alloc.h"
#include "stats/histogram.h"
#include "stats/proc.h"

/* The format wants all lines of a metric together, so they are gathered first. */
struct exposition {
    json_t *families; /* For each metric's name, its lines. */
    char *mount_labels;
};

struct family {
    const char *name;
    const char *type;
    const char *help;
};

static char *label_value(const char *text)
{
    char *visible = escape_visible(text);
    char *quoted = allocate(2 * strlen(visible) + 1);
    char *end = quoted;
    for (const char *next = visible; *next; *end++ = *next++)
        if (*next == '"' || *next == '\\')
            *end++ = '\\';
    free(visible);
    return quoted;
}

/* `labels` is empty or starts with a comma. */
static void add(struct exposition *exposition, const struct family *family, const char *suffix,
                const char *labels, double value)
{
    json_t *lines = json_object_get(exposition->families, family->name);
    if (!lines) {
        lines =
            json_pack("[oo]", json_sprintf("# HELP nfschunkfs_%s %s", family->name, family->help),
                      json_sprintf("# TYPE nfschunkfs_%s %s", family->name, family->type));
        json_object_set_new(exposition->families, family->name, lines);
    }
    json_array_append_new(lines, json_sprintf("nfschunkfs_%s%s{%s%s} %.16g", family->name, suffix,
                                              exposition->mount_labels, labels, value));
}

/* `path` is the key without the parts that became labels. */
static void add_plain(struct exposition *exposition, const char *key, const char *path,
                      const char *labels, double value)
{
    size_t length = strlen(path);
    bool microseconds = length > 3 && strcmp(path + length - 3, "_us") == 0;
    bool gauge = snapshot_key_is_gauge(key);
    char *name = text_printf("%.*s%s%s", (int)(length - (microseconds ? 3 : 0)), path,
                             microseconds ? "_seconds" : "", gauge ? "" : "_total");
    for (char *dot; (dot = strchr(name, '.'));)
        *dot = '_';
    char *help = text_printf("The statistic %s of an nfschunkfs mount.", path);
    add(exposition, &(struct family){name, gauge ? "gauge" : "counter", help}, "", labels,
        microseconds ? value / 1e6 : value);
    free(help);
    free(name);
}

/* LAYER.PROC.FIELD[.DETAIL] becomes LAYER_FIELD{proc, size or reason}. */
static void add_statistic(struct exposition *exposition, const char *key, double value)
{
    char *copy = text_printf("%s", key);
    char *detail = copy;
    const char *layer = strsep(&detail, ".");
    const char *proc = strsep(&detail, ".");
    const char *field = strsep(&detail, ".");
    if (!field || (strcmp(layer, "rpc") != 0 && strcmp(layer, "app") != 0)) {
        add_plain(exposition, key, key, "", value);
    } else if (strcmp(field, "latency_le") != 0 && strcmp(field, "latency_us") != 0) {
        char *path = text_printf("%s.%s", layer, field);
        char *labels = text_printf(",op=\"%s\"", proc);
        if (detail)
            text_append(&labels, ",", "%s=\"%s\"", strcmp(field, "short") ? "size" : "reason",
                        detail);
        add_plain(exposition, key, path, labels, value);
        free(labels);
        free(path);
    }
    free(copy);
}

static void add_latencies(struct exposition *exposition, const struct snapshot *stats,
                          const char *proc)
{
    static const struct family family = {"rpc_latency_seconds", "histogram",
                                         "Time from the submission of an RPC to its reply."};
    uint64_t total = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        uint64_t bound = latency_bucket_bound(i);
        total += snapshot_get(stats, "rpc.%s.latency_le.%" PRIu64, proc, bound);
        char *labels = i == LATENCY_BUCKETS - 1
                           ? text_printf(",op=\"%s\",le=\"+Inf\"", proc)
                           : text_printf(",op=\"%s\",le=\"%.9g\"", proc, (double)bound / 1e6);
        add(exposition, &family, "_bucket", labels, (double)total);
        free(labels);
    }
    char *labels = text_printf(",op=\"%s\"", proc);
    add(exposition, &family, "_sum", labels,
        (double)snapshot_get(stats, "rpc.%s.latency_us", proc) / 1e6);
    add(exposition, &family, "_count", labels, (double)total);
    free(labels);
}

static void add_sample(struct exposition *exposition, const struct sample *sample)
{
    static const struct family sizes[] = {
        {"rsize_bytes", "gauge", "The size in force for READs."},
        {"wsize_bytes", "gauge", "The size in force for WRITEs."}};
    char *point = label_value(sample->mount->point);
    char *source = label_value(sample->mount->source);
    exposition->mount_labels = text_printf("mountpoint=\"%s\",source=\"%s\"", point, source);
    add(exposition, &sizes[0], "", "",
        (double)snapshot_size(&sample->total, &sample->settings, "rsize"));
    add(exposition, &sizes[1], "", "",
        (double)snapshot_size(&sample->total, &sample->settings, "wsize"));
    const char *key;
    json_t *value;
    json_object_foreach(sample->total.values, key, value)
        add_statistic(exposition, key, json_number_value(value));
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++)
        if (snapshot_get(&sample->total, "rpc.%s.calls", proc_name(proc)))
            add_latencies(exposition, &sample->total, proc_name(proc));
    free(exposition->mount_labels);
    free(source);
    free(point);
}

void samples_print_prometheus(const struct sample *samples, size_t count, FILE *out)
{
    struct exposition exposition = {.families = json_object()};
    for (size_t i = 0; i < count; i++)
        add_sample(&exposition, &samples[i]);
    const char *name;
    json_t *lines;
    json_object_foreach(exposition.families, name, lines)
        for (size_t i = 0; i < json_array_size(lines); i++)
            fprintf(out, "%s\n", json_string_value(json_array_get(lines, i)));
    json_decref(exposition.families);
}
