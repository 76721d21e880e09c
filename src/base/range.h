/* Byte ranges, and ordered sets of ranges that do not overlap. */
#pragma once

#include <bsd/sys/tree.h>

#include "base/util.h"

/* From `start` up to, and without, `end`. */
struct range {
    uint64_t start;
    uint64_t end;
};

#define WHOLE_FILE ((struct range){0, UINT64_MAX})

static inline uint64_t range_length(struct range range)
{
    return range.end - range.start;
}

static inline bool range_empty(struct range range)
{
    return range.start >= range.end;
}

static inline struct range range_intersect(struct range a, struct range b)
{
    return (struct range){max_u64(a.start, b.start), min_u64(a.end, b.end)};
}

/* Embedded in its owner. A member's range may change in place while it overlaps no other. */
struct span {
    RB_ENTRY(span) link;
    struct range range;
};

/* All zero is an empty set. */
RB_HEAD(spans, span);

void spans_insert(struct spans *spans, struct span *span);
void spans_remove(struct spans *spans, struct span *span);
/* The first member that overlaps `range`, or null. */
struct span *spans_first_in(const struct spans *spans, struct range range);
/* The member after `span`, if it overlaps `range`. */
struct span *spans_next_in(struct span *span, struct range range);
/* The member that holds the byte at `offset`, or null. */
struct span *spans_at(const struct spans *spans, uint64_t offset);
/* The last member that ends at or before `offset`, or null. */
struct span *spans_before(const struct spans *spans, uint64_t offset);

static inline bool spans_empty(const struct spans *spans)
{
    return RB_EMPTY(spans);
}
