/* How a mount behaves, as far as that is settled when it is made. */
#pragma once

#include "base/cred.h"
#include "lock/queue.h"

/* As in nfs(5), with defaults filled in. The strings outlive the filesystem. */
struct fs_options {
    const char *source;       /* As typed, for /proc/mounts. */
    const char *mountpoint;   /* Absolute. */
    const char *fuse_options; /* For libfuse, separated by commas; may be empty. */
    bool many_users;          /* allow_other or allow_root is among them. */
    bool kernel_checks_modes; /* So is default_permissions. */
    bool debug;
    bool sync;
    bool rdirplus;
    enum locking locking;
    bool local_flock;
    bool local_posix;
    struct cred owner; /* The user who mounts. */
};
