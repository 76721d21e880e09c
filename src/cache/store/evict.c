/* Chooses the clean data that makes way. */
#include "cache/internal.h"

/* Readahead that has lain unread this long belongs to a reader that has stopped. */
#define ABANDONED_AFTER (5 * SECOND)

static struct extent *next_victim(struct cache *cache, enum eviction eviction)
{
    if (!TAILQ_EMPTY(&cache->store.clean))
        return TAILQ_FIRST(&cache->store.clean);
    struct extent *oldest = TAILQ_FIRST(&cache->store.unread);
    if (oldest && timers_now(cache->timers) - oldest->fetched > ABANDONED_AFTER)
        return oldest;
    /* The newest is the furthest from being read. */
    return eviction == EVICT_ANY ? TAILQ_LAST(&cache->store.unread, extent_queue) : NULL;
}

bool evict_for(struct cache *cache, uint64_t bytes, enum eviction eviction)
{
    while (cache->store.pool->used + bytes > cache->tunables->cache_size) {
        struct extent *victim = next_victim(cache, eviction);
        if (!victim)
            return false;
        extent_remove(victim);
    }
    return true;
}

void cache_drop_clean(struct cache *cache)
{
    struct extent *victim;
    while ((victim = next_victim(cache, EVICT_ANY)))
        extent_remove(victim);
    pool_trim(cache->store.pool);
    cache_wake(cache);
}
