/* Readers, and the READs sent ahead of them with whatever depth and memory are left. */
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

static void set_hungry(struct reader *reader, bool hungry)
{
    struct cache *cache = reader->file->cache;
    if (reader->hungry)
        TAILQ_REMOVE(&cache->hungry, reader, hungry_link);
    if (hungry)
        TAILQ_INSERT_TAIL(&cache->hungry, reader, hungry_link);
    reader->hungry = hungry;
}

static void set_active(struct reader *reader, bool active)
{
    struct cache *cache = reader->file->cache;
    if (reader->active)
        TAILQ_REMOVE(&cache->readers, reader, active_link);
    if (active)
        TAILQ_INSERT_TAIL(&cache->readers, reader, active_link);
    cache->reader_count = cache->reader_count + active - reader->active;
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
    set_hungry(reader, false);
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
    while ((oldest = TAILQ_FIRST(&cache->readers))->last_read < now - ACTIVE_FOR) {
        oldest->last_read = now;
        set_active(oldest, oldest->waiting_reads > 0);
    }
    if (!reader->hungry)
        set_hungry(reader, true);
    cache_wake(cache);
}

bool readers_crowded(const struct cache *cache)
{
    return cache->reader_count > 1 &&
           cache->reader_count * cache->tunables->rsize > cache->tunables->cache_size / 2;
}

static uint64_t stream_share(const struct reader *reader)
{
    uint64_t sequential = 0;
    for (size_t i = 0; i < STREAMS_PER_READER; i++) {
        const struct stream *stream = &reader->streams.slots[i];
        sequential += stream->window > 0 && reader->streams.reads - stream->used < 64;
    }
    return budget_readahead_share(reader->file->cache) / max_u64(sequential, 1);
}

/* The next READ due ahead of `stream`, or an empty cut. */
static struct cut next_ahead(const struct reader *reader, struct stream *stream, uint64_t share)
{
    const struct cached_file *file = reader->file;
    const struct tunables *tunables = file->cache->tunables;
    struct range ahead = stream_ahead(stream, tunables, share);
    ahead.end = min_u64(ahead.end, file->attrs->server.size);

    const struct extent *present;
    while (!range_empty(ahead) && (present = extent_at(file, ahead.start)))
        stream->frontier = ahead.start = present->span.range.end;
    if (range_empty(ahead))
        return (struct cut){{0, 0}, SHORT_NONE};

    struct read_grid grid = {.rsize = tunables->rsize,
                             .file_size = file_size(file),
                             .anchor = ahead.start,
                             .unclustered =
                                 tunables->rcluster == SWITCH_OFF ? SHORT_MODE : SHORT_NONE};
    return cut_read(&grid, extent_hole_at(file, ahead.start),
                    (struct range){ahead.start, ahead.start + stream->stride});
}

/* Of the reader's streams that are due a READ, the one that is least far ahead. */
static struct stream *neediest(struct reader *reader, struct cut *cut)
{
    uint64_t share = stream_share(reader);
    struct stream *chosen = NULL;
    for (size_t i = 0; i < STREAMS_PER_READER; i++) {
        struct stream *stream = &reader->streams.slots[i];
        struct cut next = next_ahead(reader, stream, share);
        if (!range_empty(next.range) && (!chosen || next.range.start - stream->position <
                                                        cut->range.start - chosen->position)) {
            chosen = stream;
            *cut = next;
        }
    }
    return chosen;
}

void readahead_pump(struct cache *cache)
{
    struct reader *next;
    for (struct reader *reader = TAILQ_FIRST(&cache->hungry); reader; reader = next) {
        next = TAILQ_NEXT(reader, hungry_link);
        if (!transfer_allows_readahead(reader->file))
            continue;
        struct cut cut;
        struct stream *stream = neediest(reader, &cut);
        bool sent = stream && budget_allows_readahead(cache, range_length(cut.range)) &&
                    fetch_start(reader->file, reader->state, cut);
        if (sent) {
            stream->frontier = cut.range.end;
            cache->stats->count.readahead_bytes += range_length(cut.range);
        }
        set_hungry(reader, sent);
        if (sent && !next)
            next = reader;
    }
}
