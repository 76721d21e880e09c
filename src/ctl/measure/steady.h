/*
 * The steady state of a stream. A run begins with a ramp, while depth and readahead grow, and ends
 * with the link idle. Both take some round trips however long the run is, and a long stream hardly
 * notices them. So the rate is taken from the pace of the replies between the two.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "ctl/measure/measurement.h"
#include "ctl/mount/mount.h"

/* A run of this many round trips is past its ramp for half of the time. */
enum { STEADY_ROUND_TRIPS = 25 };

/* Times are in seconds since the run began. */
struct pace {
    struct pace_mark {
        double time;
        double replies;
    } * marks; /* One for each look that found more replies than the last. */
    size_t count;
    double interval; /* Between looks. */
    double replies;  /* In the whole run. */
    double elapsed;
    double round_trip; /* Of a small RPC on the idle link. */
    bool reads;
    bool serial; /* One RPC at a time, so there was no ramp. */
};

struct steady_state {
    double seconds; /* What the run's bytes take in the middle of a long stream. */
    bool whole;     /* That is the run's own time, for want of a pace to go by. */
    bool reached;   /* If not, a long stream may be more than a tenth faster. */
};

struct steady_state steady_state_of(const struct pace *pace);

/*
 * Where the server's disk sets the rate, the replies say nothing of it: the wait is in the COMMIT.
 * A shorter run has the same fixed costs, so this takes the steady time of `run` from the
 * difference.
 */
nanos steady_time_between(struct run shorter, struct run run);

/* A thread that fills in the marks and the interval from the mount's statistics. */
struct pace_watch {
    const struct mount *mount;
    const char *procedure;
    uint64_t replies_before;
    nanos started;
    struct pace pace; /* Free its marks. */
    pthread_t thread;
    atomic_bool stop;
};

/* The first three fields are given. `run_time` is what the run should take. */
bool pace_watch_start(struct pace_watch *watch, nanos run_time, struct error *error);
void pace_watch_stop(struct pace_watch *watch);
