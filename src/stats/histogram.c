#include "stats/histogram.h"

#include <inttypes.h>
#include <stdlib.h>

size_t size_bucket(uint64_t size)
{
    return size < 2 ? 0 : min_u64(64 - (unsigned)__builtin_clzll(size - 1), SIZE_BUCKETS - 1);
}

static struct exact_size *find_exact(struct size_histogram *histogram, uint64_t size)
{
    for (size_t i = 0; i < histogram->exact_used; i++)
        if (histogram->exact[i].size == size)
            return &histogram->exact[i];
    return NULL;
}

static struct exact_size *evict_rarest(struct size_histogram *histogram)
{
    struct exact_size *rarest = histogram->exact;
    for (size_t i = 1; i < EXACT_SIZES; i++)
        if (histogram->exact[i].count < rarest->count)
            rarest = &histogram->exact[i];
    histogram->buckets[size_bucket(rarest->size)] += rarest->count;
    return rarest;
}

void size_histogram_add(struct size_histogram *histogram, uint64_t size, uint64_t configured)
{
    struct exact_size *exact = find_exact(histogram, size);
    if (exact)
        exact->count++;
    else if (histogram->exact_used < EXACT_SIZES)
        histogram->exact[histogram->exact_used++] = (struct exact_size){size, 1};
    else if (size == configured)
        *evict_rarest(histogram) = (struct exact_size){size, 1};
    else
        histogram->buckets[size_bucket(size)]++;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct exact_size *a = left;
    const struct exact_size *b = right;
    return (a->size > b->size) - (a->size < b->size);
}

void size_histogram_print(const struct size_histogram *histogram, const char *prefix,
                          uint64_t configured, FILE *out)
{
    struct size_histogram sorted = *histogram;
    qsort(sorted.exact, sorted.exact_used, sizeof sorted.exact[0], compare_sizes);
    for (size_t i = 0; i < sorted.exact_used; i++)
        fprintf(out, "%s.size.%" PRIu64 " %" PRIu64 "\n", prefix, sorted.exact[i].size,
                sorted.exact[i].count);
    if (configured && !find_exact(&sorted, configured))
        fprintf(out, "%s.size.%" PRIu64 " 0\n", prefix, configured);
    for (size_t i = 0; i < SIZE_BUCKETS; i++)
        if (sorted.buckets[i])
            fprintf(out, "%s.size_le.%" PRIu64 " %" PRIu64 "\n", prefix, UINT64_C(1) << i,
                    sorted.buckets[i]);
}

uint64_t latency_bucket_bound(size_t bucket)
{
    return (bucket % 2 ? UINT64_C(48) : UINT64_C(32)) << (bucket / 2);
}

void latency_histogram_add(struct latency_histogram *histogram, nanos latency)
{
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS - 1 &&
           latency > (nanos)latency_bucket_bound(bucket) * MICROSECOND)
        bucket++;
    histogram->buckets[bucket]++;
}

void latency_histogram_print(const struct latency_histogram *histogram, const char *prefix,
                             FILE *out)
{
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        if (histogram->buckets[i])
            fprintf(out, "%s.latency_le.%" PRIu64 " %" PRIu64 "\n", prefix, latency_bucket_bound(i),
                    histogram->buckets[i]);
}
