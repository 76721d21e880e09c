/*
 * Reads and writes that go past the cache. One starts when the file's cached writes are settled and
 * no earlier direct write overlaps it. A write then keeps its whole range among the file's WRITEs
 * in flight until it is stable, so that no other WRITE can come between its own.
 */
#include <errno.h>
#include <stdlib.h>

#include "cache/internal.h"

/* The second is FILE_SYNC, so only a server that ignores that gets a third. */
enum { ATTEMPTS_MAX = 4 };

/* One READ or WRITE, and what a short reply leaves of it. */
struct direct_part {
    struct transfer transfer;
    struct direct_io *io;
    struct range range;
    struct pieces pieces;
    SLIST_ENTRY(direct_part) link;
};

struct direct_io {
    TAILQ_ENTRY(direct_io) link;
    struct cached_file *file;
    struct open_state *state;
    enum backend_op op;
    struct span span;
    struct buffer *buffer; /* It starts at span.range.start. A read gets it when it starts. */
    struct waiter flush;   /* A write lets the flushes that came before it end. */
    uint64_t overdraft;
    uint64_t advance;
    bool admitted;
    bool started;

    struct range unsent; /* A read's ends where the server's file has been seen to. */
    SLIST_HEAD(, direct_part) remainders;
    unsigned calls;
    int error;

    unsigned attempts;
    bool uncommitted;
    bool verifier_changed;
    uint64_t verifier; /* Of the replies that were not stable. */
    struct call commit;

    read_done *read_done;
    write_done *write_done;
    void *context;
};

static void note_verifier(struct direct_io *io, uint64_t verifier)
{
    io->verifier_changed |= io->uncommitted && verifier != io->verifier;
    io->uncommitted = true;
    io->verifier = verifier;
}

static void part_replied(struct call *call)
{
    struct direct_part *part = call->context;
    struct direct_io *io = part->io;
    struct cached_file *file = io->file;
    io->calls--;
    pieces_release(&part->pieces);
    transfer_over(&part->transfer);
    if (io->op == OP_WRITE)
        file_note_author(file, transfer_account_write(&part->transfer));
    else if (call->object.has_after)
        file_note_author(file, attrs_observe(file->attrs, &call->object.after, call->submitted));

    if (call->error) {
        io->error = io->error ? io->error : call->error;
        free(part);
        return;
    }
    part->range.start += call->io.count;
    if (io->op == OP_READ && call->io.eof)
        io->unsent.end = min_u64(io->unsent.end, part->range.start);
    if (io->op == OP_WRITE && call->io.count && call->io.committed == WRITE_UNSTABLE)
        note_verifier(io, call->io.verifier);
    if (range_empty(part->range))
        free(part);
    else
        SLIST_INSERT_HEAD(&io->remainders, part, link);
}

static uint64_t size_in_force(const struct direct_io *io)
{
    const struct tunables *tunables = io->file->cache->tunables;
    return io->op == OP_READ ? tunables->rsize : tunables->wsize;
}

/* One COMMIT costs the server less than several stable WRITEs do. */
static enum stability stability_for(const struct direct_io *io)
{
    bool several = range_length(io->span.range) > size_in_force(io);
    return several && io->attempts == 0 && io->file->cache->tunables->stable == STABLE_OFF
               ? WRITE_UNSTABLE
               : WRITE_FILE_SYNC;
}

static void send_part(struct direct_io *io, struct direct_part *part, enum short_reason reason)
{
    uint64_t length = min_u64(range_length(part->range), size_in_force(io));
    struct buffer_place place = {io->buffer, (uint32_t)(part->range.start - io->span.range.start)};
    struct call *call = &part->transfer.call;
    *call = (struct call){.op = io->op,
                          .state = io->state,
                          .io = {.offset = part->range.start, .length = (uint32_t)length},
                          .done = part_replied,
                          .context = part};
    if (io->op == OP_READ) {
        call->io.into = place;
    } else if (pieces_add(&part->pieces, io->buffer, buffer_room(place), length)) {
        call->io.pieces = &part->pieces;
        call->io.stable = stability_for(io);
    } else {
        io->error = ENOMEM;
        pieces_release(&part->pieces);
        free(part);
        return;
    }
    io->calls++;
    transfer_submit(&part->transfer, length == size_in_force(io) ? SHORT_NONE : reason);
}

static bool may_send(const struct direct_io *io)
{
    if (io->op == OP_READ)
        return transfer_allows_read(io->file, false);
    return !io->file->write.pauses &&
           transfer_allows_write(io->file, range_length(io->span.range) <= SMALL_WRITE);
}

/* False if it had to stop with something left to send. */
static bool send_parts(struct direct_io *io)
{
    struct direct_part *part;
    while ((part = SLIST_FIRST(&io->remainders))) {
        bool wanted = !io->error && part->range.start < io->unsent.end;
        if (wanted && !may_send(io))
            return false;
        SLIST_REMOVE_HEAD(&io->remainders, link);
        if (wanted)
            send_part(io, part, SHORT_REPLY);
        else
            free(part);
    }
    while (!io->error && !range_empty(io->unsent)) {
        if (!may_send(io))
            return false;
        if (!(part = calloc(1, sizeof *part))) {
            io->error = ENOMEM;
            break;
        }
        part->transfer.file = io->file;
        part->io = io;
        part->range = io->unsent;
        part->range.end = min_u64(part->range.end, part->range.start + size_in_force(io));
        io->unsent.start = part->range.end;
        send_part(io, part, SHORT_MODE);
    }
    return true;
}

static void commit_replied(struct call *call)
{
    struct direct_io *io = call->context;
    io->calls--;
    file_call_over(io->file);
    if (call_refused(call) && io->attempts == 0)
        io->verifier_changed = true; /* Stable WRITEs need no COMMIT. */
    else if (!io->error)
        io->error = call->error;
    note_verifier(io, call->io.verifier);
    io->uncommitted = false;
    if (io->error || !io->verifier_changed)
        return;
    io->verifier_changed = false;
    io->unsent = io->span.range;
    io->file->cache->stats->count.rewritten_bytes += range_length(io->unsent);
    if (++io->attempts == ATTEMPTS_MAX)
        io->error = EIO;
}

static void commit(struct direct_io *io)
{
    io->commit =
        (struct call){.op = OP_COMMIT, .state = io->state, .done = commit_replied, .context = io};
    io->calls++;
    file_submit(io->file, &io->commit);
}

static void finish(struct direct_io *io)
{
    struct cached_file *file = io->file;
    struct range range = io->span.range;
    TAILQ_REMOVE(&file->cache->direct, io, link);
    if (io->op == OP_WRITE) {
        file->attrs->expired |= io->error != 0;
        file_drop_clean(file, range);
        spans_remove(&file->write.in_flight, &io->span);
        file->cache->store.direct_write_bytes -= range_length(range);
        budget_repay(file, io->advance);
        file->write.direct_writes--;
        write_step(file);
        io->write_done(io->context, io->error);
    } else {
        budget_read_over(file, io->overdraft);
        size_t length = io->error ? 0 : io->unsent.end - range.start;
        struct iovec piece = {length ? io->buffer->bytes : NULL, length};
        io->read_done(io->context, io->error, &piece, length > 0);
    }
    if (io->buffer)
        buffer_release(io->buffer);
    open_state_release(io->state);
    cache_wake(file->cache);
    file_release(file);
    free(io);
}

static bool must_follow_another(const struct direct_io *io)
{
    for (const struct direct_io *earlier = TAILQ_FIRST(&io->file->cache->direct); earlier != io;
         earlier = TAILQ_NEXT(earlier, link))
        if (earlier->file == io->file && !earlier->started &&
            (earlier->op == OP_WRITE || io->op == OP_WRITE) &&
            !range_empty(range_intersect(earlier->span.range, io->span.range)))
            return true;
    return false;
}

static bool start(struct direct_io *io)
{
    struct cached_file *file = io->file;
    struct cache *cache = file->cache;
    uint64_t length = range_length(io->span.range);
    if (!io->admitted || file->store.unsettled_bytes || !may_send(io) ||
        spans_first_in(&file->write.in_flight, io->span.range) || must_follow_another(io))
        return false;
    if (io->op == OP_WRITE) {
        spans_insert(&file->write.in_flight, &io->span);
    } else if (!budget_allows_read(file, length, length, &io->overdraft)) {
        return false;
    } else if (!(io->buffer = buffer_create(cache->store.pool, length))) {
        io->error = ENOMEM;
    }
    file->write.direct_waiting--;
    return io->started = true;
}

void direct_pump(struct cache *cache)
{
    struct direct_io *io;
    struct direct_io *next;
    TAILQ_FOREACH_SAFE(io, &cache->direct, link, next) {
        if (!(io->started || start(io)) || !send_parts(io) || io->calls)
            continue;
        if (io->uncommitted && !io->error)
            commit(io);
        else
            finish(io);
    }
}

void direct_abandon(struct cached_file *file, struct range range, int error)
{
    struct direct_io *io;
    TAILQ_FOREACH(io, &file->cache->direct, link)
        if (io->file == file && io->op == OP_WRITE && !io->error &&
            !range_empty(range_intersect(io->span.range, range)))
            io->error = error;
}

void file_withdraw_direct(struct cached_file *file, const void *context)
{
    struct direct_io *io;
    TAILQ_FOREACH(io, &file->cache->direct, link)
        if (io->context == context && !io->started)
            io->error = EINTR;
}

uint64_t file_end(const struct cached_file *file)
{
    uint64_t end = file_size(file);
    const struct direct_io *io;
    TAILQ_FOREACH(io, &file->cache->direct, link)
        if (io->file == file && io->op == OP_WRITE && !io->error)
            end = max_u64(end, io->span.range.end);
    return end;
}

static void admit(struct waiter *waiter)
{
    struct direct_io *io = CONTAINER_OF(waiter, struct direct_io, flush);
    struct cached_file *file = io->file;
    io->admitted = true;
    file->write.direct_waiting++;
    if (io->op == OP_WRITE) {
        file->write.direct_writes++;
        write_begin(file);
    }
    write_step(file);
    cache_wake(file->cache);
}

static struct direct_io *enqueue(struct cached_file *file, struct open_state *state,
                                 enum backend_op op, struct range range, void *context)
{
    struct direct_io *io = malloc(sizeof *io);
    if (!io)
        return NULL;
    *io = (struct direct_io){.file = file,
                             .state = open_state_hold(state),
                             .op = op,
                             .span.range = range,
                             .unsent = range,
                             .flush.done = admit,
                             .context = context};
    file_hold(file);
    TAILQ_INSERT_TAIL(&file->cache->direct, io, link);
    if (op == OP_WRITE && !TAILQ_EMPTY(&file->write.flushers))
        waiter_enqueue(&file->write.flushers, &io->flush);
    else
        admit(&io->flush);
    return io;
}

void file_read_direct(struct cached_file *file, struct open_state *state, struct range range,
                      read_done *done, void *context)
{
    struct direct_io *io =
        range_empty(range) ? NULL : enqueue(file, state, OP_READ, range, context);
    if (!io) {
        done(context, range_empty(range) ? 0 : ENOMEM, NULL, 0);
        return;
    }
    io->read_done = done;
    file->cache->stats->count.read_misses++;
}

void file_write_direct(struct cached_file *file, struct open_state *state, uint64_t offset,
                       const char *data, size_t length, write_done *done, void *context)
{
    struct cache *cache = file->cache;
    struct range range = {offset, offset + length};
    if (length == 0 || range.end > cache->tuning->limits.file_size_max) {
        done(context, length ? EFBIG : 0);
        return;
    }
    bool advanced = cache_overdrawn(cache) && budget_allows_advance(file, length);
    evict_for(cache, length, EVICT_ANY);
    struct buffer *buffer = buffer_create(cache->store.pool, length);
    struct direct_io *io = buffer ? enqueue(file, state, OP_WRITE, range, context) : NULL;
    if (!io) {
        if (buffer)
            buffer_release(buffer);
        done(context, ENOMEM);
        return;
    }
    memcpy(buffer->bytes, data, length);
    io->buffer = buffer;
    io->write_done = done;
    io->advance = advanced ? length : 0;
    budget_advance(file, io->advance);
    cache->store.direct_write_bytes += length;
}
