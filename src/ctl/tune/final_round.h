/* The last stage of a search, in interleaved runs. It sets best, chosen and largest. */
#pragma once

#include "ctl/tune/candidate.h"

/* For these two, as_mounted has had a run, and `best_rate` is the highest of the others. */
bool final_round_fastest(struct search *search, double best_rate, struct error *error);
bool final_round_neighbours(struct search *search, struct candidate smallest, double best_rate,
                            struct error *error);
/*
 * For a link that loses RPCs, where a single run is mostly luck, and the congestion window and not
 * the depth decides how many are in flight. All sizes start, and the slowest drop out one by one.
 */
bool final_round_sizes(struct search *search, struct error *error);
