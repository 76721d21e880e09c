/* The filesystem as a FUSE mount, served from the loop. */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "fs/fs.h"

enum mount_state {
    MOUNT_STARTING, /* The kernel's first request has not been answered yet. */
    MOUNT_SERVING,
    MOUNT_DRAINING, /* Unmounted or told to stop, and delivering what was written. */
    MOUNT_FINISHED,
};

struct kernel_mount;

/* Mounts. Run the loop until MOUNT_FINISHED. Null on failure. */
struct kernel_mount *kernel_mount_open(const struct fs_options *options,
                                       const struct fs_parts *parts, struct loop *loop,
                                       const struct handle *root, const struct attr *root_attr,
                                       struct error *error);
enum mount_state kernel_mount_state(const struct kernel_mount *mount);
/* Unmounts and drains. Called again, it gives up on the server and on undelivered data. */
void kernel_mount_stop(struct kernel_mount *mount);
/* False if written data was lost and no application was told; the log names the files. */
bool kernel_mount_close(struct kernel_mount *mount);

const char *libfuse_version(void);
