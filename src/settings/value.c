#include "settings/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define KBIT UINT64_C(1000)
#define MBIT (1000 * KBIT)
#define GBIT (1000 * MBIT)
#define PERCENT (CERTAIN / 100)

static struct unit_text format_with_suffix(uint64_t value, const char *suffix)
{
    struct unit_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", value, suffix);
    return result;
}

static struct unit_text format_plain(uint64_t value)
{
    return format_with_suffix(value, "");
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

static bool parse_seconds(const char *text, uint64_t *value)
{
    if (!parse_count(text, value) || *value > UINT32_MAX)
        return false;
    *value = min_u64(*value, SECONDS_MAX) * SECOND;
    return true;
}

static struct unit_text format_whole_seconds(uint64_t value)
{
    return format_plain(value / SECOND);
}

/* For kinds in which any other bare number would be ambiguous. */
static bool parse_zero(const char *text, uint64_t *value)
{
    return parse_count(text, value) && *value == 0;
}

static bool parse_bit_rate(const char *text, uint64_t *value)
{
    static const struct unit units[] = {
        {"bit", 1},     {"bit/s", 1},     {"b/s", 1},     {"bps", 1},     {"kbit", KBIT},
        {"kb/s", KBIT}, {"kbit/s", KBIT}, {"kbps", KBIT}, {"mbit", MBIT}, {"mbit/s", MBIT},
        {"mb/s", MBIT}, {"mbps", MBIT},   {"gbit", GBIT}, {"gb/s", GBIT}, {"gbit/s", GBIT},
        {"gbps", GBIT}, {NULL, 0},
    };
    bool means_bytes = strstr(text, "B/") || strstr(text, "Bps");
    return parse_zero(text, value) || (!means_bytes && parse_quantity(text, units, value));
}

static struct unit_text format_bit_rate(uint64_t value)
{
    static const struct unit units[] = {{"Gbit", GBIT}, {"Mbit", MBIT}, {"kbit", KBIT}, {"bit", 1}};
    const struct unit *unit = units;
    while (value % unit->scale)
        unit++;
    return format_with_suffix(value / unit->scale, value ? unit->suffix : "");
}

static bool parse_byte_rate(const char *text, uint64_t *value)
{
    const char *slash = strchr(text, '/');
    if (!slash)
        return parse_size(text, value);
    char size[64];
    int length = snprintf(size, sizeof size, "%.*s", (int)(slash - text), text);
    bool means_bits = slash > text && slash[-1] == 'b';
    return (size_t)length < sizeof size && !means_bits && text_is(slash, "/s") &&
           parse_size(size, value);
}

static bool parse_chance(const char *text, uint64_t *value)
{
    static const struct unit units[] = {{"%", PERCENT}, {NULL, 0}};
    return parse_zero(text, value) || parse_quantity(text, units, value);
}

static struct unit_text format_chance(uint64_t value)
{
    struct unit_text result;
    uint16_t fraction = (uint16_t)(value % PERCENT);
    int digits = 4;
    for (; digits && fraction % 10 == 0; digits--)
        fraction /= 10;
    snprintf(result.text, sizeof result.text, "%u%s%.*u%%", (unsigned)(value / PERCENT),
             digits ? "." : "", digits, fraction);
    return result;
}

const struct value_kind size_kind = {"a size", parse_size, format_plain, format_size};
const struct value_kind count_kind = {"a count", parse_count, format_plain, format_plain};
const struct value_kind duration_kind = {"a duration", parse_nanos, format_nanos, format_nanos};
const struct value_kind seconds_kind = {"a number of seconds", parse_seconds, format_whole_seconds,
                                        format_whole_seconds};
const struct value_kind bit_rate_kind = {"a bit rate, such as 100Mbit,", parse_bit_rate,
                                         format_bit_rate, format_bit_rate};
const struct value_kind byte_rate_kind = {"bytes a second", parse_byte_rate, format_plain,
                                          format_size};
const struct value_kind chance_kind = {"a percentage", parse_chance, format_chance, format_chance};
