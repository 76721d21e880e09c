/* The last stage of a search: a few finalists in interleaved runs of equal length. */
#pragma once

#include "ctl/choice.h"

/* Both set the search's as_mounted, best and chosen. `best_rate` is the highest seen so far. */
bool race_neighbours(struct search *search, struct choice smallest, double best_rate,
                     struct error *error);
/*
 * The fastest few sizes of the scan, for a link that loses RPCs. There a single run is mostly luck,
 * and the congestion window and not the depth decides how many are in flight.
 */
bool race_sizes(struct search *search, double best_rate, struct error *error);
