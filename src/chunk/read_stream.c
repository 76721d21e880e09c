#include "chunk/read_stream.h"

/* Two small random reads are adjacent often enough to waste a block; two this large are not. */
#define TELLING_READ (128 * KIB)
/* Twice what a gigabyte a second needs at a round trip of 30 ms. */
#define AUTO_WINDOW_MAX (64 * MIB)

/* The kernel's own readahead skips cached pages, and arrives out of order at times. */
static bool continues(const struct stream *stream, struct range read)
{
    uint64_t slack = stream->sequential ? 2 * max_u64(stream->stride, range_length(read)) : 0;
    return stream->id && read.start > 0 && read.start <= stream->position + slack &&
           read.start + slack >= stream->position;
}

struct stream *streams_follow(struct streams *streams, struct range read)
{
    struct stream *found = NULL;
    struct stream *oldest = streams->slots;
    for (struct stream *slot = streams->slots; slot < streams->slots + STREAMS_PER_READER; slot++) {
        if (continues(slot, read) && (!found || slot->used > found->used))
            found = slot;
        if (slot->used < oldest->used)
            oldest = slot;
    }

    streams->reads++;
    if (found) {
        found->followed += found->followed < 2;
        found->sequential |= found->followed >= 2 || range_length(read) >= TELLING_READ;
    } else {
        found = oldest;
        *found = (struct stream){
            .id = streams->reads, .frontier = read.start, .sequential = read.start == 0};
    }
    found->used = streams->reads;
    found->stride = range_length(read);
    found->position = max_u64(found->position, read.end);
    return found;
}

/* A first read opens no window: many programs want only the head of a file. */
void stream_stalled(struct stream *stream, uint64_t rsize, uint64_t share)
{
    if (!stream->sequential || !stream->followed)
        return;
    uint64_t growth = stream->stride >= TELLING_READ ? 4 : 2;
    uint64_t grown = growth * max_u64(stream->window, max_u64(rsize, stream->stride));
    stream->window = min_u64(grown, min_u64(share, AUTO_WINDOW_MAX));
}

void stream_served(struct stream *stream, uint64_t enough, bool link_idle)
{
    stream->window = min_u64(stream->window, enough);
    if (link_idle && enough != UINT64_MAX)
        stream->window -= min_u64(stream->window, stream->stride / 2);
}

struct range stream_ahead(const struct stream *stream, const struct tunables *tunables,
                          uint64_t share)
{
    uint64_t window = tunables->readahead;
    if (window == AUTO && (tunables->rcluster == SWITCH_OFF || !stream->followed))
        window = 0;
    else if (window == AUTO)
        window = max_u64(stream->window, tunables->rsize);
    if (!stream->sequential || share < tunables->rsize)
        window = 0;
    return (struct range){max_u64(stream->frontier, stream->position),
                          stream->position + min_u64(window, share)};
}
