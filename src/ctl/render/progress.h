/* A progress bar with the time left, on standard error if that is a terminal. */
#pragma once

#include "base/units.h"

struct progress_bar {
    bool shown;
    nanos started;
    nanos deadline; /* NEVER if there is none. */
};

void progress_start(struct progress_bar *progress, nanos deadline);
/* `done` is the share of the work, or 0 if unknown. The clock counts when it is further on. */
void progress_show(const struct progress_bar *progress, double done, const char *activity);
void progress_clear(const struct progress_bar *progress);
