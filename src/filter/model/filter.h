/* A backend that wraps another in a modelled link and server. Data still goes to the real one. */
#pragma once

#include "backend/backend.h"
#include "base/timer.h"
#include "settings/live.h"
#include "stats/counters.h"

/*
 * Follows the model's tunables in `tuning`, and passes calls straight on while they are off. The
 * result owns `inner`; the other arguments outlive it. Null if there is no memory.
 */
struct backend *model_wrap(struct backend *inner, struct timers *timers, struct tuning *tuning,
                           struct stats *stats);
