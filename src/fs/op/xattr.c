/* Extended attributes on the server. None is cached, and the server judges each caller. */
#include <errno.h>
#include <limits.h>
#include <sys/xattr.h>

#include "fs/bar.h"
#include "fs/operation.h"
#include "settings/control.h"

struct xattr_op {
    struct fs_op op;
    char name[XATTR_NAME_MAX + 1];
    size_t room; /* The caller's. */
    struct iovec value;
    struct pieces pieces;
    char bytes[];
};

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* A control name on anything but the root is a mistake, which must not pass for a setting. */
static bool is_servers(const char *name)
{
    return starts_with(name, XATTR_NAMESPACE) && name[strlen(XATTR_NAMESPACE)] &&
           strlen(name) <= XATTR_NAME_MAX && !starts_with(name, CONTROL_PREFIX);
}

bool fs_may_keep_xattr(const struct node *node, const char *name)
{
    return fs_has_extensions(fs_of(node)) && (!name || is_servers(name)) &&
           (node_is_file(node) || node_is_dir(node)) && !node_lacks(node, OP_GETXATTR) &&
           !node_lacks(node, OP_LISTXATTRS);
}

static struct xattr_op *start(const struct fs_caller *caller, struct node *node,
                              enum backend_op kind, const char *name, size_t size)
{
    struct xattr_op *xattr = op_start(caller, node, sizeof *xattr + size);
    if (!xattr)
        return NULL;
    memcpy(xattr->name, name, strlen(name));
    xattr->op.call = (struct call){.op = kind,
                                   .io = {.length = (uint32_t)size, .data = xattr->bytes},
                                   .xattr.name = xattr->name};
    return xattr;
}

static void answer(struct fs_op *op, int error, size_t size)
{
    const struct xattr_op *xattr = (struct xattr_op *)op;
    if (!error && xattr->room && xattr->room < size)
        error = ERANGE;
    if (!error)
        op_reply(op, &(struct fs_reply){.kind = REPLY_XATTR,
                                        .xattr = {xattr->room ? xattr->bytes : NULL, size}});
    op_finish(op, error);
}

static void got(struct fs_op *op)
{
    answer(op, op->call.error == EOPNOTSUPP ? ENODATA : op->call.error, op->call.io.count);
}

void fs_getxattr(const struct fs_caller *caller, struct node *node, const char *name, size_t room)
{
    struct xattr_op *xattr = start(caller, node, OP_GETXATTR, name, XATTR_SIZE_MAX);
    if (!xattr)
        return;
    xattr->room = room;
    op_call(&xattr->op, node, NULL, got);
}

/* Listing takes no right on a local disk, so programs such as ls expect no refusal. */
static void listed(struct fs_op *op)
{
    char *names = ((struct xattr_op *)op)->bytes;
    int error = op->call.error;
    size_t kept = 0;
    for (size_t at = 0, size; !error && at < op->call.io.count; at += size) {
        size = strlen(names + at) + 1;
        if (is_servers(names + at)) {
            memmove(names + kept, names + at, size);
            kept += size;
        }
    }
    answer(op, error == EOPNOTSUPP || error == EACCES ? 0 : error, kept);
}

void fs_listxattr(const struct fs_caller *caller, struct node *node, size_t room)
{
    struct xattr_op *xattr = start(caller, node, OP_LISTXATTRS, "", XATTR_LIST_MAX);
    if (!xattr)
        return;
    xattr->room = room;
    op_call(&xattr->op, node, NULL, listed);
}

static void change(struct fs_op *op)
{
    if (node_lacks(op->node, op->call.op))
        op_finish(op, EOPNOTSUPP);
    else
        op_call(op, op->node, NULL, op_finish_call);
}

void fs_setxattr(const struct fs_caller *caller, struct node *node, const char *name,
                 const char *value, size_t size, int flags)
{
    struct xattr_op *xattr = start(caller, node, OP_SETXATTR, name, size);
    if (!xattr)
        return;
    struct call *call = &xattr->op.call;
    xattr->value = (struct iovec){memcpy(xattr->bytes, value, size), size};
    xattr->pieces = (struct pieces){.vectors = &xattr->value, .count = 1};
    call->io.pieces = &xattr->pieces;
    call->xattr.mode = flags & XATTR_CREATE    ? XATTR_MUST_BE_NEW
                       : flags & XATTR_REPLACE ? XATTR_MUST_EXIST
                                               : XATTR_EITHER;
    change(&xattr->op);
}

void fs_removexattr(const struct fs_caller *caller, struct node *node, const char *name)
{
    struct xattr_op *xattr = start(caller, node, OP_REMOVEXATTR, name, 0);
    if (xattr)
        change(&xattr->op);
}
