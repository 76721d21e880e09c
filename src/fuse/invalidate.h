/*
 * The one other thread. Making the kernel drop pages waits for the READs that hold them locked, so
 * the loop, which answers those, cannot do it. The thread touches nothing but its jobs.
 */
#pragma once

#include "fs/internal.h"

struct notice {
    fuse_ino_t ino;
    struct range range;
    void (*done)(struct notice *notice); /* From the loop. */
    TAILQ_ENTRY(notice) link;
};

/* Null if memory or threads ran out. */
struct notifier *notifier_start(struct fuse_session *session, struct loop *loop);
void notifier_send(struct notifier *notifier, struct notice *notice);
bool notifier_idle(const struct notifier *notifier);
/* It must be idle. */
void notifier_stop(struct notifier *notifier);
