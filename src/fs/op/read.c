#include <errno.h>
#include <fcntl.h>

#include "fs/op/write.h"
#include "fs/open_file.h"
#include "fs/operation.h"
#include "fs/revalidate.h"

struct reading {
    struct fs_op op;
    struct range range;
    bool direct;
};

static void read_over(void *context, int error, const struct iovec *pieces, size_t count)
{
    struct fs_op *op = context;
    if (!error)
        op_reply(op, &(struct fs_reply){.kind = REPLY_DATA, .data = {pieces, count}});
    if (error == ESTALE)
        node_went_stale(op->node);
    op_finish(op, error);
}

static void read_cache(struct fs_op *op)
{
    if (op->call.error)
        op_finish_call(op);
    else
        reader_read(op->open->reader, ((struct reading *)op)->range, read_over, op);
}

static void read_file(struct fs_op *op)
{
    const struct reading *reading = (struct reading *)op;
    struct open_file *open = op->open;
    struct open_node *open_node = op->node->open;
    if (open_node->locks.paused)
        op_await_locks(op, read_file);
    else if (open_node->mapped_deferred || writes_deferred_in(op->node, reading->range))
        waiter_enqueue(&open_node->awaiting_write, op_wait(op, read_file));
    else if (open_lost_lock(open))
        op_finish(op, EIO);
    else if (reading->direct)
        file_read_direct(op->node->file, open->state, reading->range, read_over, op);
    else if (open->paged)
        read_cache(op); /* A timer keeps its attributes fresh. */
    else
        op_revalidate(op, read_cache);
}

void fs_read(const struct fs_caller *caller, struct open_file *open, struct range range, int flags)
{
    struct reading *reading = op_start_open(caller, open, sizeof *reading);
    if (!reading)
        return;
    kernel_note_use(open);
    kernel_note_read(open);
    prefetch_note_read(open->node, !(flags & O_DIRECT));
    stats_app_request(reading->op.fs->stats, READING, range_length(range));
    reading->op.background = true;
    reading->range = range;
    reading->direct = flags & O_DIRECT;
    if (open->paged && !reading->direct)
        reading->op.locked_pages = range;
    read_file(&reading->op);
}
