/* Reaches the export, trying again for as long as `retry` and `bg` say. */
#pragma once

#include "daemon/options/config.h"

struct attachment {
    struct nfs_export export;
    char mountpoint[PATH_MAX]; /* Absolute. */
};

bool attach(const struct plan *plan, struct loop *loop, struct stats *stats,
            struct attachment *attachment, struct error *error);
