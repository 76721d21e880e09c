/* Turns SIGTERM, SIGINT and SIGHUP into an orderly stop, from the loop. */
#pragma once

#include "fs/fs.h"

struct signals {
    struct watch watch;
    int fd;
    struct fs *fs;
    nanos first_at; /* 0 until a signal has come. */
};

/* Blocks the signals, so call it before any thread starts. They wait until signals_watch. */
bool signals_open(struct signals *signals, struct error *error);
void signals_watch(struct signals *signals, struct loop *loop, struct fs *fs);
void signals_close(struct signals *signals, struct loop *loop);
