/* Ctrl-C and its like: the first asks for an orderly end, and a second one kills. */
#pragma once

#include "base/units.h"

void interrupt_catch(void);
bool interrupted(void);
/* Until a time on monotonic_now(). False if interrupted. */
bool sleep_until(nanos when);
/* Dies of the signal that came, if one did, so that a calling shell stops too. */
void interrupt_deliver(void);
