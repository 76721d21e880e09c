/* Queues of those who wait for something, and are woken from the loop. */
#pragma once

#include "base/timer.h"

/* All zero but for `done` when it is not waiting. */
struct waiter {
    void (*done)(struct waiter *waiter);
    TAILQ_ENTRY(waiter) link;
    struct waiter_queue *queue;
    struct timer timer; /* Armed from being woken until `done`. */
};

TAILQ_HEAD(waiter_queue, waiter);

void waiter_enqueue(struct waiter_queue *queue, struct waiter *waiter);
/* Also ends the wait at `due`, if nothing has by then. */
void waiter_wake_at(struct timers *timers, struct waiter *waiter, nanos due);
/* `done` is called once the present callback has returned, in the order of waking. */
void waiter_wake(struct timers *timers, struct waiter *waiter);
void waiters_wake(struct timers *timers, struct waiter_queue *queue);
/* Ends the wait without calling `done`. */
void waiter_cancel(struct timers *timers, struct waiter *waiter);
