/* A cached file: its lifetime, its attributes, and giving up what was written to it. */
#include "cache/internal.h"

struct cached_file *file_create(struct cache *cache, const struct handle *handle,
                                struct attr_cache *attrs, void *owner)
{
    struct cached_file *file = pool_alloc(cache->store.pool, sizeof *file);
    if (!file)
        return NULL;
    *file = (struct cached_file){
        .cache = cache, .handle = handle, .attrs = attrs, .owner = owner, .store.holds = 1};
    TAILQ_INIT(&file->read.waiting);
    TAILQ_INIT(&file->store.unstable);
    TAILQ_INIT(&file->store.committing);
    TAILQ_INIT(&file->write.flushers);
    TAILQ_INIT(&file->write.held);
    TAILQ_INIT(&file->write.paced);
    clusters_init(&file->write.clusters, cache->tunables);
    cache_publish_size(cache);
    return file;
}

void file_destroy(struct cached_file *file)
{
    EXTENTS_IN(extent, file, WHOLE_FILE)
        extent_remove(extent);
    file_queue_remove(&file->cache->store.idle, &file->store.idle_link);
    struct cache *cache = file->cache;
    file_queue_remove(&cache->write.holding, &file->write.held_link);
    file_queue_remove(&cache->write.pacing, &file->write.paced_link);
    if (cache->write.latest == file)
        cache->write.latest = NULL;
    pool_free(cache->store.pool, file, sizeof *file);
    cache_publish_size(cache);
}

struct attr file_attr(const struct cached_file *file)
{
    struct attr attr = file->attrs->server;
    if (!spans_empty(&file->write.clusters.by_offset) || !spans_empty(&file->write.in_flight)) {
        attr.mtime = file->write.written_at;
        attr.ctime = max_i64(attr.ctime, file->write.written_at);
    }
    /* Archivers skip a file that has a size and no blocks, as one large hole. */
    attr.used =
        max_u64(attr.used, min_u64(attr.used + file->store.unsettled_bytes, file_size(file)));
    attr.size = file_size(file);
    return attr;
}

bool file_settled(const struct cached_file *file)
{
    return !file->write.written_link.queued;
}

uint64_t file_unsettled(const struct cached_file *file)
{
    return file->store.unsettled_bytes;
}

bool file_abandon(struct cached_file *file, struct range range, int error)
{
    direct_abandon(file, range, error);
    range.end = min_u64(range.end, file->store.written_end);
    if (range_empty(range))
        return true;
    if (!extents_isolate(file, range) || !clusters_forget(&file->write.clusters, range))
        return false;
    EXTENTS_IN(extent, file, range)
        if (extent_unsettled(extent))
            write_lose(extent, error);
    write_step(file);
    cache_wake(file->cache);
    return true;
}
