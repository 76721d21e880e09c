#include "ctl/interrupt.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "base/timer.h"

static volatile sig_atomic_t caught;

static void note_signal(int number)
{
    caught = number;
}

void interrupt_catch(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++) {
        struct sigaction old;
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) /* As by nohup. */
            sigaction(signals[i], &action, NULL);
    }
}

bool interrupted(void)
{
    return caught != 0;
}

bool sleep_until(nanos when)
{
    struct timespec due = {.tv_sec = when / SECOND, .tv_nsec = when % SECOND};
    while (!caught && monotonic_now() < when)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    return !caught;
}

void interrupt_deliver(void)
{
    if (!caught)
        return;
    fflush(NULL);
    signal(caught, SIG_DFL);
    raise(caught);
}
