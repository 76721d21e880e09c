/* The small-file workload: what `cp` and then `rm` do with a folder of source files. */
#pragma once

#include "ctl/measure/workload.h"

enum { SMALL_FILES = 20 };

/* Writes the originals in the job's folder, unless they are there. */
bool small_files_prepare(const struct workload_job *job, struct error *error);
enum run_outcome small_files_run(const struct workload_job *job, struct error *error);
