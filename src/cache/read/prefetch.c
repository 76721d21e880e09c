#include "cache/read/prefetch.h"

#include "cache/internal.h"

/* The rest of a file that needs more is left to readahead. */
enum { PREFETCH_READS_MAX = 4 };
/* An automatic depth is learned from streams. Small files may pass it while they are this little.
 */
#define SMALL_READS_IN_FLIGHT (512 * KIB)

bool cache_may_prefetch(const struct cache *cache)
{
    return cache->tunables->readahead > 0 && cache->tunables->rcluster != SWITCH_OFF &&
           TAILQ_EMPTY(&cache->read.starved) && !writers_need_memory(cache);
}

bool file_is_empty(const struct cached_file *file)
{
    return spans_empty(&file->store.extents) && file_settled(file) && !file->write.pauses;
}

static bool has_room(struct cached_file *file, uint64_t length)
{
    struct cache *cache = file->cache;
    bool passes = cache->tunables->rdepth == AUTO &&
                  cache->store.flights[READING].bytes + length <= SMALL_READS_IN_FLIGHT;
    return (passes || transfer_allows_readahead(file)) && budget_allows_readahead(cache, length);
}

/* An error may be that of reading without an open, so a reader asks again for itself. */
static void prefetched(struct cached_file *file, struct range range, struct open_state *state,
                       int error)
{
    (void)error;
    reads_advance(file, range, state, 0);
}

uint64_t file_prefetch(struct cached_file *file, struct open_state *state)
{
    if (!cache_may_prefetch(file->cache) || !file_is_empty(file))
        return 0;
    struct read_grid grid = {.rsize = file->cache->tunables->rsize, .file_size = file_size(file)};
    uint64_t offset = 0;
    for (int reads = 0; reads < PREFETCH_READS_MAX && offset < grid.file_size; reads++) {
        struct range rest = {offset, UINT64_MAX};
        struct cut cut = cut_read(&grid, rest, rest);
        if (!has_room(file, range_length(cut.range)) || !fetch_start(file, state, cut, prefetched))
            break;
        offset = cut.range.end;
    }
    return offset;
}
