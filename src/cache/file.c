/* A cached file: its lifetime, its size, and dropping what is out of date. */
#include "cache/internal.h"

struct cached_file *file_create(struct cache *cache, const struct handle *handle,
                                struct attr_cache *attrs, void *owner)
{
    struct cached_file *file = pool_alloc(cache->pool, sizeof *file);
    if (!file)
        return NULL;
    *file = (struct cached_file){
        .cache = cache, .handle = handle, .attrs = attrs, .owner = owner, .holds = 1};
    TAILQ_INIT(&file->reads);
    TAILQ_INIT(&file->unstable);
    TAILQ_INIT(&file->committing);
    TAILQ_INIT(&file->flushers);
    TAILQ_INIT(&file->held);
    clusters_init(&file->clusters, cache->tunables);
    cache->stats->now.cache_bytes = cache->pool->used;
    return file;
}

void file_hold(struct cached_file *file)
{
    file->holds++;
}

void file_release(struct cached_file *file)
{
    file->holds--;
    file_check_idle(file);
}

bool file_held(const struct cached_file *file)
{
    return file->holds > 0 || file->idle_link.queued;
}

/* The owner hears of it from the pump, so that no caller has the file destroyed under it. */
void file_check_idle(struct cached_file *file)
{
    if (file_held(file))
        return;
    file_queue_add(&file->cache->idle, &file->idle_link);
    cache_wake(file->cache);
}

void file_destroy(struct cached_file *file)
{
    EXTENTS_IN(extent, file, WHOLE_FILE)
        extent_remove(extent);
    file_queue_remove(&file->cache->idle, &file->idle_link);
    struct cache *cache = file->cache;
    file_queue_remove(&cache->holding, &file->held_link);
    pool_free(cache->pool, file, sizeof *file);
    cache->stats->now.cache_bytes = cache->pool->used;
}

uint64_t file_size(const struct cached_file *file)
{
    return max_u64(file->attrs->server.size, file->written_end);
}

struct attr file_attr(const struct cached_file *file)
{
    struct attr attr = file->attrs->server;
    if (!spans_empty(&file->clusters.by_offset) || !spans_empty(&file->in_flight)) {
        attr.mtime = file->written_at;
        attr.ctime = max_i64(attr.ctime, file->written_at);
    }
    /* Archivers skip a file that has a size and no blocks, as one large hole. */
    attr.used = max_u64(attr.used, min_u64(attr.used + file->unsettled_bytes, file_size(file)));
    attr.size = file_size(file);
    return attr;
}

bool file_settled(const struct cached_file *file)
{
    return !file->written_link.queued;
}

uint64_t file_unsettled(const struct cached_file *file)
{
    return file->unsettled_bytes;
}

void file_drop_clean(struct cached_file *file, struct range range)
{
    uint64_t offset = range.start;
    EXTENTS_IN(extent, file, range) {
        if (extent_unsettled(extent))
            continue;
        if (extent->span.range.start < offset)
            extent_resize(extent, offset);
        else
            extent_remove(extent);
    }
    struct reader *reader;
    TAILQ_FOREACH(reader, &file->cache->readers, active_link) {
        for (size_t i = 0; reader->file == file && i < STREAMS_PER_READER; i++) {
            struct stream *stream = &reader->streams.slots[i];
            stream->frontier = min_u64(stream->frontier, max_u64(stream->position, offset));
        }
    }
}

void file_invalidate(struct cached_file *file)
{
    file->in_doubt = false;
    file_drop_clean(file, WHOLE_FILE);
}

bool file_take_doubt(struct cached_file *file)
{
    bool in_doubt = file->in_doubt || file->attrs->changing > 0;
    file->in_doubt = false;
    return in_doubt;
}

void file_note_author(struct cached_file *file, enum authorship author)
{
    if (author == UNPROVEN)
        file->in_doubt = true;
    if (author == FOREIGN) {
        file_invalidate(file);
        file->cache->events->outdated(file->owner);
    }
}

void file_pause(struct cached_file *file)
{
    file->pauses++;
}

void file_resume(struct cached_file *file)
{
    file->pauses--;
    file->resumed = timers_now(file->cache->timers);
    write_step(file);
    cache_wake(file->cache);
}

/* Unsettled data stays: it was written after the flush, so it comes after the truncation too. */
void file_truncated(struct cached_file *file, uint64_t size)
{
    file->attrs->server.size = size;
    file_drop_clean(file, (struct range){size, UINT64_MAX});
}
