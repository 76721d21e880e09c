/* A point in the space that `tune` searches. */
#pragma once

#include "ctl/tune/search.h"

#define DEEPEST UINT64_C(256)

/* `readahead` means nothing for writes. */
struct candidate {
    uint64_t size;
    uint64_t depth;
    uint64_t readahead;
};

struct candidate candidate_of(const struct measurement *cell);
/* As the mount has it, where any of it may be AUTO. */
struct candidate candidate_as_mounted(const struct search *search);
/* As deep as the search's window allows, up to `depth`, and with readahead to spare. */
struct candidate candidate_roomy(const struct search *search, uint64_t size, uint64_t depth);

/* `stage` becomes its label. */
struct measurement *candidate_add(const struct search *search, const char *stage,
                                  struct candidate candidate, double expected_rate);
