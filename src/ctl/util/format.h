/* Measured values in words, to three significant digits. */
#pragma once

#include "base/units.h"

/* Decimal, as dd prints it: "118 MB/s". */
struct unit_text format_rate(double bytes_per_second);
/* "1.25 s", "20.4 ms", "85.0 us". */
struct unit_text format_seconds(double seconds);

static inline double to_seconds(nanos duration)
{
    return (double)duration / SECOND;
}
