/* Where one RPC starts and ends. */
#pragma once

#include "base/range.h"
#include "stats/counters.h"

struct cut {
    struct range range;
    enum short_reason reason; /* SHORT_NONE exactly when the range has the set size. */
};

/* How READs are laid over a file. */
struct read_grid {
    uint64_t rsize;
    uint64_t file_size;
    uint64_t anchor; /* Whole blocks start here, and at multiples of rsize from here. */
    /* SHORT_NONE fetches whole blocks; anything else is why only what is wanted is fetched. */
    enum short_reason unclustered;
};

/* The READ that brings the first byte of `wanted`, which lies in `hole`. It stays in the hole. */
struct cut cut_read(const struct read_grid *grid, struct range hole, struct range wanted);
