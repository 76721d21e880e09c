/* Ctrl-C and its like: the first asks for an orderly end, and a second one kills. */
#pragma once

#include <pthread.h>

#include "base/units.h"

/* A signal wakes no sleeper, so a wait should look at interrupted() this often. */
#define LONGEST_NAP (100 * MILLISECOND)

void interrupt_catch(void);
/* pthread_create, with all signals blocked in the new thread. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);
bool interrupted(void);
/* Until a time on monotonic_now(). False if interrupted. */
bool sleep_until(nanos when);
/* Dies of the signal that came, if one did, so that a calling shell stops too. */
void interrupt_deliver(void);
