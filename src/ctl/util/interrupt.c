#include "ctl/util/interrupt.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/timer.h"

static atomic_int caught;
static sigset_t watched;

static void note_signal(int number)
{
    caught = number;
}

static void *receive_signals(void *unused)
{
    pthread_sigmask(SIG_UNBLOCK, &watched, NULL);
    while (pause() < 0)
        continue;
    return unused;
}

static void watch(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_IGN) /* As by nohup. */
        return;
    action = (struct sigaction){.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(number, &action, NULL);
    sigaddset(&watched, number);
}

/*
 * A thread of its own takes the signals. One that waits for a dead server runs no handler, so it
 * would never get from the first signal to the second.
 */
void interrupt_catch(void)
{
    static bool catching;
    if (catching)
        return;
    catching = true;
    sigemptyset(&watched);
    watch(SIGINT);
    watch(SIGTERM);
    watch(SIGHUP);
    pthread_t thread;
    if (thread_start(&thread, receive_signals, NULL) == 0) {
        pthread_detach(thread);
        pthread_sigmask(SIG_BLOCK, &watched, NULL);
    }
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int cause = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return cause;
}

bool interrupted(void)
{
    return caught != 0;
}

bool sleep_until(nanos when)
{
    for (nanos now; !caught && (now = monotonic_now()) < when;) {
        nanos wake = min_i64(when, now + LONGEST_NAP);
        struct timespec due = {.tv_sec = wake / SECOND, .tv_nsec = wake % SECOND};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    return !caught;
}

void interrupt_deliver(void)
{
    if (!caught)
        return;
    fflush(NULL);
    pthread_sigmask(SIG_UNBLOCK, &watched, NULL);
    raise(caught);
}
