/*
 * Carries out the notices that wait inside the kernel, in a process of their own.
 *
 * Dropping a page waits for its READ, which only the loop can answer. A thread that waited so when
 * the daemon was killed would keep /dev/fuse open for ever, and the READ's caller with it. This
 * process outlives the daemon just long enough to fail whatever its threads wait for. In case both
 * are killed, a notice also waits out here for the READs that came before it.
 */
#pragma once

#include "base/loop.h"
#include "fs/kernel.h"

struct notice_message {
    struct notice *notice; /* Only the daemon may follow it. */
    enum notice_kind kind;
    uint64_t node_id;
    struct range range;
    pid_t thread;
    uint64_t inode_number;
};

/* All zero is stopped. */
struct notifier {
    struct loop *loop;
    struct watch watch;
    struct timer restart;
    int fuse_fd;
    dev_t device;
    pid_t process;
    int socket;
    TAILQ_HEAD(, notice) held; /* Until those READs are answered. */
    TAILQ_HEAD(, notice) unfinished;
    struct notice *unsent; /* The first of those that the socket had no room for. */
};

/* 0 or an errno value. */
int notifier_start(struct notifier *notifier, struct loop *loop, int fuse_fd, dev_t device);
void notifier_send(struct notifier *notifier, struct notice *notice, uint64_t node_id);
/* False if memory ran out. */
bool notifier_expire_attrs(struct notifier *notifier, uint64_t node_id);
bool notifier_idle(const struct notifier *notifier);
/* It must be idle. */
void notifier_stop(struct notifier *notifier);

/* notifier_process.c: closes all other descriptors, and sends one byte to say so. Then it serves
 * messages from `socket`, and sends each back once it is done. */
_Noreturn void notifier_serve(int socket, int fuse_fd, dev_t device);
