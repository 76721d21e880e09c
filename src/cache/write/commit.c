/* How written bytes end, and the COMMIT, which covers the WRITEs answered before it was sent. */
#include <errno.h>
#include <stdlib.h>

#include "cache/internal.h"

#define TICKET_PAUSE SECOND

void write_settle(struct extent *extent)
{
    extent_set_state(extent, CLEAN);
    struct range range = extent->span.range;
    budget_repay(extent->file, range_length(range));
    if (range.start >= KEPT_HEAD && extent->buffer->capacity >= KEPT_HEAD / 16)
        extent_remove(extent);
    else
        extent_merge_back(extent);
}

void write_lose(struct extent *extent, int error)
{
    struct cached_file *file = extent->file;
    struct range range = extent->span.range;
    extent_remove(extent);
    file->attrs->expired = true;
    file->cache->stats->count.lost_bytes += range_length(range);
    file->cache->events->lost(file->owner, range, error);
}

void write_redo(struct extent *extent, enum short_reason sealed)
{
    struct cached_file *file = extent->file;
    if (!clusters_redo(&file->write.clusters, extent->span.range, extent->writer,
                       timers_now(file->cache->timers), sealed)) {
        write_lose(extent, ENOMEM);
        return;
    }
    extent->verifier = 0;
    extent->asked_stable = false;
    extent_set_state(extent, DIRTY);
}

bool write_awaits_ticket(struct cached_file *file, const struct call *call)
{
    struct timers *timers = file->cache->timers;
    file->write.awaits_ticket = call->error == EKEYEXPIRED;
    if (file->write.awaits_ticket)
        timer_arm(timers, &file->write.ticket_timer, timers_now(timers) + TICKET_PAUSE);
    return file->write.awaits_ticket;
}

struct commit {
    struct call call;
    void (*done)(struct cached_file *file);
};

static void commit_replied(struct call *call)
{
    struct cached_file *file = call->context;
    struct cache *cache = file->cache;
    file_call_over(file);
    file->write.commit_in_flight = false;
    cache->write.commits_in_flight--;
    cache->store.commit_latency = timers_now(cache->timers) - call->submitted;

    /* That judges one user, and not the bytes. Their writers send them again, stable. */
    bool refused = call_refused(call);
    file->write.commit_refused |= refused;
    bool postponed = write_awaits_ticket(file, call);
    uint64_t rewritten = 0;
    struct extent *extent;
    while ((extent = TAILQ_FIRST(&file->store.committing))) {
        if (call->error && !postponed && (!refused || extent->asked_stable)) {
            write_lose(extent, call->error);
        } else if (!call->error && extent->verifier == call->io.verifier) {
            write_settle(extent);
        } else {
            rewritten += range_length(extent->span.range);
            write_redo(extent, SHORT_NONE);
        }
    }
    cache->stats->count.rewritten_bytes += rewritten;
    file->write.verifier_changes = rewritten ? file->write.verifier_changes + 1 : 0;
    struct commit *commit = CONTAINER_OF(call, struct commit, call);
    commit->done(file);
    free(commit);
}

bool commit_start(struct cached_file *file, void (*done)(struct cached_file *file))
{
    struct commit *commit = malloc(sizeof *commit);
    if (!commit)
        return false;
    commit->done = done;
    commit->call = (struct call){.op = OP_COMMIT,
                                 .state = TAILQ_FIRST(&file->store.unstable)->writer,
                                 .done = commit_replied,
                                 .context = file};
    struct extent *extent;
    while ((extent = TAILQ_FIRST(&file->store.unstable)))
        extent_set_state(extent, COMMITTING);
    file->write.commit_in_flight = true;
    file->cache->write.commits_in_flight++;
    file_submit(file, &commit->call);
    return true;
}
