#include "ctl/mount/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/util/alloc.h"
#include "stats/proc.h"

static void put(struct snapshot *snapshot, const char *key, uint64_t value)
{
    if (!snapshot->values)
        snapshot->values = json_object();
    json_object_set_new(snapshot->values, key, json_integer((json_int_t)value));
}

static uint64_t number(const json_t *value)
{
    return (uint64_t)json_integer_value(value);
}

struct snapshot snapshot_parse(const char *text)
{
    struct snapshot snapshot = {json_object()};
    char *copy = text_printf("%s", text);
    char *rest = copy;
    for (char *digits; (digits = strsep(&rest, "\n"));) {
        const char *key = strsep(&digits, " ");
        uint64_t value;
        if (digits && parse_count(digits, &value))
            put(&snapshot, key, value);
    }
    free(copy);
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    json_decref(snapshot->values);
    snapshot->values = NULL;
}

uint64_t snapshot_get(const struct snapshot *snapshot, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *key = text_vprintf(format, arguments);
    va_end(arguments);
    uint64_t value = number(json_object_get(snapshot->values, key));
    free(key);
    return value;
}

uint64_t snapshot_total(const struct snapshot *snapshot, const char *field)
{
    uint64_t total = 0;
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++)
        total += snapshot_get(snapshot, "rpc.%s.%s", proc_name(proc), field);
    return total;
}

uint64_t snapshot_size(const struct snapshot *snapshot, const struct setting_list *settings,
                       const char *name)
{
    return settings_is(settings, name, "auto") ? snapshot_get(snapshot, "auto.%s", name)
                                               : settings_number(settings, name);
}

struct unit_text snapshot_size_text(const struct snapshot *snapshot,
                                    const struct setting_list *settings, const char *name)
{
    struct unit_text size = format_size(snapshot_size(snapshot, settings, name));
    struct unit_text result = size;
    if (settings_is(settings, name, "auto"))
        snprintf(result.text, sizeof result.text, "auto (%.16s)", size.text);
    return result;
}

uint64_t snapshot_retransmissions(const struct snapshot *snapshot)
{
    return snapshot_total(snapshot, "retrans") + snapshot_get(snapshot, "model.retrans");
}

bool snapshot_key_is_gauge(const char *key)
{
    static const char *const gauges[] = {
        "time.mounted_us", "model.on",          "server.down",          "cache.nodes",
        "cache.bytes",     "cache.dirty_bytes", "cache.unstable_bytes", "server.slots",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(gauges); i++)
        if (strcmp(key, gauges[i]) == 0)
            return true;
    return strstr(key, "in_flight") || strstr(key, "_max_") || strstr(key, "auto.") == key;
}

static int64_t reset_time_us(const struct snapshot *snapshot)
{
    return (int64_t)snapshot_get(snapshot, "time.mounted_us") -
           (int64_t)snapshot_get(snapshot, "time.counted_us");
}

bool snapshot_was_reset(const struct snapshot *before, const struct snapshot *after)
{
    /* The two times are rounded apart, so their difference wavers by one. */
    return llabs(reset_time_us(after) - reset_time_us(before)) > 1;
}

uint64_t size_bucket_bound(uint64_t size)
{
    uint64_t bound = 1;
    while (bound < size && bound < GIB)
        bound *= 2;
    return bound;
}

/* The mount moves a rare size to its bucket when it needs the room. That is no new traffic. */
static void discount_eviction(struct snapshot *difference, const char *key, uint64_t count)
{
    const char *suffix = strstr(key, ".size.");
    uint64_t size;
    if (!suffix || !parse_count(suffix + strlen(".size."), &size))
        return;
    uint64_t bound = size_bucket_bound(size);
    char *bucket = text_printf("%.*s.size_le.%" PRIu64, (int)(suffix - key), key, bound);
    uint64_t counted = number(json_object_get(difference->values, bucket));
    if (counted)
        put(difference, bucket, counted - min_u64(counted, count));
    free(bucket);
}

struct snapshot snapshot_since(const struct snapshot *before, const struct snapshot *after)
{
    struct snapshot difference = {json_copy(after->values)};
    if (snapshot_was_reset(before, after))
        return difference;
    const char *key;
    json_t *value;
    json_object_foreach(before->values, key, value) {
        uint64_t now = number(json_object_get(after->values, key));
        if (now && !snapshot_key_is_gauge(key))
            put(&difference, key, now - min_u64(now, number(value)));
    }
    json_object_foreach(before->values, key, value)
        if (!number(json_object_get(after->values, key)))
            discount_eviction(&difference, key, number(value));
    return difference;
}

void snapshot_add(struct snapshot *total, const struct snapshot *difference)
{
    const char *key;
    json_t *value;
    json_object_foreach(difference->values, key, value) {
        uint64_t old = number(json_object_get(total->values, key));
        if (number(value))
            put(total, key,
                snapshot_key_is_gauge(key) ? max_u64(old, number(value)) : old + number(value));
    }
}
