/* Takes writes in, and holds writers back while memory is short. */
#include <errno.h>

#include "cache/internal.h"

/* A stream's buffers end at multiples of this, so that most WRITEs come from one piece. */
#define BUFFER_SPAN MIB

/* The buffer of the write just before, if it has room; else a new one, larger as a stream grows. */
static struct buffer *buffer_for(struct cached_file *file, struct range range)
{
    uint64_t length = range_length(range);
    const struct extent *before = range.start ? extent_at(file, range.start - 1) : NULL;
    uint64_t capacity = length;
    if (before && extent_unsettled(before)) {
        struct buffer *buffer = before->buffer;
        if (extent_data_at(before, range.start) == buffer->bytes + buffer->filled) {
            if (buffer->capacity - buffer->filled >= length)
                return buffer_hold(buffer);
            uint64_t to_boundary = BUFFER_SPAN - range.start % BUFFER_SPAN;
            uint64_t grown =
                min_u64(2 * (uint64_t)buffer->capacity, file->cache->tunables->cache_size / 64);
            capacity = max_u64(length, min_u64(grown, to_boundary));
        }
    }
    struct buffer *lent = file->cache->write.lent;
    if (lent && !lent->filled && lent->capacity == capacity)
        return buffer_hold(lent);
    evict_for(file->cache, capacity, EVICT_ANY);
    return buffer_create(file->cache->store.pool, capacity);
}

struct iovec cache_lend_room(struct cache *cache, size_t length)
{
    struct cache_writing *write = &cache->write;
    if (write->latest && !cache_overdrawn(cache))
        write->lent = buffer_for(write->latest,
                                 (struct range){write->latest_end, write->latest_end + length});
    return write->lent ? (struct iovec){write->lent->bytes + write->lent->filled, length}
                       : (struct iovec){0};
}

void cache_take_room_back(struct cache *cache)
{
    if (!cache->write.lent)
        return;
    buffer_release(cache->write.lent);
    cache->write.lent = NULL;
    cache_publish_size(cache);
}

bool file_admits(struct cached_file *file, size_t length)
{
    return !cache_overdrawn(file->cache) || budget_allows_advance(file, length);
}

int file_write(struct cached_file *file, struct open_state *writer, uint64_t offset,
               const char *data, size_t length)
{
    struct cache *cache = file->cache;
    struct range range = {offset, offset + length};
    if (range.end > cache->tuning->limits.file_size_max)
        return EFBIG;
    if (length == 0)
        return 0;

    bool advanced = cache_congested(cache) && budget_allows_advance(file, length);
    /* Everything that can fail comes before anything is replaced. */
    struct extent *extent = extent_blank(file);
    struct buffer *buffer = extent ? buffer_for(file, range) : NULL;
    bool accepted = buffer && extents_isolate(file, range) &&
                    clusters_write(&file->write.clusters, range, writer, timers_now(cache->timers));
    if (accepted) {
        EXTENTS_IN(replaced, file, range)
            extent_remove(replaced);
        extent_insert(extent, file, range, buffer, DIRTY);
        extent->writer = writer;
        char *room = extent_data_at(extent, range.start);
        if (room != data)
            memmove(room, data, length); /* Both may lie in the room that is lent. */
        cache->write.latest = file;
        cache->write.latest_end = range.end;
        extent_merge_back(extent);
        file->store.written_end = max_u64(file->store.written_end, range.end);
        file->write.advanced = advanced;
        budget_advance(file, advanced ? length : 0);
        write_begin(file);
        write_step(file);
    } else {
        extent_discard(file, extent);
    }
    if (buffer)
        buffer_release(buffer);
    return accepted ? 0 : ENOMEM;
}

static bool writers_held(const struct cache *cache)
{
    return !TAILQ_EMPTY(&cache->write.held) || !TAILQ_EMPTY(&cache->write.holding);
}

bool writers_need_memory(const struct cache *cache)
{
    const struct file_link *link;
    TAILQ_FOREACH(link, &cache->write.holding, link)
        if (!CONTAINER_OF(link, struct cached_file, write.held_link)->write.awaits_ticket)
            return true;
    return !TAILQ_EMPTY(&cache->write.held);
}

/* A longer backlog would go out no sooner, and would have left the processor's cache by then. */
static bool outruns_link(const struct cached_file *file)
{
    uint64_t half_window = budget_window(file->cache, WRITING) / 2;
    return !TAILQ_EMPTY(&file->write.clusters.ready) &&
           file->store.traffic[WRITING].bytes >= half_window &&
           file->cache->store.weight[DIRTY] >= half_window;
}

/* Writers wait for a flush of their file too, or they could keep it from ever ending. */
bool file_congested(struct cached_file *file)
{
    bool passes = file->write.advanced && budget_allows_advance(file, 0);
    return write_flushing(file) || outruns_link(file) || (!passes && cache_congested(file->cache));
}

bool cache_congested(struct cache *cache)
{
    return writers_held(cache) || budget_holds_writers(cache);
}

void file_throttle(struct cached_file *file, struct waiter *waiter)
{
    struct cache *cache = file->cache;
    if (!write_flushing(file) && !cache_congested(cache)) {
        waiter_enqueue(&file->write.paced, waiter);
        file_queue_add(&cache->write.pacing, &file->write.paced_link);
        cache_wake(cache);
        return;
    }
    cache->stats->count.writers_held++;
    if (write_flushing(file)) {
        file_flush(file, waiter);
        return;
    }
    waiter_enqueue(&file->write.held, waiter);
    file_queue_add(&cache->write.holding, &file->write.held_link);
    write_step(file);
    cache_wake(cache);
}

void cache_throttle(struct cache *cache, struct waiter *waiter)
{
    cache->stats->count.writers_held++;
    waiter_enqueue(&cache->write.held, waiter);
    cache_wake(cache);
}

static bool compact_dirty(struct cache *cache)
{
    bool compacted = false;
    struct file_link *link;
    TAILQ_FOREACH(link, &cache->write.written, link)
        EXTENTS_IN(extent, written_file(link), WHOLE_FILE)
            compacted |= extent->state == DIRTY && extent_compact(extent);
    return compacted;
}

/* Memory is short and nothing in flight will free any. Short WRITEs are the last resort. */
static void relieve_pressure(struct cache *cache)
{
    bool can_commit = cache->store.weight[UNSTABLE] > 0;
    if (!can_commit && compact_dirty(cache)) {
        cache_wake(cache);
        return;
    }
    struct file_link *link;
    struct file_link *next;
    TAILQ_FOREACH_SAFE(link, &cache->write.written, link, next) {
        struct cached_file *file = written_file(link);
        if (can_commit)
            file->write.commit_now = file->store.unstable_bytes > 0;
        else
            clusters_seal(&file->write.clusters, INT64_MAX, SHORT_PRESSURE);
        if (can_commit || (!file->write.pauses && !file->write.retrying))
            write_step(file);
    }
}

static void release_paced(struct cache *cache)
{
    struct file_link *link;
    struct file_link *next;
    TAILQ_FOREACH_SAFE(link, &cache->write.pacing, link, next) {
        struct cached_file *file = CONTAINER_OF(link, struct cached_file, write.paced_link);
        if (!outruns_link(file)) {
            cache_wake_all(cache, &file->write.paced);
            file_queue_remove(&cache->write.pacing, link);
        }
    }
}

void writers_pump(struct cache *cache)
{
    release_paced(cache);
    bool holds = writers_held(cache) && budget_holds_writers(cache);
    struct file_link *link;
    struct file_link *next;
    TAILQ_FOREACH_SAFE(link, &cache->write.holding, link, next) {
        struct cached_file *file = CONTAINER_OF(link, struct cached_file, write.held_link);
        /* The advances may all be with files that cannot be sent. */
        if (!holds || !file->store.unsettled_bytes || budget_allows_advance(file, 0))
            cache_wake_all(cache, &file->write.held);
        if (TAILQ_EMPTY(&file->write.held))
            file_queue_remove(&cache->write.holding, link);
    }
    if (!holds || cache->store.advances_repaid)
        cache_wake_all(cache, &cache->write.held);
    cache->store.advances_repaid = false;
    bool memory_short =
        writers_held(cache) || cache->store.reads_need_memory || cache_overdrawn(cache);
    if (memory_short && !cache->store.flights[WRITING].depth.in_flight &&
        !cache->write.commits_in_flight)
        relieve_pressure(cache);
}
