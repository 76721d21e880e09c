/* Pure decisions about a cell's runs: how long the next one is, and what the last one is worth. */
#pragma once

#include "ctl/measure/measurement.h"

/*
 * A run of a few RPCs is mostly its first and its last, and shows no pace. This raises their
 * number, but not beyond double. A single RPC may take any time, and stays alone.
 */
uint64_t runs_enough_rpcs(uint64_t rpcs);
/* The bytes for the next run, in whole RPCs or blocks, and at most `limit`. */
uint64_t runs_next_bytes(const struct measurement *cell, nanos run_time, uint64_t limit);
/* What a run of that length should take, with the untimed work around it. 0 if unknown. */
nanos runs_expected_cost(const struct measurement *cell, uint64_t bytes);

/*
 * Takes a finished run, and sizes the next. It counts, and the result is true, if it was near
 * `run_time` or could not have been longer; otherwise it was a pilot.
 */
bool runs_record(struct measurement *cell, struct run run, nanos run_time, bool longest_possible);

/*
 * The same for a link that loses RPCs. One loss costs as much as hundreds of RPCs, so a short run
 * is all luck, and no pilot predicts the next. Instead, pieces add up until they have taken the run
 * time, and none is left out.
 */
bool runs_pool(struct measurement *cell, struct run piece, nanos run_time);

/* Each piece risks the loss of its COMMIT, so none should be tiny. `all` is those of all cells. */
void runs_raise_piece(struct measurement *cell, struct run all, nanos run_time);

/* The run's rate if its RPCs queued, so that larger ones could hardly go faster; otherwise 0. */
double runs_saturated_rate(struct run run, const struct snapshot *traffic);

/* Whether the traffic of a run shows that something else used the mount, or that the link broke. */
bool runs_was_disturbed(const struct measurement *cell, struct run run,
                        const struct snapshot *traffic);
