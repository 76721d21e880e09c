/* A point in the space that `tune` searches, and what the runs so far say of its rate. */
#pragma once

#include "ctl/tune/search.h"

#define DEEPEST UINT64_C(256)

/* `readahead` means nothing for writes. */
struct candidate {
    uint64_t size;
    uint64_t depth;
    uint64_t readahead;
};

struct candidate candidate_of(const struct measurement *cell);
/* As the mount has it, where any of it may be AUTO. */
struct candidate candidate_as_mounted(const struct search *search);
/* As deep as the search's window allows, up to `depth`, and with readahead to spare. */
struct candidate candidate_roomy(const struct search *search, uint64_t size, uint64_t depth);

/* `stage` becomes its label. */
struct measurement *candidate_add(const struct search *search, const char *stage,
                                  struct candidate candidate, double expected_rate);

/* The mean time of an RPC in a cell of `single`. */
double search_rpc_seconds(const struct search *search, const struct measurement *cell);
/* A rate that any settings with that size should reach; 0 if the size is beyond those timed. */
double search_safe_rate(const struct search *search, uint64_t size);
/*
 * A cell's fastest run: other work only ever slows a run, so of one or two this says the most. Luck
 * with losses cuts both ways, so with those it is the overall rate.
 */
double search_peak_rate(const struct measurement *cell);
/* The cell with the highest such rate; null if there is none. */
struct measurement *scan_fastest(const struct scan *scan);
/* The rate if only the time of an RPC held it back, going by the nearest larger size timed. */
double candidate_latency_bound(const struct search *search, struct candidate candidate);
