#include "ctl/util/format.h"

#include <stdio.h>

/* `value` is in the first of `units`, and each further one is a thousand times larger. */
static struct unit_text format_scaled(double value, const char *const *units)
{
    for (; value >= 999.5 && units[1]; units++)
        value /= 1000;
    int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    struct unit_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, *units);
    return result;
}

struct unit_text format_rate(double bytes_per_second)
{
    static const char *const units[] = {"B/s", "kB/s", "MB/s", "GB/s", NULL};
    return format_scaled(bytes_per_second, units);
}

struct unit_text format_seconds(double seconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return format_scaled(seconds * 1e9, units);
}
