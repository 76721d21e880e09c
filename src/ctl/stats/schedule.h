/* How often a report is repeated, as the command line says. */
#pragma once

#include "base/error.h"
#include "base/units.h"

struct schedule {
    nanos interval; /* 0 if none was given. */
    uint64_t count; /* 0 for no end. */
};

bool schedule_set_interval(struct schedule *schedule, const char *word, struct error *error);
bool schedule_set_count(struct schedule *schedule, const char *word, struct error *error);
/* One of PATH [INTERVAL [COUNT]]. As with nfsiostat, the path may also come last. One that looks
 * like a number needs a "./". */
bool schedule_take_operand(struct schedule *schedule, const char **path, const char *word,
                           struct error *error);
