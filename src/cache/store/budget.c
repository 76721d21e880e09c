/*
 * How cache_size is shared out:
 *
 *   1/2  written data, at which writers are held; COMMITs start at 1/8 for a file, 1/4 for all
 *   1/8  the transport's copies of the WRITEs in flight; twice that while an eighth is free
 *   3/8  readahead, divided among the active readers
 *
 * Clean data has whatever is free, and is the first to go. Beyond the budget there are:
 *
 *   OVERDRAFT       writes, whose data comes before they can be held
 *   ADVANCES        writes to files with little unsettled, which others' backlog must not hold up
 *   READ_OVERDRAFT  one read for each file, for the same reason
 */
#include "cache/internal.h"

#define OVERDRAFT (8 * MIB)
#define ADVANCES (4 * MIB)
#define READ_OVERDRAFT (4 * MIB)

static uint64_t eighths(const struct cache *cache, unsigned count)
{
    return cache->tunables->cache_size / 8 * count;
}

static uint64_t written_weight(const struct cache *cache)
{
    const uint64_t *weight = cache->store.weight;
    return weight[DIRTY] + weight[SENT] + weight[UNSTABLE] + weight[COMMITTING] +
           cache->store.direct_write_bytes;
}

bool cache_overdrawn(const struct cache *cache)
{
    return written_weight(cache) > 0 &&
           cache->store.pool->used > cache->tunables->cache_size + OVERDRAFT;
}

uint64_t depth_asked(const struct cache *cache, enum direction direction)
{
    return direction == READING ? cache->tunables->rdepth : cache->tunables->wdepth;
}

uint64_t budget_window(const struct cache *cache, enum direction direction)
{
    if (depth_asked(cache, direction) != AUTO)
        return UINT64_MAX;
    return depth_window_max(&cache->store.flights[direction].depth, timers_now(cache->timers));
}

bool budget_holds_writers(struct cache *cache)
{
    uint64_t written = written_weight(cache);
    bool fits = evict_for(cache, 0, EVICT_ANY);
    return written > eighths(cache, 4) || (written > 0 && !fits);
}

/* Where COMMITs are quick, early ones let a fast stream reuse the same few buffers. */
bool budget_wants_commit(const struct cached_file *file)
{
    const struct cache *cache = file->cache;
    double in_commit =
        cache->store.flights[WRITING].depth.rate * (double)cache->store.commit_latency / SECOND;
    uint64_t enough = max_u64(budget_window(cache, WRITING), (uint64_t)(2 * in_commit));
    return file->store.unstable_bytes >= min_u64(eighths(cache, 1), enough) ||
           cache->store.weight[UNSTABLE] >= eighths(cache, 2);
}

/* A stream needs to gather a whole WRITE. Large writes leave half of the advances to small ones. */
bool budget_allows_advance(const struct cached_file *file, uint64_t length)
{
    const struct cache *cache = file->cache;
    uint64_t little = min_u64(cache->tunables->wsize + SMALL_WRITE, eighths(cache, 2));
    bool small = length > 0 && file->store.advance + length <= SMALL_WRITE;
    return file->store.unsettled_weight < little &&
           cache->store.advances + length < (small ? ADVANCES : ADVANCES / 2);
}

void budget_advance(struct cached_file *file, uint64_t bytes)
{
    file->store.advance += bytes;
    file->cache->store.advances += bytes;
}

void budget_repay(struct cached_file *file, uint64_t bytes)
{
    bytes = min_u64(bytes, file->store.advance);
    file->store.advance -= bytes;
    file->cache->store.advances -= bytes;
    file->cache->store.advances_repaid |= bytes > 0;
}

/*
 * A read keeps all that it gathers, so one that is to overdraw reserves its `whole` length at once.
 * It then goes one READ at a time, as a reply that came early would be the next to be evicted.
 */
bool budget_allows_read(struct cached_file *file, uint64_t bytes, uint64_t whole,
                        uint64_t *overdraft)
{
    struct cache *cache = file->cache;
    if (evict_for(cache, bytes, EVICT_ANY))
        return true;
    cache->store.reads_need_memory = true;
    if (file->store.traffic[READING].calls)
        return false;
    if (!*overdraft && !file->store.read_overdraws &&
        cache->store.read_overdraft < READ_OVERDRAFT) {
        *overdraft = max_u64(whole, bytes);
        cache->store.read_overdraft += *overdraft;
        file->store.read_overdraws = true;
    }
    return *overdraft > 0;
}

void budget_read_over(struct cached_file *file, uint64_t overdraft)
{
    if (!overdraft)
        return;
    file->cache->store.read_overdraft -= overdraft;
    file->store.read_overdraws = false;
    cache_wake(file->cache);
}

/* A depth that the user chose is honoured for as long as memory lasts. */
uint64_t budget_for_writes_in_flight(const struct cache *cache)
{
    if (cache->tunables->wdepth != AUTO)
        return eighths(cache, 3);
    bool room = cache->store.pool->used <= cache->store.weight[CLEAN] + eighths(cache, 7);
    return eighths(cache, room ? 2 : 1);
}

uint64_t budget_readahead_share(const struct cache *cache, unsigned readers)
{
    return eighths(cache, 3) / max_u64(readers, 1);
}

bool budget_allows_readahead(struct cache *cache, uint64_t bytes)
{
    return !cache->store.reads_need_memory && evict_for(cache, bytes, EVICT_SPENT);
}
