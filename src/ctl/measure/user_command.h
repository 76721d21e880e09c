/* A command of the user's: a workload, or what prepares for one. */
#pragma once

#include "ctl/measure/workload.h"

/*
 * At the job's deadline or on an interrupt, it ends the command and all that this started. Errors
 * call it `name`.
 */
enum run_outcome user_command_run(char *const *words, const char *name,
                                  const struct workload_job *job, struct error *error);
