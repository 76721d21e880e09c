/* One READ, continued until its range is complete. */
#include <stdlib.h>

#include "cache/internal.h"

struct fetch {
    struct transfer transfer;
    fetch_done *done;
    struct buffer *buffer;
    struct range range; /* The buffer starts at range.start. */
    uint64_t received;  /* The offset that the replies have reached. */
};

/* Whether writes, truncation and invalidation have left this extent to the fetch. */
static bool awaits(const struct fetch *fetch, const struct extent *extent)
{
    return extent->state == FETCHING && extent->buffer == fetch->buffer;
}

static struct buffer_place place_of_rest(const struct fetch *fetch)
{
    return (struct buffer_place){fetch->buffer, (uint32_t)(fetch->received - fetch->range.start)};
}

static void read_replied(struct call *call);

static void send_read(struct fetch *fetch, struct open_state *state, enum short_reason reason)
{
    uint64_t rsize = fetch->transfer.file->cache->tunables->rsize;
    uint64_t length = min_u64(fetch->range.end - fetch->received, rsize);
    fetch->transfer.call = (struct call){
        .op = OP_READ,
        .state = state,
        .io = {.offset = fetch->received, .length = (uint32_t)length, .into = place_of_rest(fetch)},
        .done = read_replied,
        .context = fetch,
    };
    transfer_submit(&fetch->transfer, length == rsize ? SHORT_NONE : reason);
}

/*
 * The server's file ends before the range does. That is a hole below data we have yet to send, or
 * a truncation. Returns how far the buffer is then valid.
 */
static uint64_t meet_end_of_file(struct fetch *fetch)
{
    struct cached_file *file = fetch->transfer.file;
    const struct call *call = &fetch->transfer.call;
    if (file->write.pauses > 0 || call->submitted <= file->write.resumed)
        return fetch->received; /* The truncation may be ours: readers ask again. */

    if (fetch->received < file->attrs->server.size &&
        !attrs_overtaken(file->attrs, call->submitted)) {
        struct attr shrunk = call->object.has_after ? call->object.after : file->attrs->server;
        shrunk.size = min_u64(shrunk.size, fetch->received);
        file_note_author(file, attrs_observe(file->attrs, &shrunk, call->submitted));
        return fetch->received;
    }
    memset(buffer_room(place_of_rest(fetch)), 0, fetch->range.end - fetch->received);
    return fetch->range.end;
}

static void deliver(struct fetch *fetch, uint64_t valid_end)
{
    struct cached_file *file = fetch->transfer.file;
    nanos now = timers_now(file->cache->timers);
    EXTENTS_IN(extent, file, fetch->range) {
        if (!awaits(fetch, extent))
            continue;
        if (extent->span.range.start >= valid_end) {
            extent_remove(extent);
            continue;
        }
        extent_resize(extent, min_u64(extent->span.range.end, valid_end));
        extent->fetched = now;
        extent_set_state(extent, UNREAD);
    }
}

static void read_replied(struct call *call)
{
    struct fetch *fetch = call->context;
    struct cached_file *file = fetch->transfer.file;
    transfer_over(&fetch->transfer);

    /* Only confirm: dropping data here would starve the readers of a file that keeps changing. */
    if (call->object.has_after && attrs_match(file->attrs, &call->object.after))
        attrs_observe(file->attrs, &call->object.after, call->submitted);

    if (!call->error)
        fetch->received += call->io.count;
    bool incomplete = !call->error && fetch->received < fetch->range.end;
    if (incomplete && !call->io.eof) {
        send_read(fetch, call->state, SHORT_REPLY);
        return;
    }
    deliver(fetch, incomplete ? meet_end_of_file(fetch) : fetch->received);
    fetch->done(file, fetch->range, call->state, call->error);
    open_state_release(call->state);
    buffer_release(fetch->buffer);
    free(fetch);
}

bool fetch_start(struct cached_file *file, struct open_state *state, struct cut cut,
                 fetch_done *done)
{
    struct fetch *fetch = malloc(sizeof *fetch);
    struct extent *extent = extent_blank(file);
    struct buffer *buffer =
        fetch && extent ? buffer_reserve(file->cache->store.pool, range_length(cut.range)) : NULL;
    if (!buffer) {
        free(fetch);
        extent_discard(file, extent);
        return false;
    }
    extent_insert(extent, file, cut.range, buffer, FETCHING);
    fetch->transfer.file = file;
    fetch->done = done;
    fetch->buffer = buffer;
    fetch->range = cut.range;
    fetch->received = cut.range.start;
    send_read(fetch, open_state_hold(state), cut.reason);
    return true;
}
