/* The one source of random numbers. Not for secrets. */
#pragma once

#include "base/util.h"

/* The next number from the generator whose state is `*state`. Any value seeds one. */
uint64_t random_next(uint64_t *state);
/* From the process's own generator, which differs from that of any other run. */
uint64_t random_u64(void);
/* Makes random_u64 repeat itself, for a simulation. */
void random_seed(uint64_t seed);
