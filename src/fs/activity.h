/*
 * The busiest files and threads, for `nfschunkctl top`. They are counted only while somebody
 * watches, in two small tables where a newcomer takes the place of the least busy.
 */
#pragma once

#include <stdio.h>

#include "fs/kernel.h"
#include "meta/node.h"

enum { ACTIVITY_ROWS = 64, ACTIVITY_NAME_MAX = 256 };

struct activity_row {
    uint64_t serial; /* 0 while it is free. No two rows ever share one. */
    uint64_t requests;
    uint64_t bytes_read;
    uint64_t bytes_written;
    nanos waited;
    pid_t process;
    char name[ACTIVITY_NAME_MAX];
};

struct activity_table {
    uint64_t keys[ACTIVITY_ROWS];
    uint64_t weights[ACTIVITY_ROWS]; /* Of late, and starting from that of the row replaced. */
    struct activity_row rows[ACTIVITY_ROWS];
};

/* All zero is unwatched. */
struct activity {
    nanos watched_until;
    uint64_t last_serial;
    struct activity_table files;
    struct activity_table threads;
};

/* A request of `thread` about `node`, or a name in it, has its answer. */
void activity_note(struct activity *activity, const struct node *node, pid_t thread,
                   const struct fs_reply *reply, nanos started, nanos now);
/* The value of the `activity` attribute. It keeps the counting on for ACTIVITY_WATCH_SECONDS. */
void activity_print(struct activity *activity, nanos now, FILE *out);
