/* What limited the work on a mount, from its measurements alone. */
#pragma once

#include "ctl/mount/snapshot.h"
#include "stats/counters.h"

/* Where time goes. Each moment belongs to one. */
enum cause {
    CAUSE_ROUND_TRIPS,
    CAUSE_TRANSFER,
    CAUSE_SYNC,
    CAUSE_SERVER,
    CAUSE_STALLS,
    CAUSE_LOSS,
    CAUSE_APPLICATION, /* It had no request unanswered. */
    CAUSE_LOCAL,       /* It had, with no call in flight. */
};
enum { CAUSES = CAUSE_LOCAL + 1 };

/* The greatest cause, as closely as it can be told. */
enum conclusion {
    FOUND_IDLE,
    FOUND_APPLICATION,
    FOUND_ROUND_TRIPS,
    FOUND_SYNC,
    FOUND_LOSS,
    FOUND_STALLS,
    FOUND_SLOW_PROCEDURES,
    FOUND_PROTECTION, /* Whatever the cause seems to be. */
    /* These share CAUSE_TRANSFER. */
    FOUND_BANDWIDTH,
    FOUND_LARGE_RPCS,     /* A smaller size was faster. */
    FOUND_COST_PER_CALL,  /* A larger size was faster. */
    FOUND_SLOW_TRANSFERS, /* They were late by more than their bytes explain. */
};

struct size_rate {
    uint64_t size; /* The mean. */
    double rate;   /* Bytes a second. */
};

struct verdict {
    enum conclusion finding;
    enum cause cause;
    struct snapshot window; /* What happened in the time judged. */
    double span;            /* In seconds, like all times here. The sum of `seconds`. */
    double unused;          /* Left out of it. */
    double seconds[CAUSES];
    double by_proc[CAUSES][PROC_COUNT]; /* For the first four causes. */
    uint64_t calls[PROC_COUNT];
    double protection; /* The daemon's work on Kerberos and TLS. It overlaps the causes. */
    double round_trip; /* The server's quickest answer. 0 if there was none. */
    double depth;      /* Calls in flight while an application waited for them. */
    bool sync_asked;   /* It was the application that wanted its writes stable. */

    /* Of the READs or the WRITEs, whichever took more of `cause`. */
    enum direction direction;
    struct size_rate usual; /* The size that took the most time, at the rate of its service. */
    struct size_rate other; /* One that was much faster, round trips and all; or zero. */
};

/* The snapshots hold both `stats` and `timing`. With a null `before`, it judges the time since the
 * reset, less that in which the mount was not in use. */
struct verdict verdict_of(const struct snapshot *before, const struct snapshot *after);
void verdict_free(struct verdict *verdict);

/* "round trips", "bandwidth" and so on. */
const char *verdict_limit(const struct verdict *verdict);
/* Whether calls waited for a slot of the NFSv4 session for much of the time. */
bool verdict_lacks_slots(const struct verdict *verdict);
bool verdict_one_at_a_time(const struct verdict *verdict);
/* The share of the READs or WRITEs that were shorter than the set size, for any or one reason. */
double short_share(const struct snapshot *window, enum proc proc, const char *reason);
