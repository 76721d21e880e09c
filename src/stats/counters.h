/* The counters of a mount. Each layer adds to its own; doc/statistics.md explains the keys. */
#pragma once

#include "settings/table.h"
#include "stats/decisions.h"
#include "stats/histogram.h"
#include "stats/proc.h"
#include "stats/timing.h"

enum direction { READING, WRITING };
enum { DIRECTIONS = 2 };

static inline enum proc proc_of(enum direction direction)
{
    return direction == READING ? PROC_READ : PROC_WRITE;
}

/* Why a READ or WRITE is shorter than the set size. */
enum short_reason {
    SHORT_NONE,
    SHORT_EOF,
    SHORT_FLUSH,
    SHORT_GAP,
    SHORT_AGE,
    SHORT_PRESSURE,
    SHORT_REPLY,
    SHORT_MODE,
};
enum { SHORT_REASONS = SHORT_MODE + 1 };

struct proc_stats {
    uint64_t calls;    /* First transmissions. */
    uint64_t retrans;  /* Further transmissions. */
    uint64_t timeouts; /* Major timeouts. */
    uint64_t errors;
    uint64_t negative; /* Answers of "no" that are no failure: see proc_negative_answer. */
    uint64_t bytes;    /* File data that the server delivered or accepted. */
    nanos queued;      /* From submission to the first transmission, summed. */
    nanos latency;     /* From submission to the reply, summed. */
    nanos latency_max;
    struct latency_histogram latencies;
};

struct direction_stats {
    uint64_t app_calls;
    uint64_t app_bytes;
    struct size_histogram app_sizes;
    struct size_histogram rpc_sizes;
    uint64_t short_rpcs[SHORT_REASONS];
    uint64_t most_in_flight;
};

/* What was fetched on a guess. That which is neither used nor wasted is still in the cache. */
struct prefetch_stats {
    uint64_t fetched;
    uint64_t used;
    uint64_t wasted;
};

/* What reset_stats clears. */
struct counters {
    struct proc_stats procs[PROC_COUNT];
    struct direction_stats io[DIRECTIONS];
    uint64_t app_opens;
    uint64_t app_fsyncs;
    uint64_t app_sync_writes; /* Answered only once they are stable. */
    uint64_t read_hits;       /* Reads that did not wait for the server. */
    uint64_t read_misses;
    uint64_t readahead_bytes;
    uint64_t readahead_wasted_bytes; /* Fetched, and dropped unread. */
    uint64_t attr_hits;
    uint64_t attr_misses;
    uint64_t name_hits;
    uint64_t name_misses;
    uint64_t listing_hits; /* Listings that began from a kept one. */
    uint64_t listing_misses;
    struct prefetch_stats prefetch_files;
    struct prefetch_stats prefetch_bytes;
    struct prefetch_stats prefetch_listings;
    uint64_t setattrs_deferred;
    uint64_t setattrs_skipped;
    uint64_t writers_held;
    uint64_t rewritten_bytes; /* Sent again because the write verifier changed. */
    uint64_t lost_bytes;      /* Given up after an error. */
    uint64_t connects;
    uint64_t outages;
    uint64_t bad_replies;
    uint64_t stray_replies; /* Duplicate, late or foreign. */
    uint64_t sessions;
    uint64_t slot_waits; /* Calls that found none of the session's slots free. */
    nanos slot_wait;     /* While any of them waited. */
    nanos protection;    /* Spent on Kerberos and TLS. */
    uint64_t model_calls;
    uint64_t model_retrans;
    uint64_t model_lost_fragments;
    uint64_t model_forced; /* Messages let through after too many losses. */
    nanos model_overrun;   /* Lateness that the model could not make up for. */
};

/* The present state, which no reset touches. */
struct gauges {
    uint64_t cache_bytes;
    uint64_t dirty_bytes; /* Written, and not yet accepted by the server. */
    uint64_t unstable_bytes;
    uint64_t nodes;
    uint64_t rpcs_in_flight;
    bool server_down;
    bool model_on;
    uint64_t slots; /* 0 without a session. */
    bool size_on_trial[DIRECTIONS];
};

struct stats {
    const struct tunables *tunables; /* Those in force. Null while there is no cache. */
    nanos mounted_at;
    nanos reset_at;
    struct counters count;
    struct gauges now;
    struct timing timing;
    struct decision_log decisions;
};

void stats_init(struct stats *stats, nanos now);
void stats_reset(struct stats *stats, nanos now);

void stats_app_request(struct stats *stats, enum direction direction, uint64_t size);
/* The first transmission of an RPC. `size` is the count in a READ or WRITE. */
void stats_rpc_sent(struct stats *stats, enum proc proc, uint64_t size, nanos queued);
void stats_rpc_latency(struct stats *stats, enum proc proc, nanos latency);

/* The value of the `stats` attribute. */
void stats_print(const struct stats *stats, nanos now, FILE *out);
/* That of `timing`, for which the other has no room. */
void stats_print_timing(const struct stats *stats, nanos now, FILE *out);
