/*
 * A child process that waits for this one to finish with a mount, or to die in any way, and then
 * restores the settings and removes the scratch directory.
 */
#pragma once

#include <sys/types.h>

#include "ctl/mount/mount.h"

struct guardian {
    pid_t pid;
    int lifeline; /* Its closing is the signal. */
};

/* `scratch` need not exist yet, or ever. */
bool guardian_start(struct guardian *guardian, const struct mount *mount,
                    const struct settings *original, const char *scratch, struct error *error);
/* Waits for the cleaning up. */
bool guardian_finish(struct guardian *guardian, struct error *error);
