/*
 * A seeded simulation on a fake clock. Each seed runs two scenarios, in which all but the ends is
 * the real code:
 *
 *     cache_scenario.c  ->  cache      -> nfs -> rpc -> server/
 *     model/ -> kernel/ ->  fs, twice  -> nfs -> rpc -> server/
 */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/timer.h"
#include "rpc/client.h"
#include "settings/table.h"

enum { CLIENTS = 2, FILE_BYTES_MAX = 640 * 1024 };

struct totals {
    uint64_t operations; /* On the cache. */
    uint64_t requests;   /* From the kernels. */
    uint64_t checked_bytes;
    uint64_t transmissions;
    uint64_t late_duplicates; /* Copies that met their first still running. */
    uint64_t cuts;
    uint64_t crashes;
    uint64_t truncates;
    uint64_t retunes;
    uint64_t rewritten_bytes;
    uint64_t kills;
    uint64_t locks; /* Those under which the data was checked. */
    uint64_t reclaims;
    uint64_t refused_writes;
    uint64_t slot_replays;
    uint64_t lost_sessions;
    uint64_t lost_leases;
    uint64_t revocations;
    uint64_t guesses; /* Files and listings that were prefetched and then used. */
    uint64_t kept_listings;
    uint64_t deferred_setattrs;
};

extern struct timers timers;
extern struct totals *totals;
extern bool speaks_v4; /* In this seed. Otherwise NFSv3 and NLM. */

/* From 0 to one below `bound`. */
uint64_t draw(uint64_t bound);
bool one_in(uint64_t odds);
/* Up to `most`, with small values as likely as large ones by their number of digits. */
uint64_t draw_scaled(uint64_t most);
/* Bytes that depend on `noise` and their place alone. */
void fill(char *bytes, uint64_t length, uint64_t noise);
/* For files of up to `extent` bytes. */
void draw_tunables(struct tunables *values, uint64_t extent);
struct rpc_retry_policy draw_policy(bool datagrams);

void arm_after(struct timer *timer, nanos delay);
/* Fires the next timers. False if the scenario has taken too long to be making progress. */
bool advance(void);
_Noreturn void fail_seed(const char *format, ...) PRINTF_LIKE(1);
/* Prints a line if SIM_TRACE is set in the environment. */
void trace(const char *format, ...) PRINTF_LIKE(1);

void run_cache_scenario(void);
void run_fs_scenario(void);
