#include "ctl/mount/distribution.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/util/alloc.h"
#include "stats/histogram.h"

enum { SUMMARY_SIZES = 2 };

int size_count_compare(const void *left, const void *right)
{
    const struct size_count *a = left;
    const struct size_count *b = right;
    return a->size != b->size ? (a->size > b->size) - (a->size < b->size) : a->exact - b->exact;
}

static bool size_after(const char *key, const char *prefix, const char *kind, uint64_t *size)
{
    size_t length = strlen(prefix);
    return strncmp(key, prefix, length) == 0 && strncmp(key + length, kind, strlen(kind)) == 0 &&
           parse_count(key + length + strlen(kind), size);
}

struct sizes sizes_of(const struct snapshot *snapshot, const char *layer, const char *operation)
{
    struct sizes sizes = {0};
    char *prefix = text_printf("%s.%s", layer, operation);
    const char *key;
    json_t *value;
    json_object_foreach(snapshot->values, key, value) {
        struct size_count item = {.count = (uint64_t)json_integer_value(value)};
        item.exact = size_after(key, prefix, ".size.", &item.size);
        if (item.count && (item.exact || size_after(key, prefix, ".size_le.", &item.size)))
            *APPEND(sizes.items, sizes.count) = item;
    }
    free(prefix);
    if (sizes.count)
        qsort(sizes.items, sizes.count, sizeof *sizes.items, size_count_compare);
    return sizes;
}

static uint64_t total_of(const struct sizes *sizes)
{
    uint64_t total = 0;
    for (size_t i = 0; i < sizes->count; i++)
        total += sizes->items[i].count;
    return total;
}

void sizes_fold(struct sizes *sizes, size_t most)
{
    if (sizes->count <= most)
        return;
    uint64_t rare = total_of(sizes) / most;
    for (struct size_count *item = sizes->items; item < sizes->items + sizes->count; item++)
        if (item->count < rare && item->size != size_bucket_bound(item->size))
            *item = (struct size_count){size_bucket_bound(item->size), false, item->count};
    qsort(sizes->items, sizes->count, sizeof *sizes->items, size_count_compare);
    size_t kept = 0;
    for (size_t i = 1; i < sizes->count; i++) {
        if (size_count_compare(&sizes->items[kept], &sizes->items[i]) == 0)
            sizes->items[kept].count += sizes->items[i].count;
        else
            sizes->items[++kept] = sizes->items[i];
    }
    sizes->count = kept + 1;
}

struct unit_text size_count_label(const struct size_count *item)
{
    struct unit_text label;
    snprintf(label.text, sizeof label.text, "%s%.28s",
             item->exact ? "" : "<=", format_size(item->size).text);
    return label;
}

static int commonest_first(const void *left, const void *right)
{
    const struct size_count *a = left;
    const struct size_count *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : size_count_compare(right, left);
}

char *sizes_summary(const struct snapshot *snapshot, const char *operation)
{
    struct sizes sizes = sizes_of(snapshot, "rpc", operation);
    if (!sizes.count)
        return text_printf("none");
    qsort(sizes.items, sizes.count, sizeof *sizes.items, commonest_first);
    uint64_t total = total_of(&sizes);
    char *text = NULL;
    for (size_t i = 0; i < sizes.count && i < SUMMARY_SIZES; i++) {
        uint64_t percent = 100 * sizes.items[i].count / total;
        text_append(&text, ", ", "%s", size_count_label(&sizes.items[i]).text);
        if (sizes.count > 1)
            text_append(&text, " ", "%s%" PRIu64 "%%", percent ? "" : "<", max_u64(percent, 1));
    }
    if (sizes.count > SUMMARY_SIZES)
        text_append(&text, ", ", "...");
    free(sizes.items);
    return text;
}

static double bucket_count(const struct snapshot *snapshot, const char *proc, size_t bucket)
{
    return (double)snapshot_get(snapshot, "rpc.%s.latency_le.%" PRIu64, proc,
                                latency_bucket_bound(bucket));
}

uint64_t latency_replies(const struct snapshot *snapshot, const char *proc)
{
    double total = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        total += bucket_count(snapshot, proc, i);
    return (uint64_t)total;
}

double latency_quantile(const struct snapshot *snapshot, const char *proc, double fraction)
{
    double rank = ceil(fraction * (double)latency_replies(snapshot, proc));
    double slowest = (double)snapshot_get(snapshot, "rpc.%s.latency_max_us", proc);
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        double count = bucket_count(snapshot, proc, i);
        if (count > 0 && rank <= count) {
            double low = i ? (double)latency_bucket_bound(i - 1) : 0;
            double high = fmax(low, fmin((double)latency_bucket_bound(i), slowest));
            return (low + (high - low) * rank / count) / 1e6;
        }
        rank -= count;
    }
    return 0;
}

double latency_mean(const struct snapshot *snapshot, const char *proc, const char *field)
{
    double calls = (double)latency_replies(snapshot, proc);
    return calls > 0 ? (double)snapshot_get(snapshot, "rpc.%s.%s", proc, field) / calls / 1e6 : 0;
}

double latency_round_trip(const struct snapshot *snapshot, const char *proc)
{
    return fmax(0, latency_mean(snapshot, proc, "latency_us") -
                       latency_mean(snapshot, proc, "queue_us"));
}

double latency_of_opening(const struct snapshot *snapshot)
{
    static const char *const procs[] = {"access", "open", "getattr", "lookup", "create"};
    double seconds = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(procs) && seconds <= 0; i++)
        seconds = latency_round_trip(snapshot, procs[i]);
    return seconds;
}
