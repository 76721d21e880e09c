/* One-shot timers on a monotonic clock that tests can replace. Arming never allocates. */
#pragma once

#include <bsd/sys/tree.h>

#include "base/units.h"

#define NEVER INT64_MAX

struct timer {
    RB_ENTRY(timer) link;
    nanos due;
    uint64_t order; /* Timers due together fire in the order they were armed. 0 when idle. */
    void (*fire)(struct timer *timer);
};

/* All zero is an empty set on the real clock. */
struct timers {
    RB_HEAD(timer_tree, timer) armed;
    uint64_t last_order;
    bool fake;
    nanos fake_now;
};

nanos monotonic_now(void);
nanos timers_now(const struct timers *timers);

/* Arming an armed timer moves it. */
void timer_arm(struct timers *timers, struct timer *timer, nanos due);
/* Fires from the loop, once the current callback has returned. */
void timer_defer(struct timers *timers, struct timer *timer);
void timer_cancel(struct timers *timers, struct timer *timer);

static inline bool timer_armed(const struct timer *timer)
{
    return timer->order != 0;
}

/* NEVER if nothing is armed. */
nanos timers_next_due(struct timers *timers);
/* Fires what is due, and whatever that defers. */
void timers_run(struct timers *timers);
/* Moves a fake clock to `until`, firing each timer at its own time. */
void timers_advance(struct timers *timers, nanos until);
