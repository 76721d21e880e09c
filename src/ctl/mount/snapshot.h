/* The statistics of a mount at one moment, or the difference between two moments. */
#pragma once

#include <jansson.h>

#include "base/units.h"
#include "ctl/mount/setting_list.h"

/* All zero is empty. */
struct snapshot {
    json_t *values; /* Integers by key, in the mount's order. */
};

struct snapshot snapshot_parse(const char *text);
void snapshot_free(struct snapshot *snapshot);

/* The key is formatted. 0 if it is missing. */
uint64_t snapshot_get(const struct snapshot *snapshot, const char *format, ...) PRINTF_LIKE(2);
/* The sum of rpc.PROC.`field` over all procedures. */
uint64_t snapshot_total(const struct snapshot *snapshot, const char *field);

/* "64k", or "auto (64k)" with the size in force. `name` is rsize or wsize. */
struct unit_text snapshot_size_text(const struct snapshot *snapshot,
                                    const struct setting_list *settings, const char *name);
/* The size in force. An older daemon has it only among its settings. */
uint64_t snapshot_size(const struct snapshot *snapshot, const struct setting_list *settings,
                       const char *name);

/* Real ones, and those of a modelled link. */
uint64_t snapshot_retransmissions(const struct snapshot *snapshot);

/* The N of the size_le.N that counts this size when it is not counted exactly. */
uint64_t size_bucket_bound(uint64_t size);
/* Whether the key shows a present state, as opposed to a count that only grows. */
bool snapshot_key_is_gauge(const char *key);
/* Whether the counters were reset between the two. */
bool snapshot_was_reset(const struct snapshot *before, const struct snapshot *after);
/* What happened in between, or since the reset if there was one. Gauges are those of `after`. */
struct snapshot snapshot_since(const struct snapshot *before, const struct snapshot *after);
/* Adds up differences. */
void snapshot_add(struct snapshot *total, const struct snapshot *difference);
