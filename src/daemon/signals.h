/* Turns SIGTERM, SIGINT and SIGHUP into an orderly stop, from the loop. */
#pragma once

#include "fuse/mount.h"

struct signals {
    struct watch watch;
    int fd;
    struct kernel_mount *mount;
    nanos first_at; /* 0 until a signal has come. */
};

/* Blocks the signals, so call it before any thread starts. They wait until signals_watch. */
bool signals_open(struct signals *signals, struct error *error);
void signals_watch(struct signals *signals, struct loop *loop, struct kernel_mount *mount);
void signals_close(struct signals *signals, struct loop *loop);
