/* The operations that add a name. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/log.h"
#include "fs/bar.h"
#include "fs/deferred_attr.h"
#include "fs/op/lookup.h"
#include "fs/op/open.h"
#include "fs/op/setattr.h"
#include "fs/open_file.h"
#include "fs/open_retry.h"
#include "meta/access_cache.h"
#include "meta/name_cache.h"

struct creation {
    struct attr_change change;
    int flags;
};

struct symlinking {
    struct fs_op op;
    char text[PATH_MAX];
};

static void warn_if_squashed(const struct fs_op *op, const struct node *made)
{
    struct fs *fs = op->fs;
    uint32_t owner = made->attrs.server.uid;
    if (!fs->options.kernel_checks_modes || fs->warned_of_squashing || op->cred.uid == 0 ||
        owner == op->cred.uid)
        return;
    fs->warned_of_squashing = true;
    log_warning("%s gives the files of user %u to user %u, as all_squash does, so the kernel's "
                "check of mode bits will refuse users their own files; mount with "
                "nodefault_permissions to leave the decision to the server",
                fs->options.source, op->cred.uid, owner);
}

/* Its owner may search it by its mode, in which any ACL shows. */
static void note_new_directory(struct node *dir, const struct cred *cred)
{
    const struct attr *attr = &dir->attrs.server;
    if (dir_cache_note_empty(dir, cred) && attr->uid == cred->uid && attr->mode & S_IXUSR)
        access_add(dir, cred, RIGHT_LOOKUP);
}

static void made(struct fs_op *op)
{
    if (!(op->other = lookup_conclude(op, op->node))) {
        op_finish_call(op);
        return;
    }
    warn_if_squashed(op, op->other);
    if (op->call.op == OP_MKDIR && node_is_dir(op->other))
        note_new_directory(op->other, &op->cred);
    lookup_reply(op, op->other);
}

static struct call *prepare(struct fs_op *op, enum backend_op what, mode_t mode)
{
    op->call =
        (struct call){.op = what, .name = op->name, .set = {.fields = SET_MODE, .mode = mode}};
    return &op->call;
}

static void give_to_kernel(struct fs_op *op)
{
    if (op->call.error)
        op_finish_call(op);
    else
        open_reply(op, op->node, ((struct creation *)op)->flags);
}

/* Even for a caller who has been killed: the file has the verifier for times, and perhaps no mode.
 */
static void set_first_attributes(struct creation *creation, unsigned fields, mode_t mode)
{
    struct fs_op *op = &creation->change.op;
    if (op->request && deferred_attr_finish_create(op->open, fields, mode, creation->flags)) {
        give_to_kernel(op);
        return;
    }
    op->housekeeping = true;
    creation->change.set = (struct new_attr){.fields = fields, .mode = mode};
    attr_change_run(&creation->change, op->other, give_to_kernel);
}

static void created(struct fs_op *op)
{
    struct creation *creation = (struct creation *)op;
    struct open_state *state = op->call.state;
    struct node *node = op->other = lookup_conclude(op, op->node);
    if (!node || !state || !(op->open = open_create(node, &op->cred))) {
        /* Without a state it is no regular file: another client was first. The kernel looks again.
         */
        int error = state ? ENOMEM : ESTALE;
        if (state)
            open_state_release(state);
        op_finish(op, op->call.error ? op->call.error : error);
        return;
    }
    op->open->state = state;
    op->open->created = op->call.open.created;
    access_unbar(node, op->cred.uid);
    creation->change.set = (struct new_attr){.fields = SET_SIZE};
    if (op->call.open.created)
        warn_if_squashed(op, node);
    if (op->call.open.unset)
        set_first_attributes(creation, op->call.open.unset, op->call.set.mode);
    else if (!op->call.open.created && creation->flags & O_TRUNC)
        attr_change_run(&creation->change, node, give_to_kernel);
    else
        give_to_kernel(op);
}

void fs_create(const struct fs_caller *caller, struct node *dir, const char *name, mode_t mode,
               int flags)
{
    struct creation *creation = op_start_named(caller, dir, name, sizeof *creation);
    if (!creation)
        return;
    struct fs_op *op = &creation->change.op;
    creation->flags = flags;
    prepare(op, OP_CREATE, mode & ALLPERMS)->open =
        (struct open_request){.rights = open_rights(flags) | (flags & O_TRUNC ? RIGHT_MODIFY : 0U),
                              .exclusive = flags & O_EXCL};
    retry_end(op->fs, op->caller);
    op_call(op, dir, NULL, created);
}

void fs_mknod(const struct fs_caller *caller, struct node *dir, const char *name, mode_t mode,
              dev_t rdev)
{
    struct fs_op *op = op_start_named(caller, dir, name, sizeof *op);
    if (!op)
        return;
    prepare(op, OP_MKNOD, mode)->rdev = rdev;
    op_call(op, dir, NULL, made);
}

void fs_mkdir(const struct fs_caller *caller, struct node *dir, const char *name, mode_t mode)
{
    struct fs_op *op = op_start_named(caller, dir, name, sizeof *op);
    if (!op)
        return;
    prepare(op, OP_MKDIR, mode & ALLPERMS);
    op_call(op, dir, NULL, made);
}

void fs_symlink(const struct fs_caller *caller, struct node *dir, const char *name,
                const char *text)
{
    struct symlinking *symlinking = op_start_named(caller, dir, name, sizeof *symlinking);
    if (!symlinking)
        return;
    struct fs_op *op = &symlinking->op;
    snprintf(symlinking->text, sizeof symlinking->text, "%s", text);
    prepare(op, OP_SYMLINK, ACCESSPERMS)->link_text = symlinking->text;
    op_call(op, dir, NULL, made);
}

static void linked(struct fs_op *op)
{
    if (op->call.error || !op_holds_names(op)) {
        names_remove(op->node, op->name);
        op_finish_call(op);
        return;
    }
    node_name(op->other, op->node, op->name);
    lookup_reply(op, op->other);
}

static void link_drained(struct fs_op *op)
{
    op->call = (struct call){.op = OP_LINK, .to_name = op->name};
    op_call(op, op->other, op->node, linked);
}

void fs_link(const struct fs_caller *caller, struct node *dir, const char *name, struct node *node)
{
    struct fs_op *op = op_start_named(caller, dir, name, sizeof *op);
    if (!op)
        return;
    op->other = node_hold(node);
    if (access_barred(node, op->cred.uid))
        op_finish(op, EACCES);
    else
        op_flush(op, node, link_drained); /* Linking is how programs publish a file. */
}
