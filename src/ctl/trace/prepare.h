/* Brings a replay's folder to the state in which the trace began. */
#pragma once

#include "ctl/trace/perform.h"

/* What is right already stays, as a large file takes long to write. */
bool trace_prepare(struct trace_site *site, struct error *error);
