#include "base/loop.h"

#include <assert.h>
#include <time.h>

void loop_add(struct loop *loop, struct watch *watch)
{
    size_t slot = 0;
    while (slot < LOOP_MAX_WATCHES && loop->watches[slot])
        slot++;
    assert(slot < LOOP_MAX_WATCHES);
    loop->watches[slot] = watch;
}

void loop_remove(struct loop *loop, struct watch *watch)
{
    for (size_t slot = 0; slot < LOOP_MAX_WATCHES; slot++) {
        if (loop->watches[slot] == watch) {
            loop->watches[slot] = NULL;
            loop->polled[slot] = false;
        }
    }
}

static void serve_ready(struct loop *loop, const struct pollfd *polls, size_t count, bool urgent)
{
    for (size_t slot = 0; slot < count; slot++) {
        struct watch *watch = loop->watches[slot];
        if (loop->polled[slot] && polls[slot].revents && watch->urgent == urgent)
            watch->ready(watch, polls[slot].revents);
    }
}

void loop_run_once(struct loop *loop)
{
    struct pollfd polls[LOOP_MAX_WATCHES];
    nfds_t count = 0;
    nanos now = timers_now(&loop->timers);
    nanos input_due = NEVER;
    for (size_t slot = 0; slot < LOOP_MAX_WATCHES; slot++) {
        struct watch *watch = loop->watches[slot];
        loop->polled[slot] = watch != NULL;
        polls[slot] = watch ? watch->prepare(watch) : (struct pollfd){.fd = -1};
        if (watch)
            count = slot + 1;
        if (watch && watch->input_from > now) {
            polls[slot].events &= ~POLLIN;
            input_due = min_i64(input_due, watch->input_from);
        }
    }

    nanos due = min_i64(timers_next_due(&loop->timers), input_due);
    nanos wait = max_i64(due - now, 0);
    struct timespec timeout = {.tv_sec = wait / SECOND, .tv_nsec = wait % SECOND};
    if (ppoll(polls, count, due == NEVER ? NULL : &timeout, NULL) > 0) {
        serve_ready(loop, polls, count, true);
        serve_ready(loop, polls, count, false);
    }
    timers_run(&loop->timers);
}
