/* Gives each event of a trace to its thread, and has it wait for its turn and its pause. */
#pragma once

#include "ctl/trace/perform.h"

/* `astray` counts the events that failed where the recorded ones did not. */
bool trace_schedule(struct trace_site *site, struct trace_file *file, uint64_t *astray,
                    struct error *error);
