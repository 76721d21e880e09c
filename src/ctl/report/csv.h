/* A report as CSV: a heading, then one row for each cell. */
#pragma once

#include "ctl/report/report.h"

void report_print_csv(const struct report *report, FILE *out);
