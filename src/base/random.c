#include "base/random.h"

#include <stdlib.h>
#include <unistd.h>

static uint64_t process_state;
static bool seeded;

/* SplitMix64. */
uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint64_t random_u64(void)
{
    if (!seeded && getentropy(&process_state, sizeof process_state) != 0)
        abort(); /* Only before Linux 3.17. */
    seeded = true;
    return random_next(&process_state);
}

void random_seed(uint64_t seed)
{
    process_state = seed;
    seeded = true;
}
