/* What is known about a mount point before mounting on it, and changes to a mounted one. */
#pragma once

#include "daemon/options/config.h"

enum mountpoint_state { MOUNTPOINT_READY, MOUNTPOINT_MISSING, MOUNTPOINT_UNUSABLE };

/* Makes the config's mount point absolute, in `resolved`, unless its source is mounted there. */
enum mountpoint_state mountpoint_resolve(const struct mount_config *config, char resolved[PATH_MAX],
                                         struct error *error);
/* Applies the config's generic flags, and the tunables that were given, to an existing mount. */
bool mountpoint_remount(const struct mount_config *config, struct error *error);
