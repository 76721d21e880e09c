/* The workload that is a command of the user's. */
#pragma once

#include "ctl/measure/workload.h"

/* At the deadline or on an interrupt, it ends the command and all that this started. */
enum run_outcome user_command_run(const struct workload_job *job, struct run *run,
                                  struct error *error);
