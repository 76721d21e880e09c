#include <assert.h>

#include "cache/internal.h"

/* What an extent costs beside its bytes, so that tiny writes cannot outgrow the budget. Of that, a
 * cluster is on the heap. */
enum { EXTENT_COST = 256, CLUSTER_COST = 96 };

static struct extent *extent_of(struct span *span)
{
    return span ? CONTAINER_OF(span, struct extent, span) : NULL;
}

struct extent *extent_first_in(const struct cached_file *file, struct range range)
{
    return extent_of(spans_first_in(&file->store.extents, range));
}

struct extent *extent_next_in(struct extent *extent, struct range range)
{
    return extent_of(spans_next_in(&extent->span, range));
}

struct extent *extent_at(const struct cached_file *file, uint64_t offset)
{
    return extent_of(spans_at(&file->store.extents, offset));
}

struct range extent_hole_at(const struct cached_file *file, uint64_t offset)
{
    const struct span *before = spans_before(&file->store.extents, offset);
    const struct span *after =
        spans_first_in(&file->store.extents, (struct range){offset, UINT64_MAX});
    return (struct range){before ? before->range.end : 0, after ? after->range.start : UINT64_MAX};
}

static struct extent_queue *queue_of(const struct extent *extent)
{
    struct cached_file *file = extent->file;
    switch (extent->state) {
    case UNREAD:
        return &file->cache->store.unread;
    case CLEAN:
        return &file->cache->store.clean;
    case UNSTABLE:
        return &file->store.unstable;
    case COMMITTING:
        return &file->store.committing;
    default:
        return NULL;
    }
}

/* Adds the extent to the totals (`sign` 1) or takes it out of them (-1). */
static void tally(const struct extent *extent, int sign)
{
    struct cached_file *file = extent->file;
    struct gauges *gauges = &file->cache->stats->now;
    uint64_t bytes = (uint64_t)sign * range_length(extent->span.range);
    uint64_t weight = bytes + (uint64_t)sign * EXTENT_COST;
    file->cache->store.weight[extent->state] += weight;
    if (!extent_unsettled(extent))
        return;
    file->store.unsettled_bytes += bytes;
    file->store.unsettled_weight += weight;
    if (extent->state == UNSTABLE)
        file->store.unstable_bytes += bytes;
    *(extent->state >= UNSTABLE ? &gauges->unstable_bytes : &gauges->dirty_bytes) += bytes;
}

static void enter_state(struct extent *extent)
{
    tally(extent, 1);
    struct extent_queue *queue = queue_of(extent);
    if (queue)
        TAILQ_INSERT_TAIL(queue, extent, link);
}

static void leave_state(struct extent *extent)
{
    tally(extent, -1);
    struct extent_queue *queue = queue_of(extent);
    if (queue)
        TAILQ_REMOVE(queue, extent, link);
}

struct extent *extent_blank(struct cached_file *file)
{
    return pool_alloc(file->cache->store.pool, sizeof(struct extent));
}

void extent_discard(struct cached_file *file, struct extent *blank)
{
    if (blank)
        pool_free(file->cache->store.pool, blank, sizeof *blank);
    cache_publish_size(file->cache);
}

static void attach(struct extent *extent)
{
    extent->buffer->references++;
    spans_insert(&extent->file->store.extents, &extent->span);
    pool_charge(extent->file->cache->store.pool, CLUSTER_COST);
    cache_publish_size(extent->file->cache);
}

void extent_insert(struct extent *blank, struct cached_file *file, struct range range,
                   struct buffer *buffer, enum extent_state state)
{
    assert(state == FETCHING || state == DIRTY);
    *blank = (struct extent){.span.range = range,
                             .file = file,
                             .buffer = buffer,
                             .buffer_offset = buffer->filled,
                             .state = state};
    buffer->filled += (uint32_t)range_length(range);
    attach(blank);
    enter_state(blank);
}

void extent_resize(struct extent *extent, uint64_t end)
{
    tally(extent, -1);
    extent->span.range.end = end;
    tally(extent, 1);
}

void extent_set_state(struct extent *extent, enum extent_state state)
{
    static const bool follows[EXTENT_STATES][EXTENT_STATES] = {
        [FETCHING] = {[UNREAD] = true},
        [UNREAD] = {[CLEAN] = true},
        [DIRTY] = {[SENT] = true},
        [SENT] = {[UNSTABLE] = true, [CLEAN] = true, [DIRTY] = true},
        [UNSTABLE] = {[COMMITTING] = true},
        [COMMITTING] = {[CLEAN] = true, [DIRTY] = true},
    };
    assert(state == extent->state || follows[extent->state][state]);
    leave_state(extent);
    extent->state = state;
    enter_state(extent);
}

static void detach(struct extent *extent)
{
    struct cached_file *file = extent->file;
    leave_state(extent);
    spans_remove(&file->store.extents, &extent->span);
    buffer_release(extent->buffer);
    pool_refund(file->cache->store.pool, CLUSTER_COST);
    extent_discard(file, extent);
    if (spans_empty(&file->store.extents))
        file_check_idle(file);
}

void extent_remove(struct extent *extent)
{
    if (extent->state == UNREAD)
        extent->file->cache->stats->count.readahead_wasted_bytes +=
            range_length(extent->span.range);
    detach(extent);
}

void extent_merge_back(struct extent *extent)
{
    struct range range = extent->span.range;
    struct extent *before = extent_of(spans_before(&extent->file->store.extents, range.start));
    if (!before || before->span.range.end != range.start || before->state != extent->state ||
        before->buffer != extent->buffer ||
        before->buffer_offset + range_length(before->span.range) != extent->buffer_offset)
        return;
    if (extent_unsettled(extent) &&
        (before->writer != extent->writer || before->verifier != extent->verifier ||
         before->asked_stable != extent->asked_stable))
        return;
    detach(extent);
    extent_resize(before, range.end);
    extent_set_state(before, before->state);
}

bool extent_compact(struct extent *extent)
{
    struct cache *cache = extent->file->cache;
    size_t length = range_length(extent->span.range);
    bool wasteful = extent->buffer->capacity > 2 * length + EXTENT_COST;
    struct buffer *buffer = wasteful ? buffer_create(cache->store.pool, length) : NULL;
    if (!buffer)
        return false;
    buffer->filled = buffer->capacity;
    memcpy(buffer->bytes, extent_data_at(extent, extent->span.range.start), length);
    buffer_release(extent->buffer);
    extent->buffer = buffer;
    extent->buffer_offset = 0;
    return true;
}

static bool split_at(struct cached_file *file, uint64_t offset)
{
    struct extent *head = extent_at(file, offset);
    if (!head || head->span.range.start == offset)
        return true;
    struct extent *tail = extent_blank(file);
    if (!tail)
        return false;
    *tail = *head;
    tail->buffer_offset += (uint32_t)(offset - head->span.range.start);
    tail->span.range.start = offset;
    extent_resize(head, offset);
    attach(tail);
    tally(tail, 1);
    struct extent_queue *queue = queue_of(tail);
    if (queue)
        TAILQ_INSERT_AFTER(queue, head, tail, link);
    return true;
}

bool extents_isolate(struct cached_file *file, struct range range)
{
    return split_at(file, range.start) && split_at(file, range.end);
}
