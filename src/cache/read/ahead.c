/* The READs sent ahead of readers, with whatever depth and memory are left. */
#include "cache/internal.h"

static uint64_t stream_share(const struct reader *reader)
{
    uint64_t sequential = 0;
    for (size_t i = 0; i < STREAMS_PER_READER; i++) {
        const struct stream *stream = &reader->streams.slots[i];
        sequential += stream->window > 0 && reader->streams.reads - stream->used < 64;
    }
    return reader_share(reader) / max_u64(sequential, 1);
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

void readahead_pump(struct cache *cache, bool writers_held)
{
    struct reader *next;
    for (struct reader *reader = TAILQ_FIRST(&cache->read.hungry); reader; reader = next) {
        next = TAILQ_NEXT(reader, hungry_link);
        if (!transfer_allows_readahead(reader->file))
            continue;
        struct cut cut;
        struct stream *stream = neediest(reader, &cut);
        bool sent = stream && !writers_held &&
                    budget_allows_readahead(cache, range_length(cut.range)) &&
                    fetch_start(reader->file, reader->state, cut, reads_advance);
        if (sent) {
            stream->frontier = cut.range.end;
            cache->stats->count.readahead_bytes += range_length(cut.range);
        }
        reader_set_hungry(reader, sent);
        if (sent && !next)
            next = reader;
    }
}
