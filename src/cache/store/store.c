/* What keeps a file alive, and how the levels above are woken. */
#include "cache/internal.h"

void file_queue_add(struct file_queue *queue, struct file_link *link)
{
    if (!link->queued)
        TAILQ_INSERT_TAIL(queue, link, link);
    link->queued = true;
}

void file_queue_remove(struct file_queue *queue, struct file_link *link)
{
    if (link->queued)
        TAILQ_REMOVE(queue, link, link);
    link->queued = false;
}

void cache_wake(struct cache *cache)
{
    timer_defer(cache->timers, &cache->store.pump);
}

void cache_wake_all(struct cache *cache, struct waiter_queue *waiters)
{
    if (TAILQ_EMPTY(waiters))
        return;
    waiters_wake(cache->timers, waiters);
    /* The pump goes after them, so that one that pauses its file does so before another WRITE. */
    timer_arm(cache->timers, &cache->store.pump, 0);
}

void file_hold(struct cached_file *file)
{
    file->store.holds++;
}

void file_release(struct cached_file *file)
{
    file->store.holds--;
    file_check_idle(file);
}

bool file_held(const struct cached_file *file)
{
    return file->store.holds > 0 || file->store.idle_link.queued;
}

/* The owner hears of it from the pump, so that no caller has the file destroyed under it. */
void file_check_idle(struct cached_file *file)
{
    if (file_held(file))
        return;
    file_queue_add(&file->cache->store.idle, &file->store.idle_link);
    cache_wake(file->cache);
}

uint64_t file_size(const struct cached_file *file)
{
    return max_u64(file->attrs->server.size, file->store.written_end);
}

void cache_publish_size(struct cache *cache)
{
    cache->stats->now.cache_bytes = cache->store.pool->used;
}
