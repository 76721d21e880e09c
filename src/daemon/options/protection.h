/* What the options for security mean together, and whether this build can honour them. */
#pragma once

#include "daemon/options/table.h"
#include "nfs/nfs.h"

/* Once the rest of `nfs` is filled in. It then points into `values`. */
bool protection_configure(const struct option_values *values, struct nfs_options *nfs,
                          struct error *error);
