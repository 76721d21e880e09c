/* Puts the parts of a mount together, and runs them until it ends. */
#pragma once

#include "daemon/exit_status.h"
#include "daemon/options/config.h"

/* Logs its own errors, and returns the exit status. */
int serve(const struct mount_config *config);
