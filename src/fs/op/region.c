/*
 * What the server does to a part of a file by itself: allocating, punching, copying and seeking.
 *
 * Each follows a flush, so that the server has all that was written. As with a SETATTR, no WRITE
 * goes out until a change is answered, even if its caller is killed.
 */
#include <errno.h>
#include <fcntl.h>

#include "fs/loss.h"
#include "fs/open_file.h"
#include "fs/operation.h"

struct region_op {
    struct fs_op op;
    enum backend_op kind;
    struct region_request asked;
    struct open_file *source; /* Held, or null. */
};

static struct region_op *region_of(struct fs_op *op)
{
    return (struct region_op *)op;
}

static struct region_op *start(const struct fs_caller *caller, struct open_file *open,
                               enum backend_op kind, struct range range)
{
    struct region_op *region = op_start_open(caller, open, sizeof *region);
    if (!region)
        return NULL;
    kernel_note_use(open);
    region->kind = kind;
    region->asked.range = range;
    return region;
}

static void finish(struct fs_op *op, int error)
{
    if (region_of(op)->source)
        open_release(region_of(op)->source);
    op_finish(op, error);
}

static bool lost_lock(struct fs_op *op)
{
    const struct open_file *source = region_of(op)->source;
    return open_lost_lock(op->open) || (source && open_lost_lock(source));
}

static void ask_server(struct fs_op *op, op_step *next)
{
    const struct region_op *region = region_of(op);
    op->call = (struct call){.op = region->kind, .state = op->open->state, .region = region->asked};
    op_call(op, op->node, NULL, next);
}

/* How long the file is at least, after a change that has succeeded. */
static uint64_t end_of(const struct call *call)
{
    const struct region_request *region = &call->region;
    if (call->op == OP_COPY)
        return region->result ? region->range.start + region->result : 0;
    return call->op == OP_ALLOCATE ? region->range.end : 0;
}

/* A call that has failed may have done a part, so the cached bytes go either way. */
static void changed(struct fs_op *op)
{
    const struct call *call = &op->call;
    struct node *node = op->node;
    uint64_t end = call->error ? 0 : end_of(call);
    if (!call->object.has_after)
        node->attrs.server.size = max_u64(node->attrs.server.size, end);
    file_invalidate(node->file);
    file_resume(node->file);

    int error = lost_lock(op) ? EIO : call->error;
    struct fs_reply reply = {.kind = REPLY_STATUS};
    if (call->op == OP_COPY)
        reply = (struct fs_reply){.kind = REPLY_WRITTEN, .written = call->region.result};
    kernel_note_server_write(node, !error && op_reply(op, &reply) ? end : 0);
    finish(op, error);
}

static void change(struct fs_op *op)
{
    int error = lost_lock(op) ? EIO : op->request ? loss_tell_write(op->open) : EINTR;
    if (error) {
        finish(op, error);
        return;
    }
    file_pause(op->node->file);
    ask_server(op, changed);
}

/* The kernel has written back the mapped pages that matter. */
static void flush_and_change(struct fs_op *op)
{
    op_flush(op, op->node, change);
}

void fs_fallocate(const struct fs_caller *caller, struct open_file *open, int mode,
                  struct range range)
{
    bool punches = mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
    struct region_op *region = start(caller, open, punches ? OP_DEALLOCATE : OP_ALLOCATE, range);
    if (!region)
        return;
    struct fs_op *op = &region->op;
    if ((mode && !punches) || node_lacks(op->node, region->kind))
        finish(op, EOPNOTSUPP);
    else if (range.end > op->fs->tuning->limits.file_size_max)
        finish(op, EFBIG);
    else
        flush_and_change(op);
}

void fs_copy(const struct fs_caller *caller, struct open_file *source, uint64_t source_offset,
             struct open_file *open, struct range range)
{
    struct region_op *region = start(caller, open, OP_COPY, range);
    if (!region)
        return;
    struct fs_op *op = &region->op;
    region->source = open_hold(source);
    region->asked.source = &source->node->handle;
    region->asked.source_state = source->state;
    region->asked.source_offset = source_offset;
    if (node_lacks(op->node, OP_COPY))
        finish(op, EOPNOTSUPP);
    /* One call has one user's credentials, and a refusal must speak of one filesystem. */
    else if (!cred_equal(&source->cred, &open->cred) ||
             source->node->attrs.server.fsid != op->node->attrs.server.fsid ||
             range.end > op->fs->tuning->limits.file_size_max)
        finish(op, EXDEV);
    else
        op_flush(op, source->node, flush_and_change);
}

static void answer_seek(struct fs_op *op, uint64_t offset)
{
    if (!op->call.error)
        op_reply(op, &(struct fs_reply){.kind = REPLY_OFFSET, .offset = offset});
    op_finish_call(op);
}

/* Without the server's help, all of a file is data. */
static void seek_by_size(struct fs_op *op)
{
    const struct region_request *asked = &region_of(op)->asked;
    uint64_t size = node_attr(op->node).size;
    if (!op->call.error && asked->range.start >= size)
        op->call.error = ENXIO;
    answer_seek(op, asked->hole ? size : asked->range.start);
}

static void sought(struct fs_op *op)
{
    if (op->call.error == EOPNOTSUPP)
        op_revalidate(op, seek_by_size);
    else
        answer_seek(op, op->call.region.result);
}

static void seek(struct fs_op *op)
{
    if (lost_lock(op))
        finish(op, EIO);
    else
        ask_server(op, sought);
}

static void flush_and_seek(struct fs_op *op)
{
    op_flush(op, op->node, seek);
}

void fs_seek(const struct fs_caller *caller, struct open_file *open, uint64_t offset, bool hole)
{
    struct region_op *region = start(caller, open, OP_SEEK, (struct range){offset, UINT64_MAX});
    if (!region)
        return;
    struct fs_op *op = &region->op;
    region->asked.hole = hole;
    if (offset > INT64_MAX)
        finish(op, ENXIO);
    else if (node_lacks(op->node, OP_SEEK))
        op_revalidate(op, seek_by_size);
    /* A store into a mapped hole has made it data. */
    else if (kernel_may_dirty_pages(op->node))
        kernel_drop_pages(op->node, region->asked.range, op_notice(op, flush_and_seek));
    else
        flush_and_seek(op);
}
