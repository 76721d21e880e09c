/* What a sweep found, as a report's document and findings. */
#pragma once

#include "ctl/grid.h"
#include "ctl/report.h"

void sweep_view(const struct grid *grid, struct report *report);
