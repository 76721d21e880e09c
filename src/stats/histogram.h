/* Histograms of bounded size: all of them together must print in one extended attribute. */
#pragma once

#include <stdio.h>

#include "base/units.h"

enum { EXACT_SIZES = 48, SIZE_BUCKETS = 25, LATENCY_BUCKETS = 42 };

/* A request is counted once: under its exact size while there is room, else in a bucket. */
struct size_histogram {
    struct exact_size {
        uint64_t size;
        uint64_t count;
    } exact[EXACT_SIZES];
    size_t exact_used;
    uint64_t buckets[SIZE_BUCKETS]; /* Up to each power of two. */
};

/* Two buckets for each doubling, from 32 microseconds; the last takes all that is slower. */
struct latency_histogram {
    uint64_t buckets[LATENCY_BUCKETS];
};

/* The least N for which `size` is at most 2^N, or the last bucket. */
size_t size_bucket(uint64_t size);
/* The `configured` size is always counted exactly, at the expense of the rarest. */
void size_histogram_add(struct size_histogram *histogram, uint64_t size, uint64_t configured);
/* PREFIX.size.N for exactly N bytes; PREFIX.size_le.N for the rest above N/2 and up to N. */
void size_histogram_print(const struct size_histogram *histogram, const char *prefix,
                          uint64_t configured, FILE *out);

void latency_histogram_add(struct latency_histogram *histogram, nanos latency);
/* PREFIX.latency_le.N for those above the bound before and up to N microseconds. */
void latency_histogram_print(const struct latency_histogram *histogram, const char *prefix,
                             FILE *out);
/* The upper bound of a bucket, in microseconds. */
uint64_t latency_bucket_bound(size_t bucket);
