/*
 * Runs a recorded trace again. It works only in the subfolder "replay" of the folder that it is
 * given, and leaves a tree there, with symbolic links, for the caller to remove in the end.
 */
#pragma once

#include "base/error.h"

struct trace_replay;

/* Validates the whole file. Null on failure. */
struct trace_replay *trace_replay_open(const char *path, struct error *error);
/* Before each run: builds what the trace found existing, and removes what a run has left. */
bool trace_replay_prepare(struct trace_replay *replay, const char *folder, struct error *error);
/* Both fail if the program is interrupted. */
bool trace_replay_run(struct trace_replay *replay, const char *folder, struct error *error);
/* Takes null. */
void trace_replay_close(struct trace_replay *replay);
