#include "ctl/measure/estimate.h"

#include <math.h>
#include <stdlib.h>

#define CONFIDENCE 0.95
/* Runs differ a little in length, which alone moves a rate by about this much. */
#define RESOLUTION 0.02

enum { FIRM_COUNT = 3 };

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/*
 * Each value falls below the true median with probability one half, so the chance that the median
 * lies outside all but the `trim` lowest and highest is a binomial tail. Trims as far as it may.
 */
struct estimate estimate_median(double *values, size_t count)
{
    if (!count)
        return (struct estimate){0};
    qsort(values, count, sizeof *values, compare);
    size_t trim = 0;
    double term = pow(0.5, (double)count);
    double tail = term;
    for (;;) {
        term *= (double)(count - trim) / (double)(trim + 1);
        if (1 - 2 * (tail + term) < CONFIDENCE)
            break;
        tail += term;
        trim++;
    }
    /* For a normal distribution, in terms of the distance between its quartiles. */
    double error = 0.93 * (values[count - 1 - count / 4] - values[count / 4]) / sqrt((double)count);
    return (struct estimate){
        .median = (values[(count - 1) / 2] + values[count / 2]) / 2,
        .error = error,
        .low = values[trim],
        .high = values[count - 1 - trim],
        .confidence = 1 - 2 * tail,
        .count = count,
    };
}

bool estimate_is_firm(const struct estimate *estimate)
{
    return estimate->count >= FIRM_COUNT;
}

bool estimate_is_below(const struct estimate *lower, const struct estimate *higher)
{
    return estimate_is_firm(lower) && estimate_is_firm(higher) && lower->high < higher->low &&
           lower->median < (1 - RESOLUTION) * higher->median;
}

struct line_fit fit_line(const double *x, const double *y, size_t count)
{
    struct {
        double w, x, y, xx, xy;
    } sum = {0};
    for (size_t i = 0; i < count; i++) {
        double weight = y[i] > 0 ? 1 / (y[i] * y[i]) : 0;
        sum.w += weight;
        sum.x += weight * x[i];
        sum.y += weight * y[i];
        sum.xx += weight * x[i] * x[i];
        sum.xy += weight * x[i] * y[i];
    }
    if (sum.w <= 0)
        return (struct line_fit){0};
    double spread = sum.w * sum.xx - sum.x * sum.x;
    bool x_varies = spread > 1e-9 * sum.w * sum.xx;
    double slope = x_varies ? fmax(0, (sum.w * sum.xy - sum.x * sum.y) / spread) : 0;
    double intercept = (sum.y - slope * sum.x) / sum.w;
    return intercept < 0 ? (struct line_fit){0, sum.xy / sum.xx}
                         : (struct line_fit){intercept, slope};
}

double median_over_time(double *waits, size_t count, double pause)
{
    qsort(waits, count, sizeof *waits, compare);
    double left = 0;
    for (size_t i = 0; i < count; i++)
        left += (waits[i] + pause) / 2;
    size_t i = 0;
    while (i + 1 < count && (left -= waits[i] + pause) > 0)
        i++;
    return waits[i];
}
