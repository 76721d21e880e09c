/* One WRITE. Files with something due take turns at the depth. */
#include <stdlib.h>

#include "cache/internal.h"

/* A server whose verifier changes this often in a row would never keep UNSTABLE data. */
enum { VERIFIER_PATIENCE = 3 };
enum { TINY_FILE = 64 * 1024, TINY_FILE_EXTENTS = 16 };

struct send {
    struct transfer transfer;
    struct span span;
    struct pieces pieces;
};

/* No other WRITE overlaps this one, so the SENT extents in its range are its own. */
static void conclude(struct cached_file *file, struct range range, const struct call *call)
{
    uint64_t accepted_end = range.start + call->io.count;
    if (!call->error && !extents_isolate(file, (struct range){range.start, accepted_end}))
        accepted_end = range.start;
    bool postponed = write_awaits_ticket(file, call);
    EXTENTS_IN(extent, file, range) {
        if (extent->state != SENT)
            continue;
        if (postponed) {
            write_redo(extent, SHORT_NONE);
        } else if (call->error) {
            write_lose(extent, call->error);
        } else if (extent->span.range.start >= accepted_end) {
            write_redo(extent, SHORT_REPLY);
        } else if (call->io.committed != WRITE_UNSTABLE) {
            write_settle(extent);
        } else {
            extent->verifier = call->io.verifier;
            extent->asked_stable = call->io.stable != WRITE_UNSTABLE;
            extent_set_state(extent, UNSTABLE);
            extent_merge_back(extent);
        }
    }
}

static void write_replied(struct call *call)
{
    struct send *send = call->context;
    struct cached_file *file = send->transfer.file;
    struct range range = send->span.range;
    transfer_over(&send->transfer);
    spans_remove(&file->write.in_flight, &send->span);
    enum authorship author = transfer_account_write(&send->transfer);
    conclude(file, range, call);
    file_note_author(file, author);
    pieces_release(&send->pieces);
    free(send);
    write_step(file);
}

/* The few pieces of a tiny file are stable side by side sooner than by a COMMIT after them. */
static bool is_tiny(const struct cached_file *file)
{
    if (file_size(file) > min_u64(TINY_FILE, file->cache->tunables->wsize) ||
        file->store.unstable_bytes || file->write.commit_in_flight)
        return false;
    size_t extents = 0;
    EXTENTS_IN(extent, file, WHOLE_FILE)
        if (++extents > TINY_FILE_EXTENTS)
            return false;
    return true;
}

static enum stability stability_for(const struct cached_file *file, struct range range)
{
    enum stable stable = file->cache->tunables->stable;
    bool only_write = write_flushing(file) && file->store.unsettled_bytes == range_length(range) &&
                      spans_empty(&file->write.in_flight);
    if (stable == STABLE_DATA)
        return WRITE_DATA_SYNC;
    if (stable == STABLE_FILE || only_write || (write_flushing(file) && is_tiny(file)) ||
        file->write.commit_refused || file->write.verifier_changes >= VERIFIER_PATIENCE)
        return WRITE_FILE_SYNC;
    return WRITE_UNSTABLE;
}

static struct send *gather(struct cached_file *file, struct range range)
{
    struct send *send = calloc(1, sizeof *send);
    if (!send)
        return NULL;
    EXTENTS_IN(extent, file, range) {
        if (!extent_gather(extent, extent->span.range, &send->pieces)) {
            pieces_release(&send->pieces);
            free(send);
            return NULL;
        }
    }
    return send;
}

static bool send_cut(struct cached_file *file, struct cluster *cluster, struct cut cut)
{
    struct send *send = extents_isolate(file, cut.range) ? gather(file, cut.range) : NULL;
    if (!send)
        return false;
    send->span.range = cut.range;
    send->transfer.file = file;
    send->transfer.call = (struct call){
        .op = OP_WRITE,
        .state = cluster->writer,
        .io = {.offset = cut.range.start,
               .length = (uint32_t)range_length(cut.range),
               .pieces = &send->pieces,
               .stable = stability_for(file, cut.range)},
        .done = write_replied,
        .context = send,
    };
    clusters_take(&file->write.clusters, cluster, cut);
    EXTENTS_IN(extent, file, cut.range)
        extent_set_state(extent, SENT);
    spans_insert(&file->write.in_flight, &send->span);
    transfer_submit(&send->transfer, cut.reason);
    return true;
}

/* False if the file has nothing more to send for now. */
static bool send_next(struct cached_file *file)
{
    struct cut cut;
    struct cluster *cluster =
        clusters_next(&file->write.clusters, write_flushing(file), &file->write.in_flight, &cut);
    if (!cluster || file->write.pauses || timer_armed(&file->write.ticket_timer)) {
        write_watch_age(file); /* The remainder of a cluster may have become partial. */
        return false;
    }
    bool sent = send_cut(file, cluster, cut);
    if (!sent)
        write_retry_soon(file);
    return sent;
}

void send_pump(struct cache *cache)
{
    struct file_link *next;
    for (struct file_link *link = TAILQ_FIRST(&cache->write.senders); link; link = next) {
        struct cached_file *file = CONTAINER_OF(link, struct cached_file, write.sender_link);
        next = TAILQ_NEXT(link, link);
        if (!transfer_allows_write(file, write_flushing(file) &&
                                             file->store.unsettled_bytes <= SMALL_WRITE))
            continue;
        file_queue_remove(&cache->write.senders, link);
        if (send_next(file)) {
            file_queue_add(&cache->write.senders, link);
            next = next ? next : link;
        }
    }
}
