/* Waits for descriptors and timers with ppoll, and calls back on one thread. */
#pragma once

#include <poll.h>

#include "base/timer.h"

/* Ample for FUSE, signals, workers, 16 connections and the side protocols. */
enum { LOOP_MAX_WATCHES = 64 };

/* A watch that has more to do lets the others go first after this long. */
#define LOOP_TURN (200 * MICROSECOND)

struct watch {
    /* Asked before each wait: the descriptor and its events. A negative one sits the wait out. */
    struct pollfd (*prepare)(struct watch *watch);
    void (*ready)(struct watch *watch, short revents);
    bool urgent;      /* It is served before the others that are ready. */
    nanos input_from; /* Input does not make it ready before then. */
};

/* All zero is an empty loop. */
struct loop {
    struct timers timers;
    struct watch *watches[LOOP_MAX_WATCHES];
    bool polled[LOOP_MAX_WATCHES]; /* The slot still holds the watch that the last wait polled. */
};

/* Both are safe from any callback but `prepare`. Removing an absent watch does nothing. */
void loop_add(struct loop *loop, struct watch *watch);
void loop_remove(struct loop *loop, struct watch *watch);

/* Sleeps until something is ready or due, and serves it. */
void loop_run_once(struct loop *loop);
