/* Opening and releasing a file, and keeping its attributes fresh in between. */
#include "fs/op/open.h"

#include <errno.h>
#include <fcntl.h>

#include "fs/bar.h"
#include "fs/loss.h"
#include "fs/op/lock.h"
#include "fs/open_file.h"
#include "fs/open_retry.h"
#include "fs/revalidate.h"
#include "fs/silly_rename.h"
#include "meta/access_cache.h"

#define SHORTEST_WATCH SECOND

struct opening {
    struct fs_op op;
    int flags;
    bool last_try;
};

static void watch(struct node *node);

static void watched(struct fs_op *op)
{
    struct open_node *open_node = op->node->open;
    if (open_node && op->call.error != ESTALE) {
        open_node->watch_refusals += op->call.error == EACCES;
        watch(op->node);
    }
    op_finish(op, 0);
}

/* After a refusal it is the next opener's turn, as that user's ticket may have run out. */
static const struct cred *watcher(const struct open_node *open_node)
{
    const struct open_file *open;
    unsigned count = 0;
    LIST_FOREACH(open, &open_node->files, link)
        count++;
    open = LIST_FIRST(&open_node->files);
    for (unsigned turn = count ? open_node->watch_refusals % count : 0; turn; turn--)
        open = LIST_NEXT(open, link);
    return &open->cred;
}

static void watch_due(struct timer *timer)
{
    const struct open_node *open_node = CONTAINER_OF(timer, struct open_node, watch_timer);
    struct node *node = open_node->node;
    if (!kernel_reads_pages(node))
        return;
    struct fs_op *op = op_start_as(NULL, node, watcher(open_node), sizeof *op);
    if (op)
        op_revalidate(op, watched);
    else
        watch(node);
}

/* Reads from the page cache never reach us, so a timer revalidates the file. */
static void watch(struct node *node)
{
    struct fs *fs = fs_of(node);
    struct timer *timer = &node->open->watch_timer;
    timer->fire = watch_due;
    timer_arm(fs->timers, timer, fs_now(fs) + max_i64(node_time_left(node), SHORTEST_WATCH));
}

void opens_watch_anew(struct fs *fs)
{
    const struct open_node *open_node;
    LIST_FOREACH(open_node, &fs->open_nodes, link)
        if (timer_armed(&open_node->watch_timer))
            watch(open_node->node);
}

void fs_release(struct open_file *open)
{
    open->kernels = false;
    if (open->created)
        node_hurry_attr(open->node);
    prefetch_note_close(open->node);
    kernel_close(open);
    loss_note_release(open);
    locks_close_file(open);
    open_release(open);
}

void opens_release_all(struct fs *fs)
{
    struct open_node *open_node;
    struct open_node *next_node;
    LIST_FOREACH_SAFE(open_node, &fs->open_nodes, link, next_node) {
        struct open_file *open;
        struct open_file *next;
        LIST_FOREACH_SAFE(open, &open_node->files, link, next)
            if (open->kernels)
                fs_release(open);
    }
}

void open_reply(struct fs_op *op, struct node *dir, int flags)
{
    struct open_file *open = op->open;
    struct node *node = open->node;
    if (!op->request || !(open->reader = reader_create(node->file, open->state))) {
        op_finish(op, ENOMEM);
        return;
    }
    node_resolve_doubt(node);
    open->writable = (flags & O_ACCMODE) != O_RDONLY;
    open->opener = op->caller;
    open->kernels = true;
    bool was_watched = kernel_reads_pages(node);
    struct fs_reply reply = {.kind = dir ? REPLY_CREATED : REPLY_OPEN};
    if (dir)
        reply.entry = kernel_entry(dir, node, op->caller);
    reply.open = kernel_open(open_hold(open), flags);
    if (!was_watched && kernel_reads_pages(node))
        watch(node);
    op->fs->stats->count.app_opens++;
    if (op_reply(op, &reply))
        node->lookups += dir != NULL;
    else
        fs_release(open);
    op_finish(op, 0);
}

unsigned open_rights(int flags)
{
    if (flags & OPEN_FOR_EXEC)
        return RIGHT_EXECUTE;
    unsigned rights = (flags & O_ACCMODE) == O_WRONLY ? 0 : RIGHT_READ;
    return (flags & O_ACCMODE) == O_RDONLY ? rights : rights | RIGHT_MODIFY;
}

/* The lookup that follows ESTALE gives the kernel the size. */
static void start_over(struct fs_op *op)
{
    op_finish(op, ESTALE);
}

static void opened(struct fs_op *op)
{
    const struct opening *opening = (struct opening *)op;
    struct node *node = op->node;
    struct call *call = &op->call;
    op->open->state = call->state;
    bool asked = !call->error && !call->open.trusted;
    /* With close-to-open every open asks anew, so a grant on each file would only take memory. */
    if (asked && (!fs_keeps_cto(op->fs) || node->grants) &&
        !attrs_changed_since(&node->attrs, call->submitted))
        access_set(node, &op->cred, call->rights);
    if (call->error == EACCES)
        access_forget(node);
    /* A server can go on answering for a deleted file; ESTALE has the kernel look the name up. */
    if (asked && node->attrs.server.nlink == 0) {
        node_went_stale(node);
        call->error = ESTALE;
    }
    if (call->error)
        op_finish_call(op);
    else if (opening->last_try || !kernel_mistakes_size(node, op->caller))
        open_reply(op, NULL, opening->flags);
    else if (!kernel_await_outdating(node, op_wait(op, start_over)))
        start_over(op);
}

static void open_on_server(struct fs_op *op)
{
    struct opening *opening = (struct opening *)op;
    if (removal_postpones(op, op->node, open_on_server))
        return;
    unsigned rights = open_rights(opening->flags);
    unsigned granted = 0;
    bool trusted = retry_found(op->node, op->caller, &op->cred, &granted)
                       ? (granted & rights) == rights
                       : !fs_keeps_cto(op->fs) && access_granted(op->node, &op->cred, rights);
    opening->last_try = !op->caller || retry_expected(op->fs, op->caller);
    retry_end(op->fs, op->caller);
    op->call = (struct call){.op = OP_OPEN, .open = {.rights = rights, .trusted = trusted}};
    bool reads = op->request && (opening->flags & (O_ACCMODE | O_DIRECT)) == O_RDONLY;
    op_call(op, op->node, NULL, opened);
    if (reads) /* With a caller, the call is now in flight. */
        prefetch_note_open(op->node, &op->cred, !trusted);
}

void fs_open(const struct fs_caller *caller, struct node *node, int flags)
{
    struct opening *opening = op_start(caller, node, sizeof *opening);
    if (!opening)
        return;
    struct fs_op *op = &opening->op;
    opening->flags = flags;
    if ((op->open = open_create(node, &op->cred)))
        open_on_server(op);
    else
        op_finish(op, ENOMEM);
}
