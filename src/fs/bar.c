#include "fs/bar.h"

#include <errno.h>
#include <stdlib.h>

#include "meta/access_cache.h"

static struct node *highest_barred(const struct fs_op *op)
{
    struct node *highest = NULL;
    for (struct node *node = op->node; node && access_barred(node, op->cred.uid);
         node = node->parent)
        highest = node;
    return highest;
}

static void reviewed(struct fs_op *op)
{
    struct node *barred = highest_barred(op);
    bool may_search = !op->call.error || op->call.error == ENOENT;
    bool lifted = may_search && barred && barred->parent == op->other;
    free((char *)op->call.name);
    node_release(op->other);
    op->other = NULL;
    if (lifted) {
        access_unbar(barred, op->cred.uid);
        op_review_bars(op, op->then);
    } else {
        op->then(op);
    }
}

void op_review_bars(struct fs_op *op, op_step *next)
{
    const struct node *barred = highest_barred(op);
    op->call = (struct call){.op = OP_LOOKUP};
    if (!barred || !barred->parent || !(op->call.name = strdup(barred->name))) {
        next(op);
        return;
    }
    op->then = next;
    op->other = node_hold(barred->parent);
    op_call(op, op->other, NULL, reviewed);
}

static void refuse(struct fs_op *op)
{
    op_finish(op, access_barred(op->node, op->cred.uid) ? EACCES : ESTALE);
}

static void bar_refuse(const struct fs_caller *caller, struct node *node)
{
    struct fs_op *op = op_start_as(caller, node, &caller->cred, sizeof *op);
    if (op)
        op_review_bars(op, refuse);
}

void *op_start(const struct fs_caller *caller, struct node *node, size_t size)
{
    if (!access_barred(node, caller->cred.uid))
        return op_start_as(caller, node, &caller->cred, size);
    bar_refuse(caller, node);
    return NULL;
}

void *op_start_named(const struct fs_caller *caller, struct node *dir, const char *name,
                     size_t size)
{
    if (!access_barred(dir, caller->cred.uid))
        return op_start_lookup(caller, dir, name, size);
    bar_refuse(caller, dir);
    return NULL;
}
