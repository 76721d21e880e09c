/* The questions that take one call each: readlink, access and statfs. */
#include <stdlib.h>
#include <unistd.h>

#include "fs/bar.h"
#include "fs/operation.h"

static void answer_readlink(struct fs_op *op)
{
    struct node *node = op->node;
    if (!op->call.error && op->call.text) {
        free(node->link_text);
        node->link_text = op->call.text;
    }
    if (!op->call.error)
        op_reply(op, &(struct fs_reply){.kind = REPLY_TEXT, .text = node->link_text});
    op_finish_call(op);
}

void fs_readlink(const struct fs_caller *caller, struct node *node)
{
    struct fs_op *op = op_start(caller, node, sizeof *op);
    if (!op)
        return;
    op->call.op = OP_READLINK;
    if (node->link_text && node_time_left(node) > 0)
        answer_readlink(op);
    else
        op_call(op, node, NULL, answer_readlink);
}

void fs_access(const struct fs_caller *caller, struct node *node, int mask)
{
    struct fs_op *op = op_start(caller, node, sizeof *op);
    if (!op)
        return;
    unsigned rights = mask & R_OK ? RIGHT_READ : 0;
    if (mask & W_OK)
        rights |= RIGHT_MODIFY | RIGHT_EXTEND;
    if (mask & X_OK)
        rights |= node_is_dir(node) ? RIGHT_LOOKUP : RIGHT_EXECUTE;
    if (rights)
        op_check_rights(op, rights, op_finish_call);
    else
        op_revalidate(op, op_finish_call);
}

static void send_space(struct fs_op *op)
{
    op_reply(op, &(struct fs_reply){.kind = REPLY_SPACE, .space = op->fs->space});
}

static void answer_statfs(struct fs_op *op)
{
    if (!op->call.error) {
        op->fs->space = op->call.space;
        send_space(op);
    }
    op_finish_call(op);
}

/* umount and df ask too, and should not hang for a server that is known to be away. */
static void answer_stalled_statfs(struct fs_op *op)
{
    if (op->fs->stats->now.server_down)
        send_space(op);
}

void fs_statfs(const struct fs_caller *caller, struct node *node)
{
    struct fs_op *op = op_start(caller, node, sizeof *op);
    if (!op)
        return;
    if (node == op->fs->meta.root)
        op->when_stalled = answer_stalled_statfs;
    op->call.op = OP_STATFS;
    op_call(op, node, NULL, answer_statfs);
}
