/*
 * Writing. A write is taken into the cache, and its answer is held back while the cache is full.
 *
 * That cannot bound memory against many writers, as each brings its data with it, and leaving
 * requests in the kernel would stop everything else too. So once the cache is overdrawn, a write
 * is deferred: its data waits in a local file, and goes with its caller if that is killed.
 */
#include "fs/op/write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "fs/deferred_attr.h"
#include "fs/loss.h"
#include "fs/open_file.h"
#include "fs/operation.h"

struct writing {
    struct fs_op op;
    struct fs_write asked;
    struct kernel_write placed;
    bool synchronous;
    bool deferred;
    bool owed; /* Answered while it was deferred. */
    struct spilled spilled;
    TAILQ_ENTRY(writing) link;
    TAILQ_ENTRY(writing) file_link;
};

static struct writing *writing_of(struct fs_op *op)
{
    return (struct writing *)op;
}

static bool acknowledge(struct writing *writing)
{
    return op_reply(
        &writing->op,
        &(struct fs_reply){.kind = REPLY_WRITTEN, .written = range_length(writing->asked.range)});
}

static void finish(struct writing *writing, int error)
{
    struct fs_op *op = &writing->op;
    struct open_node *open_node = op->node->open;
    if (error && writing->owed)
        loss_note(op->node, writing->asked.range, error);
    bool told = !error && acknowledge(writing);
    op->open->direct_write_failed |= error && writing->asked.flags & O_DIRECT;
    kernel_end_write(op->node, &writing->placed, told && !writing->asked.mapped);
    open_node->writes_unanswered--;
    op_finish(op, error);
}

static void answer(struct fs_op *op)
{
    int error = open_lost_lock(op->open) ? EIO : op->call.error;
    if (writing_of(op)->synchronous && op->request) {
        error = error ? error : loss_tell_write(op->open);
        kernel_expire_attrs(op->node);
    }
    finish(writing_of(op), error);
}

static void show_to_readers(struct fs_op *op)
{
    const struct kernel_write *placed = &writing_of(op)->placed;
    if (placed->shielded)
        kernel_drop_pages(op->node, placed->range, op_notice(op, answer));
    else
        answer(op);
}

static void hold_answer(struct fs_op *op)
{
    struct cached_file *file = op->node->file;
    const struct writing *writing = writing_of(op);
    bool may_hold = op->request && op->fs->state == FS_SERVING;
    if (writing->synchronous)
        op_flush(op, op->node, show_to_readers);
    /* Nobody who waits for a page to be written back can be killed, so only memory holds that up.
     */
    else if (may_hold && writing->asked.mapped && cache_congested(op->fs->cache))
        cache_throttle(op->fs->cache, op_wait(op, show_to_readers));
    else if (may_hold && !writing->asked.mapped && file_congested(file))
        file_throttle(file, op_wait(op, show_to_readers));
    else
        show_to_readers(op);
}

static void written_directly(void *context, int error)
{
    struct fs_op *op = context;
    op->call.error = error;
    kernel_outdate_written(op->node, &writing_of(op)->placed, op_notice(op, answer));
}

static int write_mapped(const struct open_file *open, struct range range, const char *data)
{
    int error = 0;
    for (uint64_t at = range.start; !error && at < range.end;) {
        struct range shield = kernel_next_shield(open->node, (struct range){at, range.end});
        if (shield.start > at)
            error = file_write(open->node->file, open->state, at, data + (at - range.start),
                               shield.start - at);
        at = shield.end;
    }
    return error;
}

/* Once its caller has gone, newer data may come, by a write or a store into the kernel's pages. */
static void give_way(struct fs_op *op)
{
    kernel_unshield(&writing_of(op)->placed);
    file_withdraw_direct(op->node->file, op);
    op->open->direct_write_failed |= (writing_of(op)->asked.flags & O_DIRECT) != 0;
}

static void take_in(struct writing *writing, const char *data)
{
    struct fs_op *op = &writing->op;
    struct open_file *open = op->open;
    struct node *node = op->node;
    const struct fs_write *asked = &writing->asked;
    int error = open_lost_lock(open) ? EIO : asked->mapped ? 0 : loss_tell_write(open);
    if (error) {
        finish(writing, error);
        return;
    }
    kernel_begin_write(open, asked, &writing->placed);
    op->when_abandoned = give_way;
    struct range range = writing->placed.range;
    if (asked->flags & O_DIRECT && !asked->mapped) {
        op->fs->stats->count.app_sync_writes++;
        deferred_attr_note_write(node);
        file_write_direct(node->file, open->state, range.start, data, range_length(range),
                          written_directly, op);
        return;
    }
    /* It is the server that clears set-id bits, and they must be gone when write returns. */
    writing->synchronous = op->fs->options.sync || asked->flags & O_DSYNC ||
                           node->attrs.server.mode & (S_ISUID | S_ISGID);
    op->fs->stats->count.app_sync_writes += writing->synchronous;
    error = asked->mapped
                ? write_mapped(open, range, data)
                : file_write(node->file, open->state, range.start, data, range_length(range));
    writing->owed &= error != 0;
    if (error) {
        finish(writing, error);
        return;
    }
    deferred_attr_note_write(node);
    op_await_locks(op, hold_answer);
}

static void end_deferral(struct writing *writing)
{
    struct fs *fs = writing->op.fs;
    struct open_node *open_node = writing->op.node->open;
    TAILQ_REMOVE(&fs->deferred_writes, writing, link);
    writing->deferred = false;
    TAILQ_REMOVE(&open_node->deferred, writing, file_link);
    open_node->mapped_deferred -= writing->asked.mapped;
    waiters_wake(fs->timers, &open_node->awaiting_write);
}

static void drop_deferred(struct fs_op *op)
{
    struct writing *writing = writing_of(op);
    end_deferral(writing);
    spill_discard(&op->fs->spill, &writing->spilled);
    finish(writing, EINTR);
}

static void take_deferred(struct writing *writing)
{
    struct fs *fs = writing->op.fs;
    end_deferral(writing);
    char *data = spill_take(&fs->spill, &writing->spilled);
    if (data)
        take_in(writing, data);
    else
        finish(writing, errno);
    free(data);
}

void writes_take_deferred(struct fs *fs)
{
    waiter_cancel(fs->timers, &fs->deferred_wait);
    while (!TAILQ_EMPTY(&fs->deferred_writes))
        take_deferred(TAILQ_FIRST(&fs->deferred_writes));
}

bool writes_deferred_in(const struct node *node, struct range range)
{
    const struct writing *writing;
    TAILQ_FOREACH(writing, &node->open->deferred, file_link)
        if (!range_empty(range_intersect(writing->asked.range, range)))
            return true;
    return false;
}

static bool is_admitted(const struct writing *writing)
{
    return writing->op.fs->state != FS_SERVING ||
           file_admits(writing->op.node->file, range_length(writing->asked.range));
}

static void memory_freed(struct waiter *waiter)
{
    struct fs *fs = CONTAINER_OF(waiter, struct fs, deferred_wait);
    struct writing *writing;
    struct writing *next;
    TAILQ_FOREACH_SAFE(writing, &fs->deferred_writes, link, next)
        if (writing == TAILQ_FIRST(&writing->op.node->open->deferred) && is_admitted(writing))
            take_deferred(writing);
    if (!TAILQ_EMPTY(&fs->deferred_writes))
        cache_throttle(fs->cache, waiter);
}

static void defer(struct writing *writing, const char *data)
{
    struct fs *fs = writing->op.fs;
    if (!spill_put(&fs->spill, &writing->spilled, data, range_length(writing->asked.range))) {
        finish(writing, ENOMEM);
        return;
    }
    if (TAILQ_EMPTY(&fs->deferred_writes)) {
        waiter_cancel(fs->timers, &fs->deferred_wait);
        fs->deferred_wait.done = memory_freed;
        cache_throttle(fs->cache, &fs->deferred_wait);
    }
    TAILQ_INSERT_TAIL(&fs->deferred_writes, writing, link);
    writing->deferred = true;
    TAILQ_INSERT_TAIL(&writing->op.node->open->deferred, writing, file_link);
    writing->op.node->open->mapped_deferred += writing->asked.mapped;
    writing->op.when_abandoned = drop_deferred;
}

/* The kernel does not say who has stored into a page, but it is likely to be an opener. */
static bool holds_up_the_dying(const struct fs_op *op)
{
    struct kernel *kernel = op->fs->kernel;
    const struct open_file *open;
    LIST_FOREACH(open, &op->node->open->files, link)
        if (open->writable && open->mappable &&
            kernel->caller_state(kernel, open->opener) == CALLER_DYING)
            return true;
    return kernel->caller_state(kernel, op->caller) == CALLER_DYING;
}

/* A process cannot die until its mapped pages are written back. The data is kept. */
static bool release_dying_mapper(struct fs_op *op)
{
    struct writing *writing = writing_of(op);
    if (!holds_up_the_dying(op))
        return false;
    writing->owed = writing->deferred;
    acknowledge(writing);
    return true;
}

void fs_write(const struct fs_caller *caller, struct open_file *open, const struct fs_write *write)
{
    struct writing *writing = op_start_open(caller, open, sizeof *writing);
    if (!writing)
        return;
    struct fs *fs = writing->op.fs;
    struct open_node *open_node = open->node->open;
    kernel_note_use(open);
    stats_app_request(fs->stats, WRITING, range_length(write->range));
    writing->asked = *write;
    writing->op.background = write->mapped;
    writing->op.release_dying = write->mapped ? release_dying_mapper : NULL;
    open_node->writes_unanswered++;
    open_node->last_writer = caller->thread;
    open_node->last_write = fs_now(fs);
    waiters_wake(fs->timers, &open_node->awaiting_write);

    /* One file's writes are taken in order. */
    if (!TAILQ_EMPTY(&open_node->deferred) || !is_admitted(writing))
        defer(writing, write->data);
    else
        take_in(writing, write->data);
}
