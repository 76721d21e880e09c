#include "stats/decisions.h"

#include <inttypes.h>

void decision_log_add(struct decision_log *log, const struct size_decision *decision)
{
    log->entries[log->count++ % DECISIONS_KEPT] = *decision;
}

void decision_log_print(const struct decision_log *log, nanos origin, FILE *out)
{
    for (uint64_t i = log->count - min_u64(log->count, DECISIONS_KEPT); i < log->count; i++) {
        const struct size_decision *decision = &log->entries[i % DECISIONS_KEPT];
        fprintf(out, "%.3f %s %" PRIu64 " %s: %s\n", (double)(decision->time - origin) / SECOND,
                decision->name, decision->size, decision->settled ? "settled" : "trial",
                decision->reason);
    }
}
