/* From what each size has given: which one to try next, and which one to keep. */
#pragma once

#include "chunk/size_table.h"

/* Both give NO_STEP if nothing is measured. */
int size_fastest(const struct size_table *table);
int size_preferred(const struct size_table *table);
/* Under loss: whether this measured size is too near the fastest to be left for it. */
bool size_is_worth_keeping(const struct size_table *table, int step);
/* The next to measure, or NO_STEP if none is likely to be preferred. A size is measured again
 * only with `may_repeat`. */
int size_to_try(const struct size_table *table, bool may_repeat);
/* Whether a smaller size would be preferred to this measured one, if it were as fast. */
bool size_keeps_calls_waiting(const struct size_table *table, int step);
/* Whether `step` is so much better than its neighbour `other` that it is no matter of chance. */
bool size_beats(const struct size_table *table, int step, int other);
