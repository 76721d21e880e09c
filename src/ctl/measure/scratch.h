/* A runner's own directory on the mount, and the files in it that workloads read. */
#pragma once

#include "ctl/measure/payload.h"
#include "ctl/mount/mount.h"

struct scratch {
    char directory[PATH_MAX]; /* Made at first need. */
    bool made;
    const char *existing; /* A file of the user's, read in place of ours; or null. */
    uint64_t existing_size;
    double write_rate; /* Of the last piece of preparation; 0 before the first. */
};

struct scratch_path {
    char text[PATH_MAX + 32];
};

/* Chooses the directory's name, or takes the mount's path as the file to read. */
bool scratch_init(struct scratch *scratch, const struct mount *mount, struct error *error);
bool scratch_make(struct scratch *scratch, struct error *error);
/* Succeeds if there is no such directory. */
bool scratch_remove(const char *directory, struct error *error);

/* The file that cells of that file_size read, where 0 is one that grows as needed. Each of a
 * run's streams has its own. */
struct scratch_path scratch_source(const struct scratch *scratch, uint64_t file_size,
                                   size_t stream);
struct scratch_path scratch_target(const struct scratch *scratch, size_t stream);
/* The folder of a task; the caller makes it. */
struct scratch_path scratch_folder(const struct scratch *scratch, const char *name);

/* Extends a file toward `wanted` bytes until the deadline. `size` is its length, before and after.
 */
bool scratch_grow(struct scratch *scratch, const char *path, struct payload *payload,
                  uint64_t wanted, nanos deadline, uint64_t *size, struct error *error);
