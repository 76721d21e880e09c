/* Takes writes in, and decides when a file is sent, committed and flushed, and its writers held. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "cache/internal.h"

/* A stream's buffers end at multiples of this, so that most WRITEs come from one piece. */
#define BUFFER_SPAN MIB
/* Keeps dirty_age=0 from spinning. */
#define SHORTEST_TICK (10 * MILLISECOND)

static struct cached_file *written_file(struct file_link *link)
{
    return CONTAINER_OF(link, struct cached_file, written_link);
}

static void age_tick(struct timer *timer)
{
    struct cached_file *file = CONTAINER_OF(timer, struct cached_file, age_timer);
    struct cache *cache = file->cache;
    clusters_seal(&file->clusters, timers_now(cache->timers) - cache->tunables->dirty_age,
                  SHORT_AGE);
    file->commit_now = file->unstable_bytes > 0;
    file->commit_when_sent = true;
    file->retrying = false;
    write_watch_age(file);
    write_step(file);
}

/* The timer ticks each dirty_age to commit, and sooner for a partial cluster that comes of age. */
void write_watch_age(struct cached_file *file)
{
    struct cache *cache = file->cache;
    nanos age = cache->tunables->dirty_age;
    nanos due = timers_now(cache->timers) + max_i64(age, SHORTEST_TICK);
    nanos oldest = clusters_oldest(&file->clusters);
    if (oldest != INT64_MAX)
        due = min_i64(due, oldest + age);
    file->age_timer.fire = age_tick;
    if (!timer_armed(&file->age_timer) || due < file->age_timer.due)
        timer_arm(cache->timers, &file->age_timer, due);
}

void write_retry_soon(struct cached_file *file)
{
    struct cache *cache = file->cache;
    cache_drop_clean(cache);
    file->retrying = true;
    timer_arm(cache->timers, &file->age_timer, timers_now(cache->timers) + SHORTEST_TICK);
}

static void finish_writing(struct cached_file *file)
{
    struct cache *cache = file->cache;
    cache_wake_all(cache, &file->flushers);
    if (!file->written_link.queued)
        return;
    file_queue_remove(&cache->written, &file->written_link);
    file_queue_remove(&cache->senders, &file->sender_link);
    timer_cancel(cache->timers, &file->age_timer);
    budget_repay(file, file->advance);
    file->written_end = 0;
    file->commit_now = file->commit_when_sent = file->commit_refused = file->retrying = false;
    file->verifier_changes = 0;
    file_release(file);
}

bool write_flushing(const struct cached_file *file)
{
    return !TAILQ_EMPTY(&file->flushers) || (file->direct_waiting && file->unsettled_bytes);
}

void write_step(struct cached_file *file)
{
    struct cache *cache = file->cache;
    if (!file->unsettled_bytes && spans_empty(&file->in_flight) && !file->commit_in_flight &&
        !file->direct_writes) {
        finish_writing(file);
        return;
    }
    bool flushing = write_flushing(file);
    bool sendable =
        !TAILQ_EMPTY(&file->clusters.ready) || (flushing && file->clusters.partial_count);
    if (sendable) {
        file_queue_add(&cache->senders, &file->sender_link);
        cache_wake(cache);
    }
    if (!file->unstable_bytes || file->commit_in_flight)
        return;
    bool all_sent = !sendable && spans_empty(&file->in_flight);
    if (file->commit_now || budget_wants_commit(file) ||
        (all_sent && (flushing || file->commit_when_sent || !TAILQ_EMPTY(&file->held)))) {
        file->commit_now = false;
        file->commit_when_sent &= !all_sent;
        commit_start(file);
    }
}

/* The buffer of the write just before, if it has room; else a new one, larger as a stream grows. */
static struct buffer *buffer_for(struct cached_file *file, struct range range)
{
    uint64_t length = range_length(range);
    const struct extent *before = range.start ? extent_at(file, range.start - 1) : NULL;
    uint64_t capacity = length;
    if (before && extent_unsettled(before)) {
        struct buffer *buffer = before->buffer;
        if (extent_data_at(before, range.start) == buffer->bytes + buffer->filled) {
            if (buffer->capacity - buffer->filled >= length) {
                buffer->references++;
                return buffer;
            }
            uint64_t to_boundary = BUFFER_SPAN - range.start % BUFFER_SPAN;
            uint64_t grown =
                min_u64(2 * (uint64_t)buffer->capacity, file->cache->tunables->cache_size / 64);
            capacity = max_u64(length, min_u64(grown, to_boundary));
        }
    }
    budget_make_room(file->cache, capacity, EVICT_ANY);
    return buffer_create(file->cache->pool, capacity);
}

void write_begin(struct cached_file *file)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* The clock that a Linux server stamps with. */
    file->written_at = now.tv_sec * SECOND + now.tv_nsec;
    if (!file->written_link.queued) {
        file_queue_add(&file->cache->written, &file->written_link);
        file_hold(file);
        write_watch_age(file);
    }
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
                    clusters_write(&file->clusters, range, writer, timers_now(cache->timers));
    if (accepted) {
        EXTENTS_IN(replaced, file, range)
            extent_remove(replaced);
        extent_insert(extent, file, range, buffer, DIRTY);
        extent->writer = writer;
        memcpy(extent->data, data, length);
        extent_merge_back(extent);
        file->written_end = max_u64(file->written_end, range.end);
        budget_note_write(file, length, advanced);
        write_begin(file);
        write_step(file);
    } else {
        extent_discard(file, extent);
    }
    if (buffer)
        buffer_release(buffer);
    return accepted ? 0 : ENOMEM;
}

void write_settle(struct extent *extent)
{
    extent_set_state(extent, CLEAN);
    struct range range = extent->span.range;
    budget_repay(extent->file, range_length(range));
    if (range.start >= KEPT_HEAD && extent->buffer->capacity >= KEPT_HEAD / 16)
        extent_remove(extent);
    else
        extent_merge_back(extent);
}

void write_redo(struct extent *extent, enum short_reason sealed)
{
    struct cached_file *file = extent->file;
    if (!clusters_redo(&file->clusters, extent->span.range, extent->writer,
                       timers_now(file->cache->timers), sealed)) {
        write_lose(extent, ENOMEM);
        return;
    }
    extent->verifier = 0;
    extent->asked_stable = false;
    extent_set_state(extent, DIRTY);
}

void write_lose(struct extent *extent, int error)
{
    struct cached_file *file = extent->file;
    struct range range = extent->span.range;
    extent_remove(extent);
    file->attrs->expired = true;
    file->cache->stats->count.lost_bytes += range_length(range);
    file->cache->events->lost(file->owner, range, error);
}

bool file_abandon(struct cached_file *file, struct range range, int error)
{
    range.end = min_u64(range.end, file->written_end);
    if (range_empty(range))
        return true;
    if (!extents_isolate(file, range) || !clusters_forget(&file->clusters, range))
        return false;
    EXTENTS_IN(extent, file, range)
        if (extent_unsettled(extent))
            write_lose(extent, error);
    write_step(file);
    cache_wake(file->cache);
    return true;
}

/* Writers wait for a flush of their file too, or they could keep it from ever ending. */
bool file_congested(struct cached_file *file)
{
    bool passes = file->advanced && budget_allows_advance(file, 0);
    return write_flushing(file) || (!passes && cache_congested(file->cache));
}

bool cache_congested(struct cache *cache)
{
    return budget_has_held_writers(cache) || budget_holds_writers(cache);
}

void file_throttle(struct cached_file *file, struct waiter *waiter)
{
    struct cache *cache = file->cache;
    cache->stats->count.writers_held++;
    if (write_flushing(file)) {
        file_flush(file, waiter);
        return;
    }
    waiter_enqueue(&file->held, waiter);
    file_queue_add(&cache->holding, &file->held_link);
    write_step(file);
    cache_wake(cache);
}

void cache_throttle(struct cache *cache, struct waiter *waiter)
{
    cache->stats->count.writers_held++;
    waiter_enqueue(&cache->held, waiter);
    cache_wake(cache);
}

void file_flush(struct cached_file *file, struct waiter *waiter)
{
    waiter_enqueue(&file->flushers, waiter);
    write_step(file);
}

static bool compact_dirty(struct cache *cache)
{
    bool compacted = false;
    struct file_link *link;
    TAILQ_FOREACH(link, &cache->written, link)
        EXTENTS_IN(extent, written_file(link), WHOLE_FILE)
            compacted |= extent->state == DIRTY && extent_compact(extent);
    return compacted;
}

/* Memory is short and nothing in flight will free any. Short WRITEs are the last resort. */
static void relieve_pressure(struct cache *cache)
{
    bool can_commit = cache->weight[UNSTABLE] > 0;
    if (!can_commit && compact_dirty(cache)) {
        cache_wake(cache);
        return;
    }
    struct file_link *link;
    struct file_link *next;
    TAILQ_FOREACH_SAFE(link, &cache->written, link, next) {
        struct cached_file *file = written_file(link);
        if (can_commit)
            file->commit_now = file->unstable_bytes > 0;
        else
            clusters_seal(&file->clusters, INT64_MAX, SHORT_PRESSURE);
        if (can_commit || (!file->pauses && !file->retrying))
            write_step(file);
    }
}

void writers_pump(struct cache *cache)
{
    bool holds = budget_has_held_writers(cache) && budget_holds_writers(cache);
    struct file_link *link;
    struct file_link *next;
    TAILQ_FOREACH_SAFE(link, &cache->holding, link, next) {
        struct cached_file *file = CONTAINER_OF(link, struct cached_file, held_link);
        if (!holds || budget_allows_advance(file, 0))
            cache_wake_all(cache, &file->held);
        if (TAILQ_EMPTY(&file->held))
            file_queue_remove(&cache->holding, link);
    }
    if (!holds || cache->advances_repaid)
        cache_wake_all(cache, &cache->held);
    cache->advances_repaid = false;
    bool memory_short =
        budget_has_held_writers(cache) || cache->reads_need_memory || cache_overdrawn(cache);
    if (memory_short && !cache->flights[WRITING].depth.in_flight && !cache->commits_in_flight)
        relieve_pressure(cache);
}

void writes_retune(struct cache *cache)
{
    struct file_link *link;
    struct file_link *next;
    TAILQ_FOREACH_SAFE(link, &cache->written, link, next) {
        struct cached_file *file = written_file(link);
        clusters_retune(&file->clusters);
        write_watch_age(file);
        write_step(file);
    }
}
