/* Our entries in the kernel's table of mounts. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct mount_entry {
    dev_t device;
    bool whole; /* Not a bind mount of some directory within. */
    bool read_only;
    char point[PATH_MAX];
    char source[PATH_MAX];
};

/* Null on failure. Close it with fclose. */
FILE *mount_table_open(struct error *error);
/* Reads on to the next nfschunkfs mount. False at the end. */
bool mount_table_next(FILE *table, struct mount_entry *entry);
/* Whether the topmost mount on `directory` is ours, and of `source` unless that is null. */
bool mount_table_has(const char *directory, const char *source);
