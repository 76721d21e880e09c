/* What a sweep found, as a report's document and findings. */
#pragma once

#include "ctl/report/report.h"
#include "ctl/sweep/grid.h"

void sweep_view(const struct grid *grid, struct report *report);
