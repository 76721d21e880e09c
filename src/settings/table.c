#include "settings/table.h"

#include <string.h>

#include "settings/profile.h"
#include "settings/value.h"

static const char *const switch_words[] = {"auto", "on", "off", NULL};
static const char *const wcluster_words[] = {"on", "off", "whole", NULL};
static const char *const stable_words[] = {"off", "data", "file", NULL};
static const char *const prefetch_words[] = {"auto", "off", NULL};
static const char *const cto_words[] = {"on", "off", NULL};
static const char *const lookupcache_words[] = {"all", "positive", "none", NULL};
static const char *const duplex_words[] = {"full", "shared", NULL};

#define FIELD(field) .name = #field, .offset = offsetof(struct tunables, field)
#define NUMBER(field, of_kind, from, to)                                                           \
    FIELD(field), .kind = &(of_kind), .min = (from), .max = (to)
#define CACHE_TIME(field) NUMBER(field, seconds_kind, 0, SECONDS_MAX *SECOND)
#define MODEL_FIELD(field)                                                                         \
    .name = #field, .offset = offsetof(struct tunables, model.field), .of_model = true
#define MODEL(field, of_kind, from, to)                                                            \
    MODEL_FIELD(field), .kind = &(of_kind), .min = (from), .max = (to)

const struct tunable tunable_table[] = {
    {NUMBER(rsize, size_kind, TRANSFER_MIN, TRANSFER_MAX), .allows_zero = true, .allows_auto = true,
     .help = "Size of a READ, never rounded; 0 is the server's choice, and auto is learned"},
    {NUMBER(wsize, size_kind, TRANSFER_MIN, TRANSFER_MAX), .allows_zero = true, .allows_auto = true,
     .help = "Size of a WRITE, never rounded; 0 is the server's choice, and auto is learned"},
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
     .help = "The kernel's page cache, chosen at open; auto skips it for O_WRONLY"},
    {NUMBER(blksize, size_kind, TRANSFER_MIN, 64 * MIB), .initial = "128k",
     .help = "The block size that stat reports"},
    {NUMBER(cache_size, size_kind, MIB, 1024 * GIB), .initial = "256M",
     .help = "Memory for prefetched, dirty and uncommitted data"},
    {NUMBER(dirty_age, duration_kind, 0, 3600 * SECOND), .initial = "5s",
     .help = "Longest time written data waits before it is sent and committed"},
    {FIELD(prefetch), .words = prefetch_words, .initial = "auto",
     .help = "Keep listings, and fetch them and small files before they are asked for"},
    {CACHE_TIME(acregmin), .initial = "3", .help = "Least time to cache a file's attributes"},
    {CACHE_TIME(acregmax), .initial = "60", .help = "Most time to cache a file's attributes"},
    {CACHE_TIME(acdirmin), .initial = "30", .help = "Least time to cache a directory's attributes"},
    {CACHE_TIME(acdirmax), .initial = "60", .help = "Most time to cache a directory's attributes"},
    {FIELD(cto), .words = cto_words, .initial = "on",
     .help = "Ask the server at each open whether another client has made a change"},
    {FIELD(lookupcache), .words = lookupcache_words, .initial = "all",
     .help = "Cache the names that exist and those that do not, only the former, or neither"},
    {FIELD(profile), .words = profile_names, .initial = "none",
     .help = "A named set of tunables; when mounting, also a file's path"},
    {MODEL(link_rtt, duration_kind, 0, 10 * SECOND), .initial = "0", .help = "Model: round trip"},
    {MODEL(link_bandwidth, bit_rate_kind, 1000, UINT64_C(1000000000000)), .allows_zero = true,
     .initial = "0", .help = "Model: speed of the link; 0 is unlimited"},
    {MODEL_FIELD(link_duplex), .words = duplex_words, .initial = "full",
     .help = "Model: each direction has the bandwidth (full), or both have it together (shared)"},
    {MODEL(link_mtu, size_kind, 68, 64 * KIB), .initial = "1500",
     .help = "Model: largest IP fragment"},
    {MODEL(link_overhead, size_kind, 0, KIB), .initial = "38",
     .help = "Model: bytes on the link around each fragment"},
    {MODEL(link_loss, chance_kind, 0, CERTAIN), .initial = "0%",
     .help = "Model: chance of losing each fragment, which costs its RPC a timeout"},
    {MODEL(link_burst, count_kind, 0, 65536), .initial = "8",
     .help = "Model: fragments of one reply that the client can take in a row"},
    {MODEL(link_burst_loss, chance_kind, 0, CERTAIN), .initial = "0%",
     .help = "Model: chance that the client drops each fragment beyond link_burst"},
    {MODEL(link_timeout, duration_kind, MILLISECOND, 60 * SECOND), .allows_auto = true,
     .initial = "auto",
     .help = "Model: wait before a lost RPC is sent again; auto adapts as proto=udp does"},
    {MODEL(link_seed, count_kind, 0, UINT32_MAX), .initial = "1",
     .help = "Model: seed of the losses"},
    {MODEL(server_rpc_time, duration_kind, 0, 10 * SECOND), .initial = "0",
     .help = "Model: the server's work for each RPC, done one at a time"},
    {MODEL(server_transfer_max, size_kind, TRANSFER_MIN, TRANSFER_MAX), .allows_zero = true,
     .initial = "0",
     .help = "Model: the server's limit for rsize and wsize; 0 is the real server's"},
    {MODEL(disk_sync_time, duration_kind, 0, 10 * SECOND), .initial = "0",
     .help = "Model: cost of a stable WRITE, a COMMIT or a change of metadata"},
    {MODEL(disk_seek_time, duration_kind, 0, 10 * SECOND), .initial = "0",
     .help = "Model: cost of a READ or WRITE that does not continue the one before"},
    {MODEL(disk_read_rate, byte_rate_kind, KIB, 1024 * GIB), .allows_zero = true, .initial = "0",
     .help = "Model: speed at which the disk reads; 0 is unlimited"},
    {MODEL(disk_write_rate, byte_rate_kind, KIB, 1024 * GIB), .allows_zero = true, .initial = "0",
     .help = "Model: speed at which the disk writes; 0 is unlimited"},
};

const size_t tunable_count = ARRAY_LENGTH(tunable_table);

_Static_assert(sizeof(enum wcluster) == sizeof(unsigned), "choices are stored as unsigned");
_Static_assert(ARRAY_LENGTH(tunable_table) <= 64, "a tunable_set has a bit for each");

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
    values.given = 0;
    return values;
}

tunable_set tunable_bit(const struct tunable *tunable)
{
    return UINT64_C(1) << (tunable - tunable_table);
}

tunable_set tunables_of_model(void)
{
    tunable_set set = 0;
    for (size_t i = 0; i < tunable_count; i++)
        if (tunable_table[i].of_model)
            set |= tunable_bit(&tunable_table[i]);
    return set;
}

void tunables_copy(struct tunables *to, const struct tunables *from, tunable_set set)
{
    for (size_t i = 0; i < tunable_count; i++)
        if (set & tunable_bit(&tunable_table[i]))
            store(&tunable_table[i], to, load(&tunable_table[i], from));
}

tunable_set tunables_differing(const struct tunables *a, const struct tunables *b)
{
    tunable_set set = 0;
    for (size_t i = 0; i < tunable_count; i++)
        if (load(&tunable_table[i], a) != load(&tunable_table[i], b))
            set |= tunable_bit(&tunable_table[i]);
    return set;
}

const char *const actimeo_parts[] = {"acregmin", "acregmax", "acdirmin", "acdirmax", NULL};

bool actimeo_parse(const char *text, struct tunables *values, struct error *error)
{
    for (const char *const *name = actimeo_parts; *name; name++)
        if (!tunable_parse(tunable_find(*name), text, values, error))
            return error_set(error, "bad value '%.64s' for actimeo: use %s", text,
                             tunable_allowed(tunable_find(*name)).text);
    return true;
}

static void settle_bounds(nanos *min, nanos *max, bool max_chosen)
{
    if (!max_chosen)
        *max = max_i64(*max, *min);
    *min = min_i64(*min, *max);
}

void cache_times_settle(struct tunables *values, tunable_set chosen)
{
    settle_bounds(&values->acregmin, &values->acregmax,
                  chosen & tunable_bit(tunable_find("acregmax")));
    settle_bounds(&values->acdirmin, &values->acdirmax,
                  chosen & tunable_bit(tunable_find("acdirmax")));
}

bool model_is_on(const struct model_tunables *model)
{
    return model->link_rtt || model->link_bandwidth || model->link_loss || model->link_burst_loss ||
           model->server_rpc_time || model->server_transfer_max || model->disk_sync_time ||
           model->disk_seek_time || model->disk_read_rate || model->disk_write_rate;
}

bool model_parse(const char *text, struct tunables *values, struct error *error)
{
    if (!text_is(text, "off") && !text_is(text, "default"))
        return error_set(error,
                         "bad value '%.64s' for model: use off; a profile, or a setting such as "
                         "link_rtt, turns it on",
                         text);
    values->model = tunables_default().model;
    values->given |= tunables_of_model();
    return true;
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
    if (text_is(text, "default"))
        text = tunable->initial ? tunable->initial : "0";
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
    if (!tunable->kind->parse(text, value))
        return false;
    return (*value >= tunable->min && *value <= tunable->max) || (tunable->allows_zero && !*value);
}

bool tunable_parse(const struct tunable *tunable, const char *text, struct tunables *values,
                   struct error *error)
{
    uint64_t value;
    if (!read_value(tunable, text, &value))
        return error_set(error, "bad value '%.64s' for %s: use %s", text, tunable->name,
                         tunable_allowed(tunable).text);
    store(tunable, values, value);
    values->given |= tunable_bit(tunable);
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
    struct tunable_text result;
    if (!tunable->kind)
        snprintf(result.text, sizeof result.text, "%s",
                 join_words(tunable->words, ", ", " or ").text);
    else
        snprintf(result.text, sizeof result.text, "%s%s%s%s from %s to %s",
                 tunable->allows_auto ? "auto, " : "", tunable->allows_zero ? "0, " : "",
                 tunable->allows_auto || tunable->allows_zero ? "or " : "", tunable->kind->noun,
                 tunable->kind->format_limit(tunable->min).text,
                 tunable->kind->format_limit(tunable->max).text);
    return result;
}

void tunables_print(const struct tunables *values, tunable_set set, FILE *out)
{
    for (const struct tunable *row = tunable_table; row < tunable_table + tunable_count; row++)
        if (set & tunable_bit(row))
            fprintf(out, "%s=%s\n", row->name, tunable_format(row, values).text);
}

void tunables_print_help(FILE *out)
{
    for (size_t i = 0; i < tunable_count; i++) {
        const struct tunable *tunable = &tunable_table[i];
        fprintf(out, "  %-19s %s\n  %-19s %s; default %s\n", tunable->name, tunable->help, "",
                tunable_allowed(tunable).text,
                tunable->initial ? tunable->initial : "the server's preferred size");
    }
    fprintf(out, "  %-19s %s\n", "actimeo=N", "Sets all four cache times");
    fprintf(out, "  %-19s %s\n", "model=off",
            "Puts every setting of the model back to its default");
}
