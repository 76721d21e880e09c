/* Reading a node's attributes. */
#include "fs/op/getattr.h"

#include <errno.h>

#include "fs/bar.h"
#include "fs/open_retry.h"
#include "meta/access_cache.h"

/* A writer that pauses for less is still streaming. */
#define STREAM_PAUSE (100 * MILLISECOND)

static void send_attr(struct fs_op *op)
{
    if (op->request)
        op_reply(op,
                 &(struct fs_reply){.kind = REPLY_ATTR, .attr = kernel_attr(op->node, op->caller)});
}

void getattr_reply(struct fs_op *op)
{
    if (!op->call.error)
        send_attr(op);
    op_finish_call(op);
}

static void revalidated(struct fs_op *op)
{
    unsigned rights;
    if (op->node == op->fs->meta.root)
        op->fs->root_stalled = false;
    if (op->call.error == ESTALE && retry_found(op->node, op->caller, &op->cred, &rights))
        op->call.error = 0;
    /* Whoever sees the new times must not go on to read the old pages. */
    if (op->call.error || !kernel_await_outdating(op->node, op_wait(op, getattr_reply)))
        getattr_reply(op);
}

static void revalidate(struct fs_op *op)
{
    op_revalidate(op, revalidated);
}

/* A listing brings the attributes of all children at once. */
static void revalidate_by_path(struct fs_op *op)
{
    const struct node *node = op->node;
    struct node *dir = node->parent && !node->open ? node_hold(node->parent) : NULL;
    struct cred cred = op->cred;
    bool misses = node_time_left(node) == 0;
    revalidate(op);
    if (!dir)
        return;
    if (misses)
        prefetch_note_miss(dir, &cred);
    else
        prefetch_note_hit(dir, &cred);
    node_release(dir);
}

static void flushed(struct fs_op *op)
{
    op->when_stalled = NULL;
    revalidate(op);
}

/* One user's kinit must not be needed for another's stat. */
static void skip_stalled_flush(struct fs_op *op)
{
    if (!op->node->file || !file_awaits_ticket(op->node->file))
        return;
    waiter_cancel(op->fs->timers, &op->waiter);
    op_sleep(op, fs_now(op->fs), flushed);
}

/*
 * The server stamps a write when it arrives, so a time that is to stay can be shown only after a
 * flush. But a flush would cut a stream's WRITE short, and while somebody writes no time has to
 * stay. So an onlooker first waits to see whether the writer goes on.
 */
static void settle_times(struct fs_op *op)
{
    struct node *node = op->node;
    struct open_node *open = node->open;
    bool mtime_is_set = open && open->deferred_attr && open->deferred_attr->due.fields & SET_MTIME;
    if (!open || mtime_is_set || open->writes_unanswered || open->last_write > op->started ||
        file_settled(node->file) || file_awaits_ticket(node->file)) {
        revalidate_by_path(op);
    } else if (op->caller != open->last_writer &&
               fs_now(op->fs) < open->last_write + STREAM_PAUSE) {
        waiter_enqueue(&open->awaiting_write, op_wait(op, settle_times));
        op_sleep(op, open->last_write + STREAM_PAUSE, settle_times);
    } else {
        op->when_stalled = skip_stalled_flush;
        op_flush(op, node, flushed);
    }
}

/* getfattr and umount stat the root first, and must work while the server is away. */
static void answer_for_stalled_root(struct fs_op *op)
{
    op->fs->root_stalled = true;
    send_attr(op);
}

/* The kernel names no descriptor for an fstat, which a bar must not hinder. A stat by path comes
 * from the thread whose lookup has just been let through. */
static struct fs_op *start(const struct fs_caller *caller, struct node *node)
{
    if (node->open && !access_barred_last(node, caller->cred.uid, caller->thread))
        return op_start_as(caller, node, &caller->cred, sizeof(struct fs_op));
    return op_start(caller, node, sizeof(struct fs_op));
}

void fs_getattr(const struct fs_caller *caller, struct node *node, struct open_file *open)
{
    struct fs_op *op = open ? op_start_open(caller, open, sizeof *op) : start(caller, node);
    if (!op)
        return;
    op->news = KERNEL_IS_TOLD;
    bool is_root = node == op->fs->meta.root;
    if (is_root)
        op->when_stalled = answer_for_stalled_root;
    if (open && open->direct)
        node->attrs.expired = true; /* A direct read is about to stop at this size. */
    if (is_root && op->fs->root_stalled)
        getattr_reply(op);
    else if (open)
        revalidate(op);
    else
        settle_times(op);
}
