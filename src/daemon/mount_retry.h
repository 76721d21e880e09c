/* Reaches the export, trying again for as long as `retry` and `bg` say. */
#pragma once

#include "daemon/options/config.h"

struct mounted_export {
    struct nfs_export export;
    char mountpoint[PATH_MAX]; /* Absolute. */
};

bool mount_with_retries(const struct mount_config *config, struct loop *loop, struct stats *stats,
                        struct mounted_export *mounted, struct error *error);
