/* The filesystem that the kernel sees, served from the loop. */
#pragma once

#include "backend/backend.h"
#include "base/error.h"
#include "base/loop.h"
#include "lock/queue.h"
#include "settings/live.h"
#include "stats/counters.h"

enum lookupcache { LOOKUPCACHE_ALL, LOOKUPCACHE_POSITIVE, LOOKUPCACHE_NONE };

/* As in nfs(5), with defaults filled in. The strings outlive the filesystem. */
struct fs_options {
    const char *source;       /* As typed, for /proc/mounts. */
    const char *mountpoint;   /* Absolute. */
    const char *fuse_options; /* For libfuse, separated by commas; may be empty. */
    bool many_users;          /* allow_other or allow_root is among them. */
    bool debug;
    bool sync;
    bool cto;
    bool rdirplus;
    enum lookupcache lookupcache;
    nanos acregmin;
    nanos acregmax;
    nanos acdirmin;
    nanos acdirmax;
    enum locking locking;
    bool local_flock;
    bool local_posix;
    struct cred owner; /* The user who mounts. */
};

/* What the filesystem stands on. All of it outlives the filesystem. */
struct fs_parts {
    struct loop *loop;
    struct backend *backend;
    struct tuning *tuning;
    struct stats *stats;
};

enum fs_state {
    FS_STARTING, /* Mounted; the kernel's first request has not been answered yet. */
    FS_SERVING,
    FS_DRAINING, /* Unmounted or told to stop, and delivering what was written. */
    FS_FINISHED,
};

struct fs;

/* Mounts and starts a thread, so fork first. Run the loop until FS_FINISHED. Null on failure. */
struct fs *fs_mount(const struct fs_options *options, const struct fs_parts *parts,
                    const struct handle *root, const struct attr *root_attr, struct error *error);
enum fs_state fs_state(const struct fs *fs);
/* Unmounts and drains. Called again, it gives up on the server and on undelivered data. */
void fs_stop(struct fs *fs);
/* False if written data was lost and no application was told; the log names the files. */
bool fs_destroy(struct fs *fs);

const char *fs_library_version(void);
