/* The holes that our own unsent writes have left beyond the server's end of a file. */
#include "cache/internal.h"

/* Otherwise the server's size may have grown without our having heard. */
static bool size_is_known(const struct cached_file *file)
{
    return !file->attrs->expired && !file->attrs->may_be_longer && !file->write.pauses &&
           !file->write.direct_writes && !file->write.direct_waiting;
}

bool hole_fill(struct cached_file *file, struct range wanted)
{
    struct cache *cache = file->cache;
    struct range range = range_intersect(wanted, extent_hole_at(file, wanted.start));
    if (range.start < file->attrs->server.size || !size_is_known(file) ||
        !evict_for(cache, range_length(range), EVICT_SPENT))
        return false;
    struct extent *extent = extent_blank(file);
    struct buffer *buffer = extent ? buffer_create(cache->store.pool, range_length(range)) : NULL;
    if (!buffer) {
        extent_discard(file, extent);
        return false;
    }
    extent_insert(extent, file, range, buffer, FETCHING);
    memset(buffer->bytes, 0, range_length(range));
    extent->fetched = timers_now(cache->timers);
    extent_set_state(extent, UNREAD);
    buffer_release(buffer);
    return true;
}
