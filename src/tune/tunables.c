#include "tune/tunables.h"

#include <inttypes.h>
#include <string.h>

/* How the numbers of one kind are written. Tunables without a kind choose among words. */
struct value_kind {
    const char *noun;
    bool (*parse)(const char *text, uint64_t *value);
    struct unit_text (*format)(uint64_t value);
    struct unit_text (*format_limit)(uint64_t value);
};

static struct unit_text format_plain(uint64_t value)
{
    struct unit_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64, value);
    return result;
}

static bool parse_nanos(const char *text, uint64_t *value)
{
    nanos duration;
    if (!parse_duration(text, &duration))
        return false;
    *value = (uint64_t)duration;
    return true;
}

static struct unit_text format_nanos(uint64_t value)
{
    return format_duration((nanos)value);
}

static const struct value_kind size_kind = {"a size", parse_size, format_plain, format_size};
static const struct value_kind count_kind = {"a count", parse_count, format_plain, format_plain};
static const struct value_kind duration_kind = {"a duration", parse_nanos, format_nanos,
                                                format_nanos};

static const char *const switch_words[] = {"auto", "on", "off", NULL};
static const char *const wcluster_words[] = {"on", "off", "whole", NULL};
static const char *const stable_words[] = {"off", "data", "file", NULL};

#define FIELD(field) .name = #field, .offset = offsetof(struct tunables, field)
#define NUMBER(field, of_kind, from, to)                                                           \
    FIELD(field), .kind = &(of_kind), .min = (from), .max = (to)

const struct tunable tunable_table[] = {
    {NUMBER(rsize, size_kind, TRANSFER_MIN, TRANSFER_MAX), .help = "Size of a READ, never rounded"},
    {NUMBER(wsize, size_kind, TRANSFER_MIN, TRANSFER_MAX),
     .help = "Size of a WRITE, never rounded"},
    {NUMBER(readahead, size_kind, 0, GIB), .allows_auto = true, .initial = "auto",
     .help = "Window fetched ahead of a sequential reader"},
    {FIELD(rcluster), .words = switch_words, .initial = "auto",
     .help = "Fetch whole rsize blocks; auto does so for sequential readers"},
    {FIELD(wcluster), .words = wcluster_words, .initial = "on",
     .help = "Gather adjacent writes up to wsize; whole never splits one to fill a WRITE"},
    {NUMBER(wbuffer, size_kind, 0, TRANSFER_MAX), .initial = "1k",
     .help = "With wcluster=whole, writes smaller than this gather only up to it"},
    {NUMBER(rdepth, count_kind, 1, DEPTH_MAX), .allows_auto = true, .initial = "auto",
     .help = "Most READs in flight"},
    {NUMBER(wdepth, count_kind, 1, DEPTH_MAX), .allows_auto = true, .initial = "auto",
     .help = "Most WRITEs in flight"},
    {FIELD(stable), .words = stable_words, .initial = "off",
     .help = "Write UNSTABLE and COMMIT later (off), DATA_SYNC (data) or FILE_SYNC (file)"},
    {FIELD(pagecache), .words = switch_words, .initial = "auto",
     .help = "The kernel's page cache, chosen at open; auto skips it for O_WRONLY and O_DIRECT"},
    {NUMBER(blksize, size_kind, TRANSFER_MIN, 64 * MIB), .initial = "128k",
     .help = "The block size that stat reports"},
    {NUMBER(cache_size, size_kind, MIB, 1024 * GIB), .initial = "256M",
     .help = "Memory for prefetched, dirty and uncommitted data"},
    {NUMBER(dirty_age, duration_kind, 0, 3600 * SECOND), .initial = "5s",
     .help = "Longest time written data waits before it is sent and committed"},
};

const size_t tunable_count = ARRAY_LENGTH(tunable_table);

_Static_assert(sizeof(enum wcluster) == sizeof(unsigned), "choices are stored as unsigned");

static uint64_t load(const struct tunable *tunable, const struct tunables *values)
{
    const void *field = (const char *)values + tunable->offset;
    return tunable->kind ? *(const uint64_t *)field : *(const unsigned *)field;
}

static void store(const struct tunable *tunable, struct tunables *values, uint64_t value)
{
    void *field = (char *)values + tunable->offset;
    if (tunable->kind)
        *(uint64_t *)field = value;
    else
        *(unsigned *)field = (unsigned)value;
}

struct tunables tunables_default(void)
{
    struct tunables values = {0};
    struct error unused;
    for (size_t i = 0; i < tunable_count; i++)
        if (tunable_table[i].initial)
            tunable_parse(&tunable_table[i], tunable_table[i].initial, &values, &unused);
    return values;
}

const struct tunable *tunable_find(const char *name)
{
    for (size_t i = 0; i < tunable_count; i++)
        if (strcmp(tunable_table[i].name, name) == 0)
            return &tunable_table[i];
    return NULL;
}

static bool read_value(const struct tunable *tunable, const char *text, uint64_t *value)
{
    if (!tunable->kind) {
        for (*value = 0; tunable->words[*value]; ++*value)
            if (text_is(text, tunable->words[*value]))
                return true;
        return false;
    }
    if (tunable->allows_auto && text_is(text, "auto")) {
        *value = AUTO;
        return true;
    }
    return tunable->kind->parse(text, value) && *value >= tunable->min && *value <= tunable->max;
}

bool tunable_parse(const struct tunable *tunable, const char *text, struct tunables *values,
                   struct error *error)
{
    uint64_t value;
    if (!read_value(tunable, text, &value))
        return error_set(error, "bad value '%.64s' for %s: use %s", text, tunable->name,
                         tunable_allowed(tunable).text);
    store(tunable, values, value);
    return true;
}

struct tunable_text tunable_format(const struct tunable *tunable, const struct tunables *values)
{
    struct tunable_text result;
    uint64_t value = load(tunable, values);
    if (!tunable->kind)
        snprintf(result.text, sizeof result.text, "%s", tunable->words[value]);
    else
        snprintf(result.text, sizeof result.text, "%s",
                 value == AUTO ? "auto" : tunable->kind->format(value).text);
    return result;
}

struct tunable_text tunable_allowed(const struct tunable *tunable)
{
    struct tunable_text result = {""};
    if (tunable->kind) {
        snprintf(result.text, sizeof result.text, "%s%s from %s to %s",
                 tunable->allows_auto ? "auto, or " : "", tunable->kind->noun,
                 tunable->kind->format_limit(tunable->min).text,
                 tunable->kind->format_limit(tunable->max).text);
        return result;
    }
    for (const char *const *word = tunable->words; *word; word++) {
        size_t used = strlen(result.text);
        const char *separator = !used ? "" : word[1] ? ", " : " or ";
        snprintf(result.text + used, sizeof result.text - used, "%s%s", separator, *word);
    }
    return result;
}

void tunables_print_help(FILE *out)
{
    for (size_t i = 0; i < tunable_count; i++) {
        const struct tunable *tunable = &tunable_table[i];
        fprintf(out, "  %-14s %s\n  %-14s %s; default %s\n", tunable->name, tunable->help, "",
                tunable_allowed(tunable).text,
                tunable->initial ? tunable->initial : "the server's preferred size");
    }
}
