/* Our entries in the kernel's table of mounts, /proc/self/mountinfo. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct mountinfo {
    dev_t device;
    bool whole; /* Not a bind mount of some directory within. */
    bool read_only;
    char point[PATH_MAX];
    char source[PATH_MAX];
};

/* Reads on to the next nfschunkfs mount. False at the end. */
bool mountinfo_next(FILE *table, struct mountinfo *entry);

/* As a field of fstab or mountstats: white space and other awkward bytes as \ooo. Free it. */
char *mountinfo_escape(const char *text);
