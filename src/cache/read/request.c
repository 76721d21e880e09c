/*
 * An application's read. It gathers its bytes from left to right and keeps a reference to each
 * piece, so that eviction and invalidation can never undo its progress.
 */
#include <errno.h>
#include <stdlib.h>

#include "cache/internal.h"

struct read {
    struct reader *reader;
    struct range range;
    uint64_t gathered; /* `pieces` reaches up to here. */
    uint64_t asked;    /* No hole was left below here. */
    struct pieces pieces;
    struct stream *stream; /* If it is sequential; valid while its id is `stream_id`. */
    uint64_t stream_id;
    uint64_t overdraft;
    bool starved;
    TAILQ_ENTRY(read) file_link;
    TAILQ_ENTRY(read) starved_link;
    read_done *done;
    void *context;
};

static struct stream *stream_of(const struct read *read)
{
    return read->stream && read->stream->id == read->stream_id ? read->stream : NULL;
}

static uint64_t end_of(const struct read *read)
{
    return min_u64(read->range.end, file_size(read->reader->file));
}

static void set_starved(struct read *read, bool starved)
{
    struct cache *cache = read->reader->file->cache;
    if (starved && !read->starved) {
        TAILQ_INSERT_TAIL(&cache->read.starved, read, starved_link);
        cache_wake(cache);
    } else if (!starved && read->starved) {
        TAILQ_REMOVE(&cache->read.starved, read, starved_link);
    }
    read->starved = starved;
}

static void finish(struct read *read, int error)
{
    struct cached_file *file = read->reader->file;
    set_starved(read, false);
    TAILQ_REMOVE(&file->read.waiting, read, file_link);
    read->reader->waiting_reads--;
    budget_read_over(file, read->overdraft);
    read->done(read->context, error, read->pieces.vectors, error ? 0 : read->pieces.count);
    pieces_release(&read->pieces);
    free(read);
}

/* Keeping bytes is only ever an economy, so a split that fails is no error. */
static void mark_read(struct read *read, struct extent *extent, struct range range)
{
    struct cached_file *file = extent->file;
    struct stream *stream = stream_of(read);
    if (stream)
        stream->frontier = max_u64(stream->frontier, range.end);
    bool streamed = stream && range.start >= KEPT_HEAD;
    if (extent->state == CLEAN) {
        extent_set_state(extent, CLEAN);
    } else if (extent->state == UNREAD && extents_isolate(file, range)) {
        extent = extent_at(file, range.start);
        extent_set_state(extent, CLEAN);
        if (streamed)
            extent_remove(extent);
        else
            extent_merge_back(extent);
    }
}

/* Gathers what is there, and says whether the read is over. */
static bool advance(struct read *read)
{
    while (read->gathered < end_of(read)) {
        struct extent *extent = extent_at(read->reader->file, read->gathered);
        if (!extent) {
            read->asked = read->gathered;
            set_starved(read, true);
        }
        if (!extent || extent->state == FETCHING)
            return false;
        struct range part = {read->gathered, min_u64(extent->span.range.end, end_of(read))};
        if (!extent_gather(extent, part, &read->pieces)) {
            finish(read, ENOMEM);
            return true;
        }
        read->gathered = part.end;
        mark_read(read, extent, part);
    }
    finish(read, 0);
    return true;
}

void reader_read(struct reader *reader, struct range range, read_done *done, void *context)
{
    struct cached_file *file = reader->file;
    struct cache *cache = file->cache;
    struct read *read = malloc(sizeof *read);
    if (!read) {
        done(context, ENOMEM, NULL, 0);
        return;
    }
    struct stream *stream = streams_follow(&reader->streams, range);
    *read = (struct read){.reader = reader,
                          .range = range,
                          .gathered = range.start,
                          .asked = range.start,
                          .stream = stream->sequential ? stream : NULL,
                          .stream_id = stream->id,
                          .done = done,
                          .context = context};
    TAILQ_INSERT_TAIL(&file->read.waiting, read, file_link);
    reader->waiting_reads++;
    reader_note_activity(reader);

    if (advance(read)) {
        cache->stats->count.read_hits++;
        stream_served(stream, budget_window(cache, READING), !file->store.traffic[READING].calls);
        return;
    }
    cache->stats->count.read_misses++;
    stream_stalled(stream, cache->tunables->rsize,
                   min_u64(reader_share(reader), budget_window(cache, READING)));
    set_starved(read, true);
}

void reads_advance(struct cached_file *file, struct range range, struct open_state *state,
                   int error)
{
    struct read *read;
    struct read *next;
    TAILQ_FOREACH_SAFE(read, &file->read.waiting, file_link, next) {
        if (range_empty(range_intersect(range, (struct range){read->gathered, read->range.end})))
            continue;
        if (error && read->reader->state == state)
            finish(read, error);
        else
            advance(read);
    }
}

static struct read_grid grid_for(const struct read *read)
{
    const struct cache *cache = read->reader->file->cache;
    const struct stream *stream = stream_of(read);
    enum auto_switch rcluster = cache->tunables->rcluster;
    struct read_grid grid = {.rsize = cache->tunables->rsize,
                             .file_size = file_size(read->reader->file),
                             .anchor = stream ? stream->frontier : 0};
    if (rcluster == SWITCH_OFF || (rcluster == SWITCH_AUTO && !read->stream))
        grid.unclustered = SHORT_MODE;
    else if (readers_crowded(cache) || cache_overdrawn(cache))
        grid.unclustered = SHORT_PRESSURE;
    return grid;
}

/* Sends READs for the holes in `read`. It stays starved if depth or memory run out. */
static void ask(struct read *read)
{
    struct cached_file *file = read->reader->file;
    for (read->asked = max_u64(read->asked, read->gathered); read->asked < end_of(read);) {
        const struct extent *present = extent_at(file, read->asked);
        if (present) {
            read->asked = present->span.range.end;
            continue;
        }
        if (hole_fill(file, (struct range){read->asked, end_of(read)}))
            continue;
        struct stream *stream = stream_of(read);
        if (!transfer_allows_read(file, stream && stream->followed > 1))
            return;
        struct read_grid grid = grid_for(read);
        struct cut cut = cut_read(&grid, extent_hole_at(file, read->asked),
                                  (struct range){read->asked, read->range.end});
        if (!budget_allows_read(file, range_length(cut.range), range_length(read->range),
                                &read->overdraft))
            return;
        if (!fetch_start(file, read->reader->state, cut, reads_advance)) {
            finish(read, ENOMEM);
            return;
        }
        if (stream)
            stream->frontier = max_u64(stream->frontier, cut.range.end);
    }
    set_starved(read, false);
    advance(read); /* A write or a truncation may have supplied what was missing. */
}

void reads_pump(struct cache *cache)
{
    struct read *read;
    struct read *next;
    TAILQ_FOREACH_SAFE(read, &cache->read.starved, starved_link, next)
        ask(read);
}
