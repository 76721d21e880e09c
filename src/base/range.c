#include "base/range.h"

static int compare_spans(const struct span *a, const struct span *b)
{
    return (a->range.start > b->range.start) - (a->range.start < b->range.start);
}

RB_GENERATE_INTERNAL(spans, span, link, compare_spans, __attribute__((unused)) static)

void spans_insert(struct spans *spans, struct span *span)
{
    RB_INSERT(spans, spans, span);
}

void spans_remove(struct spans *spans, struct span *span)
{
    RB_REMOVE(spans, spans, span);
}

static struct span *if_overlapping(struct span *span, struct range range)
{
    return span && !range_empty(range_intersect(span->range, range)) ? span : NULL;
}

struct span *spans_first_in(const struct spans *spans, struct range range)
{
    struct span *first = NULL;
    for (struct span *span = RB_ROOT(spans); span;) {
        bool ends_after = span->range.end > range.start;
        if (ends_after)
            first = span;
        span = ends_after ? RB_LEFT(span, link) : RB_RIGHT(span, link);
    }
    return if_overlapping(first, range);
}

struct span *spans_next_in(struct span *span, struct range range)
{
    return span->range.end < range.end ? if_overlapping(RB_NEXT(spans, NULL, span), range) : NULL;
}

struct span *spans_at(const struct spans *spans, uint64_t offset)
{
    return spans_first_in(spans, (struct range){offset, offset + 1});
}

struct span *spans_before(const struct spans *spans, uint64_t offset)
{
    struct span *last = NULL;
    for (struct span *span = RB_ROOT(spans); span;) {
        bool ends_before = span->range.end <= offset;
        if (ends_before)
            last = span;
        span = ends_before ? RB_RIGHT(span, link) : RB_LEFT(span, link);
    }
    return last;
}
