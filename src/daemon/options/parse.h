/* Reads a list of mount options. */
#pragma once

#include "daemon/options/table.h"
#include "settings/table.h"

struct options {
    struct option_values values;
    struct tunables tunables;
    char profile[OPTIONS_MAX + 1]; /* A name or a path, not yet in `tunables`; may be empty. */
    char forwarded[2 * OPTIONS_MAX + 2]; /* For libfuse: each escaped, with a comma in front. */
};

/*
 * Of two options that disagree, the later wins. `like_kernel` replaces an rsize or wsize outside
 * our range, as an fstab line written for the kernel's client may need.
 */
bool options_parse(const char *text, bool like_kernel, struct options *options,
                   struct error *error);
