/* The histograms in a snapshot: request sizes and latencies. */
#pragma once

#include "base/units.h"
#include "ctl/mount/snapshot.h"

struct size_count {
    uint64_t size;
    bool exact; /* If not, it counts sizes above half of `size` and up to it. */
    uint64_t count;
};

/* In rising order, without empty rows. */
struct sizes {
    struct size_count *items;
    size_t count;
};

/* `layer` is "rpc" or "app", and `operation` "read" or "write". Free `items` when done. */
struct sizes sizes_of(const struct snapshot *snapshot, const char *layer, const char *operation);
/* If there are more than `most` rows, merges the rare exact sizes into their buckets. */
void sizes_fold(struct sizes *sizes, size_t most);
int size_count_compare(const void *left, const void *right);
/* "4k", or "<=4k" for a bucket. */
struct unit_text size_count_label(const struct size_count *item);
/* The commonest sizes and their shares: "32k", or "32k 96%, 4k 3%, ...". For the caller to free. */
char *sizes_summary(const struct snapshot *snapshot, const char *operation);

/* The calls that were answered; on a modelled link, once the model has let the reply through. */
uint64_t latency_replies(const struct snapshot *snapshot, const char *proc);
/* In seconds, interpolated within its bucket. 0 if no call was answered. */
double latency_quantile(const struct snapshot *snapshot, const char *proc, double fraction);
/* Seconds for each answered call; `field` is "latency_us" or "queue_us". */
double latency_mean(const struct snapshot *snapshot, const char *proc, const char *field);
/* The mean time from sending to the reply, without the wait in the client's queue. */
double latency_round_trip(const struct snapshot *snapshot, const char *proc);
/* That of the small RPC which opened a run's file, while the link was idle. 0 if there was none. */
double latency_of_opening(const struct snapshot *snapshot);
