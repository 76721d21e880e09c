/* Starting the user's command, and saying how it ended. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum child_mode {
    CHILD_PLAIN,
    CHILD_OUTPUT_ON_STDERR,
    CHILD_DETACHED, /* In a process group of its own, with no input and no output. */
};

/* With no signal blocked. 0, or the errno value that `error` then explains for `name`. */
int child_start(char *const *words, const char *name, enum child_mode mode, pid_t *pid,
                struct error *error);
/* `status` is as from waitpid. */
bool child_succeeded(const char *name, int status, struct error *error);
