#include "fs/silly_rename.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/random.h"
#include "fs/revalidate.h"
#include "meta/name_cache.h"

#define RETRY_POLL (10 * MILLISECOND)

void removal_begin(struct node *file)
{
    file->removals++;
}

void removal_end(struct node *file)
{
    if (--file->removals == 0 && file->open)
        waiters_wake(file->meta->timers, &file->open->awaiting_removal);
}

bool removal_postpones(struct fs_op *op, struct node *file, op_step *again)
{
    if (file->removals)
        waiter_enqueue(&file->open->awaiting_removal, op_wait(op, again));
    return file->removals > 0;
}

struct silly_name *silly_prepare(struct node *dir, const struct cred *cred)
{
    struct silly_name *silly = op_start_as(NULL, dir, cred, sizeof *silly);
    if (!silly)
        return NULL;
    /* Servers' clean-up jobs know the prefix. Chance keeps clients from picking the same name. */
    snprintf(silly->name, sizeof silly->name, ".nfs%016" PRIx64, random_u64());
    TAILQ_INIT(&silly->awaiting_removal);
    return silly;
}

void silly_discard(struct silly_name *silly)
{
    op_finish(&silly->op, 0);
}

static void removed(struct fs_op *op)
{
    struct silly_name *silly = (struct silly_name *)op;
    int error = op->call.error;
    if (error && error != ENOENT && error != ESTALE)
        log_warning("%s%s/%s, the remains of a deleted file, could not be removed: %s",
                    op->fs->options.mountpoint, node_path(op->node).text, silly->name,
                    strerror(error));
    names_remove(op->node, silly->name);
    kernel_expire_attrs(op->node);
    node_end_change(op->other, &(struct change_info){0}, op->call.submitted);
    kernel_expire_attrs(op->other);
    removal_end(op->other);
    LIST_REMOVE(silly, link);
    waiters_wake(op->fs->timers, &silly->awaiting_removal);
    op_finish(op, 0);
}

static void remove_name(struct fs_op *op)
{
    struct silly_name *silly = (struct silly_name *)op;
    silly->removing = true;
    attrs_begin_change(&op->other->attrs);
    removal_begin(op->other);
    op->call = (struct call){.op = OP_REMOVE, .name = silly->name};
    op_call(op, op->node, NULL, removed);
}

void silly_hand_over(struct silly_name *silly, struct node *file, bool needed)
{
    silly->op.other = node_hold(file);
    LIST_INSERT_HEAD(&silly->op.fs->silly_names, silly, link);
    if (needed && file->open && !file->open->silly) {
        file->open->silly = silly;
        file->open->when_closed = op_wait(&silly->op, remove_name);
    } else {
        remove_name(&silly->op);
    }
}

/* No application has it open, but one may be about to. */
static bool is_only_kept_for_retries(const struct node *file)
{
    unsigned count = 0;
    const struct open_file *open;
    LIST_FOREACH(open, &file->open->files, link)
        count++;
    return count == file->open->retry_holds;
}

static void await_again(struct fs_op *op)
{
    silly_await_removals(op, op->subject, op->then);
}

void silly_await_removals(struct fs_op *op, struct node *dir, op_step *next)
{
    op->subject = dir;
    op->then = next;
    struct silly_name *silly;
    LIST_FOREACH(silly, &op->fs->silly_names, link) {
        if (silly->op.node != dir || silly->op.started > op->started)
            continue;
        if (silly->removing) {
            waiter_enqueue(&silly->awaiting_removal, op_wait(op, await_again));
            return;
        }
        if (is_only_kept_for_retries(silly->op.other)) {
            op_sleep(op, fs_now(op->fs) + RETRY_POLL, await_again);
            return;
        }
    }
    next(op);
}
