#include "base/waiter.h"

static void dequeue(struct waiter *waiter)
{
    if (waiter->queue)
        TAILQ_REMOVE(waiter->queue, waiter, link);
    waiter->queue = NULL;
}

void waiter_enqueue(struct waiter_queue *queue, struct waiter *waiter)
{
    dequeue(waiter);
    waiter->queue = queue;
    TAILQ_INSERT_TAIL(queue, waiter, link);
}

static void fire(struct timer *timer)
{
    struct waiter *waiter = CONTAINER_OF(timer, struct waiter, timer);
    dequeue(waiter);
    waiter->done(waiter);
}

void waiter_wake_at(struct timers *timers, struct waiter *waiter, nanos due)
{
    waiter->timer.fire = fire;
    timer_arm(timers, &waiter->timer, due);
}

void waiter_wake(struct timers *timers, struct waiter *waiter)
{
    dequeue(waiter);
    waiter->timer.fire = fire;
    timer_defer(timers, &waiter->timer);
}

void waiters_wake(struct timers *timers, struct waiter_queue *queue)
{
    while (!TAILQ_EMPTY(queue))
        waiter_wake(timers, TAILQ_FIRST(queue));
}

void waiter_cancel(struct timers *timers, struct waiter *waiter)
{
    dequeue(waiter);
    timer_cancel(timers, &waiter->timer);
}
