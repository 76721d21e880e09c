/* The latest changes of the automatic sizes, each with its reason. */
#pragma once

#include <stdio.h>

#include "base/units.h"

enum { DECISIONS_KEPT = 128 };

struct size_decision {
    nanos time;
    const char *name; /* Of the setting. */
    uint64_t size;
    bool settled; /* Or else the size is only being tried. */
    char reason[128];
};

struct decision_log {
    struct size_decision entries[DECISIONS_KEPT];
    uint64_t count;
};

void decision_log_add(struct decision_log *log, const struct size_decision *decision);
/* The value of the `decisions` attribute: oldest first, with times that count from `origin`. */
void decision_log_print(const struct decision_log *log, nanos origin, FILE *out);
