/*
 * A child process that waits for this one to finish with a mount, or to die in any way, and then
 * restores the settings and removes the scratch directory.
 */
#pragma once

#include <sys/types.h>

#include "ctl/mount/mount.h"

struct restore_on_exit {
    pid_t pid;
    int pipe_fd; /* Its closing is the signal. */
};

/* `scratch` need not exist yet, or ever. */
bool restore_on_exit_start(struct restore_on_exit *restore, const struct mount *mount,
                           const struct setting_list *original, const char *scratch,
                           struct error *error);
/* Waits for the cleaning up. */
bool restore_on_exit_finish(struct restore_on_exit *restore, struct error *error);
