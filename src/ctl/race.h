/* The last stage of a search: a few finalists in interleaved runs of equal length. */
#pragma once

#include "ctl/choice.h"

/* Sets the search's as_mounted, best and chosen. `best_rate` is the highest seen so far. */
bool race_run(struct search *search, struct choice smallest, double best_rate, struct error *error);
