/* A point in the space that `tune` searches. */
#pragma once

#include "ctl/tune/search.h"

#define DEEPEST UINT64_C(256)

/* `readahead` means nothing for writes. */
struct choice {
    uint64_t size;
    uint64_t depth;
    uint64_t readahead;
};

struct choice choice_of(const struct cell *cell);
/* As the mount has it, where any of it may be AUTO. */
struct choice choice_as_mounted(const struct search *search);
/* As deep as the search's window allows, up to `depth`, and with readahead to spare. */
struct choice choice_roomy(const struct search *search, uint64_t size, uint64_t depth);

/* `stage` becomes its label. */
struct cell *choice_add_cell(const struct search *search, const char *stage, struct choice choice,
                             double expected_rate);
