/* A cache's lifetime, and the pump, which starts whatever has become possible. */
#include <stdlib.h>

#include "cache/internal.h"

static void pump(struct timer *timer)
{
    struct cache *cache = CONTAINER_OF(timer, struct cache, store.pump);
    evict_for(cache, 0, EVICT_SPENT);
    cache->store.reads_need_memory = false;
    sizes_pump(cache);
    reads_pump(cache);
    direct_pump(cache);
    send_pump(cache);
    writers_pump(cache);
    readahead_pump(cache, writers_need_memory(cache));
    cache_publish_size(cache);

    struct file_link *link;
    while ((link = TAILQ_FIRST(&cache->store.idle))) {
        struct cached_file *file = CONTAINER_OF(link, struct cached_file, store.idle_link);
        file_queue_remove(&cache->store.idle, link);
        if (!file_held(file))
            cache->events->idle(file->owner, spans_empty(&file->store.extents));
    }
}

static void stalled(struct timer *timer)
{
    cache_wake(CONTAINER_OF(timer, struct cache, store.stall_timer));
}

static void retuned(struct tuning_listener *listener)
{
    struct cache *cache = CONTAINER_OF(listener, struct cache, listener);
    sizes_retune(cache);
    evict_for(cache, 0, EVICT_ANY);
    pool_set_limit(cache->store.pool, cache->tunables->cache_size);
    writes_retune(cache);
    cache_wake(cache);
}

struct cache *cache_create(struct backend *backend, struct timers *timers, struct tuning *tuning,
                           struct stats *stats, const struct file_events *events)
{
    struct cache *cache = malloc(sizeof *cache);
    struct buffer_pool *pool = cache ? pool_create(tuning->values.cache_size) : NULL;
    if (!pool) {
        free(cache);
        return NULL;
    }
    *cache = (struct cache){.backend = backend,
                            .timers = timers,
                            .tuning = tuning,
                            .tunables = &cache->in_force,
                            .stats = stats,
                            .store.pool = pool,
                            .events = events,
                            .listener.changed = retuned,
                            .store.pump.fire = pump,
                            .store.stall_timer.fire = stalled};
    TAILQ_INIT(&cache->store.idle);
    TAILQ_INIT(&cache->store.clean);
    TAILQ_INIT(&cache->store.unread);
    TAILQ_INIT(&cache->read.starved);
    TAILQ_INIT(&cache->read.readers);
    TAILQ_INIT(&cache->read.hungry);
    TAILQ_INIT(&cache->write.written);
    TAILQ_INIT(&cache->write.senders);
    TAILQ_INIT(&cache->write.held);
    TAILQ_INIT(&cache->write.holding);
    TAILQ_INIT(&cache->write.pacing);
    for (size_t i = 0; i < DIRECTIONS; i++)
        TAILQ_INIT(&cache->store.flights[i].transfers);
    TAILQ_INIT(&cache->direct);
    sizes_retune(cache);
    stats->tunables = cache->tunables;
    tuning_listen(tuning, &cache->listener);
    return cache;
}

void cache_destroy(struct cache *cache)
{
    timer_cancel(cache->timers, &cache->store.pump);
    timer_cancel(cache->timers, &cache->store.stall_timer);
    cache->stats->tunables = NULL;
    tuning_unlisten(cache->tuning, &cache->listener);
    pool_abandon(cache->store.pool);
    free(cache);
}

bool cache_settled(const struct cache *cache)
{
    return TAILQ_EMPTY(&cache->write.written);
}

bool cache_quiet(const struct cache *cache)
{
    return cache->store.calls == 0 && cache_settled(cache) && TAILQ_EMPTY(&cache->direct) &&
           !timer_armed(&cache->store.pump);
}
