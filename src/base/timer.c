#include "base/timer.h"

#include <time.h>

static int compare_timers(const struct timer *a, const struct timer *b)
{
    if (a->due != b->due)
        return a->due < b->due ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

RB_GENERATE_INTERNAL(timer_tree, timer, link, compare_timers, __attribute__((unused)) static)

nanos monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

nanos timers_now(const struct timers *timers)
{
    return timers->fake ? timers->fake_now : monotonic_now();
}

void timer_arm(struct timers *timers, struct timer *timer, nanos due)
{
    timer_cancel(timers, timer);
    timer->due = due;
    timer->order = ++timers->last_order;
    RB_INSERT(timer_tree, &timers->armed, timer);
}

void timer_defer(struct timers *timers, struct timer *timer)
{
    if (!timer_armed(timer) || timer->due != 0)
        timer_arm(timers, timer, 0);
}

void timer_cancel(struct timers *timers, struct timer *timer)
{
    if (timer_armed(timer))
        RB_REMOVE(timer_tree, &timers->armed, timer);
    timer->order = 0;
}

nanos timers_next_due(struct timers *timers)
{
    const struct timer *first = RB_MIN(timer_tree, &timers->armed);
    return first ? first->due : NEVER;
}

void timers_run(struct timers *timers)
{
    nanos now = timers_now(timers);
    struct timer *timer;
    while ((timer = RB_MIN(timer_tree, &timers->armed)) && timer->due <= now) {
        timer_cancel(timers, timer);
        timer->fire(timer);
    }
}

void timers_advance(struct timers *timers, nanos until)
{
    nanos due;
    while ((due = timers_next_due(timers)) <= until && due != NEVER) {
        timers->fake_now = max_i64(timers->fake_now, due);
        timers_run(timers);
    }
    timers->fake_now = max_i64(timers->fake_now, until);
}
