/* One COMMIT. It covers only the WRITEs that were answered before it was sent. */
#include <stdlib.h>

#include "cache/internal.h"

static void commit_replied(struct call *call)
{
    struct cached_file *file = call->context;
    struct cache *cache = file->cache;
    file_call_over(file);
    file->commit_in_flight = false;
    cache->commits_in_flight--;

    /* That judges one user, and not the bytes. Their writers send them again, stable. */
    bool refused = call_refused(call);
    file->commit_refused |= refused;
    uint64_t rewritten = 0;
    struct extent *extent;
    while ((extent = TAILQ_FIRST(&file->committing))) {
        if (call->error && (!refused || extent->asked_stable)) {
            write_lose(extent, call->error);
        } else if (!refused && extent->verifier == call->io.verifier) {
            write_settle(extent);
        } else {
            rewritten += range_length(extent->span.range);
            write_redo(extent, SHORT_NONE);
        }
    }
    cache->stats->count.rewritten_bytes += rewritten;
    file->verifier_changes = rewritten ? file->verifier_changes + 1 : 0;
    free(call);
    write_step(file);
}

void commit_start(struct cached_file *file)
{
    struct call *call = malloc(sizeof *call);
    if (!call) {
        write_retry_soon(file);
        return;
    }
    *call = (struct call){.op = OP_COMMIT,
                          .state = TAILQ_FIRST(&file->unstable)->writer,
                          .done = commit_replied,
                          .context = file};
    struct extent *extent;
    while ((extent = TAILQ_FIRST(&file->unstable)))
        extent_set_state(extent, COMMITTING);
    file->commit_in_flight = true;
    file->cache->commits_in_flight++;
    file_submit(file, call);
}
