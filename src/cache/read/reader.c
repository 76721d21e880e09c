/* The reading done through one descriptor, and which readers are active. */
#include <stdlib.h>

#include "cache/internal.h"

/* A reader that has paused this long gives up its share of the budget. */
#define ACTIVE_FOR (2 * SECOND)

struct reader *reader_create(struct cached_file *file, struct open_state *state)
{
    struct reader *reader = malloc(sizeof *reader);
    if (!reader)
        return NULL;
    *reader = (struct reader){.file = file, .state = state};
    file_hold(file);
    return reader;
}

void reader_set_hungry(struct reader *reader, bool hungry)
{
    struct cache *cache = reader->file->cache;
    if (reader->hungry)
        TAILQ_REMOVE(&cache->read.hungry, reader, hungry_link);
    if (hungry)
        TAILQ_INSERT_TAIL(&cache->read.hungry, reader, hungry_link);
    reader->hungry = hungry;
}

static void set_active(struct reader *reader, bool active)
{
    struct cache *cache = reader->file->cache;
    if (reader->active)
        TAILQ_REMOVE(&cache->read.readers, reader, active_link);
    if (active)
        TAILQ_INSERT_TAIL(&cache->read.readers, reader, active_link);
    cache->read.reader_count = cache->read.reader_count + active - reader->active;
    reader->active = active;
}

static void abandon_readahead(struct reader *reader, const struct stream *stream)
{
    struct range ahead = {stream->position, stream->frontier};
    EXTENTS_IN(extent, reader->file, ahead)
        if (extent->state == UNREAD)
            extent_remove(extent);
}

void reader_destroy(struct reader *reader)
{
    for (size_t i = 0; i < STREAMS_PER_READER; i++)
        abandon_readahead(reader, &reader->streams.slots[i]);
    reader_set_hungry(reader, false);
    set_active(reader, false);
    file_release(reader->file);
    free(reader);
}

void reader_note_activity(struct reader *reader)
{
    struct cache *cache = reader->file->cache;
    nanos now = timers_now(cache->timers);
    reader->last_read = now;
    set_active(reader, true);
    struct reader *oldest;
    while ((oldest = TAILQ_FIRST(&cache->read.readers))->last_read < now - ACTIVE_FOR) {
        oldest->last_read = now;
        set_active(oldest, oldest->waiting_reads > 0);
    }
    if (!reader->hungry)
        reader_set_hungry(reader, true);
    cache_wake(cache);
}

bool readers_crowded(const struct cache *cache)
{
    return cache->read.reader_count > 1 &&
           cache->read.reader_count * cache->tunables->rsize > cache->tunables->cache_size / 2;
}

void readers_rewind(struct cached_file *file, uint64_t offset)
{
    struct reader *reader;
    TAILQ_FOREACH(reader, &file->cache->read.readers, active_link) {
        for (size_t i = 0; reader->file == file && i < STREAMS_PER_READER; i++) {
            struct stream *stream = &reader->streams.slots[i];
            stream->frontier = min_u64(stream->frontier, max_u64(stream->position, offset));
        }
    }
}

uint64_t reader_share(const struct reader *reader)
{
    const struct cache *cache = reader->file->cache;
    return budget_readahead_share(cache, cache->read.reader_count);
}
