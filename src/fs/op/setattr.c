#include "fs/op/setattr.h"

#include <errno.h>

#include "fs/bar.h"
#include "fs/deferred_attr.h"
#include "fs/op/getattr.h"
#include "fs/open_file.h"
#include "meta/access_cache.h"

#define SETID_BITS (S_ISUID | S_ISGID)

static void attr_changed(struct fs_op *op)
{
    struct attr_change *change = (struct attr_change *)op;
    struct node *node = change->node;
    bool resized = change->set.fields & SET_SIZE;
    if (change->set.fields & (SET_MODE | SET_UID | SET_GID))
        access_forget(node);
    if (!op->call.error)
        deferred_attr_note_success(node, &op->cred, change->set.fields);
    if (resized)
        node->attrs.truncated = fs_now(op->fs);
    if (node->file && resized && !op->call.error)
        file_truncated(node->file, change->set.size);
    if (change->paused) {
        file_resume(change->paused);
        file_release(change->paused);
    }
    /* Only a reply with attributes tells the kernel, and an early one said that it failed. */
    if (resized)
        kernel_note_truncation(node,
                               op->request && !op->call.error ? KERNEL_IS_TOLD : KERNEL_IS_UNAWARE);
    change->next(op);
}

static void attr_drained(struct fs_op *op)
{
    struct attr_change *change = (struct attr_change *)op;
    struct node *node = change->node;
    op->call = (struct call){
        .op = OP_SETATTR, .state = op->open ? op->open->state : NULL, .set = change->set};
    /* A file that is opened and written meanwhile has to wait as well. */
    if (node_is_file(node) && !(change->paused = node_file(node))) {
        op->call.error = ENOMEM;
        change->next(op);
        return;
    }
    if (change->paused)
        file_pause(change->paused);
    if (change->set.fields & SET_SIZE)
        node->attrs.truncated = NEVER;
    op_call(op, node, NULL, attr_changed);
}

void attr_change_run(struct attr_change *change, struct node *node, op_step *next)
{
    change->node = node;
    change->next = next;
    op_flush(&change->op, node, attr_drained);
}

/*
 * Ahead of a write, truncate or chown, older kernels and libraries clear the set-id bits with a
 * chmod in the caller's name, which the server refuses to all but the owner. It clears them itself.
 */
static bool is_kernels_chmod(const struct attr_change *change)
{
    const struct node *node = change->op.node;
    const struct new_attr *set = &change->set;
    mode_t mode = node_attr(node).mode & ALLPERMS;
    if (!(set->fields & SET_MODE))
        return false;
    if (set->fields & (SET_SIZE | SET_UID | SET_GID))
        return true; /* No system call combines these with a mode. */
    uint32_t uid = change->op.cred.uid;
    bool only_clears = set->mode != mode && (set->mode | (mode & SETID_BITS)) == mode;
    return only_clears && uid != 0 && uid != node->attrs.server.uid && node_has_writer(node, uid);
}

/* Paths through a directory that has just been closed must not outlive the chmod. */
static void answer_setattr(struct fs_op *op)
{
    const struct node *node = op->node;
    bool closes =
        ((struct attr_change *)op)->set.fields & SET_MODE && !(node->attrs.server.mode & S_IXUSR);
    if (closes && kernel_entries_expire(node) > fs_now(op->fs))
        op_sleep(op, kernel_entries_expire(node), getattr_reply);
    else
        getattr_reply(op);
}

static void change_if_allowed(struct fs_op *op)
{
    struct attr_change *change = (struct attr_change *)op;
    if (op->call.error || (op->request && deferred_attr_take(op->node, &op->cred, &change->set)))
        getattr_reply(op);
    else
        attr_change_run(change, op->node, answer_setattr);
}

void fs_setattr(const struct fs_caller *caller, struct node *node, struct open_file *open,
                const struct new_attr *set)
{
    struct attr_change *change =
        open ? op_start_open(caller, open, sizeof *change) : op_start(caller, node, sizeof *change);
    if (!change)
        return;
    struct fs_op *op = &change->op;
    change->set = *set;
    if (open && kernel_rolls_back(open, set->size))
        change->set.fields = 0;
    bool resizes = change->set.fields & SET_SIZE;
    if (is_kernels_chmod(change))
        change->set.fields &= ~(unsigned)SET_MODE;
    if (resizes && set->size > op->fs->tuning->limits.file_size_max)
        op_finish(op, EFBIG);
    else if (resizes && open && open_lost_lock(open))
        op_finish(op, EIO);
    else if (!change->set.fields)
        getattr_reply(op);
    /* Servers let an owner truncate whatever the mode, and trust the client to have checked at
     * open. */
    else if (resizes && !open && !node_has_writer(node, op->cred.uid))
        op_check_rights(op, RIGHT_MODIFY, change_if_allowed);
    /* Mapped pages go first too. During a truncation the kernel would not write them back. */
    else if (!resizes && kernel_may_dirty_pages(node))
        kernel_drop_pages(node, WHOLE_FILE, op_notice(op, change_if_allowed));
    else
        change_if_allowed(op);
}
