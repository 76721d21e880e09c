#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool text_is(const char *text, const char *word)
{
    size_t length = strlen(word);
    text = skip_space(text);
    return strncasecmp(text, word, length) == 0 && *skip_space(text + length) == '\0';
}

/* Appends the digits at `*text` to `*number`, and multiplies `*weight` by ten for each. */
static bool read_digits(const char **text, uint64_t *number, uint64_t *weight)
{
    if (!isdigit((unsigned char)**text))
        return false;
    for (; isdigit((unsigned char)**text); ++*text) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number) ||
            (weight && __builtin_mul_overflow(*weight, 10, weight)))
            return false;
    }
    return true;
}

bool parse_quantity(const char *text, const struct unit *units, uint64_t *value)
{
    uint64_t number = 0;
    uint64_t divisor = 1;
    text = skip_space(text);
    if (!read_digits(&text, &number, NULL))
        return false;
    if (*text == '.') {
        text++;
        if (!read_digits(&text, &number, &divisor))
            return false;
    }
    while (units->suffix && !text_is(text, units->suffix))
        units++;
    if (!units->suffix || __builtin_mul_overflow(number, units->scale, &number) || number % divisor)
        return false;
    *value = number / divisor;
    return true;
}

bool parse_count(const char *text, uint64_t *count)
{
    static const struct unit none[] = {{"", 1}, {NULL, 0}};
    return !strchr(text, '.') && parse_quantity(text, none, count);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},      {"b", 1},         {"k", KIB},        {"kb", KIB},        {"kib", KIB},
        {"m", MIB},   {"mb", MIB},      {"mib", MIB},      {"g", GIB},         {"gb", GIB},
        {"gib", GIB}, {"t", KIB * GIB}, {"tb", KIB * GIB}, {"tib", KIB * GIB}, {NULL, 0},
    };
    return parse_quantity(text, units, bytes);
}

bool parse_duration(const char *text, nanos *duration)
{
    static const struct unit units[] = {
        {"", SECOND},  {"ns", 1},          {"us", MICROSECOND},  {"ms", MILLISECOND},
        {"s", SECOND}, {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND},
        {NULL, 0},
    };
    uint64_t value;
    if (!parse_quantity(text, units, &value) || value > INT64_MAX)
        return false;
    *duration = (nanos)value;
    return true;
}

/* `units` runs from the largest to one of scale 1. */
static struct unit_text format_quantity(uint64_t value, const struct unit *units)
{
    struct unit_text result;
    while (value % units->scale)
        units++;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", value / units->scale, units->suffix);
    return result;
}

struct unit_text format_size(uint64_t bytes)
{
    static const struct unit units[] = {{"G", GIB}, {"M", MIB}, {"k", KIB}, {"", 1}};
    return bytes ? format_quantity(bytes, units) : (struct unit_text){"0"};
}

struct unit_text format_duration(nanos duration)
{
    static const struct unit units[] = {
        {"s", SECOND}, {"ms", MILLISECOND}, {"us", MICROSECOND}, {"ns", 1}};
    return format_quantity((uint64_t)duration, units);
}

struct word_list join_words(const char *const *words, const char *separator,
                            const char *last_separator)
{
    struct word_list list = {""};
    for (const char *const *word = words; *word; word++) {
        size_t used = strlen(list.text);
        const char *lead = !used ? "" : word[1] ? separator : last_separator;
        snprintf(list.text + used, sizeof list.text - used, "%s%s", lead, *word);
    }
    return list;
}
