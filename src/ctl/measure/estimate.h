/* Statistics for a few noisy measurements, with no assumption about their distribution. */
#pragma once

#include "base/util.h"

/* A median and an interval that holds the true one with probability `confidence`. */
struct estimate {
    double median;
    double low;
    double high;
    double confidence; /* At least 0.95 from six values on. */
    size_t count;
    double error; /* The median's standard error, which a few outliers do not move. */
};

/* Sorts `values`. All zero if there are none. */
struct estimate estimate_median(double *values, size_t count);
/* Whether there are enough values to compare it with another. */
bool estimate_is_firm(const struct estimate *estimate);
/* Whether `lower` is measurably below `higher`. */
bool estimate_is_below(const struct estimate *lower, const struct estimate *higher);

/* y = intercept + slope * x, neither of them negative. */
struct line_fit {
    double intercept;
    double slope;
};

/* Least squares of the relative errors, so that small values count as much as large. */
struct line_fit fit_line(const double *x, const double *y, size_t count);

/*
 * The median of waits that were taken one after another, `pause` apart. A long wait keeps others
 * from being sampled, so each counts for the time it covered. Sorts `waits`, which is not empty.
 */
double median_over_time(double *waits, size_t count, double pause);
