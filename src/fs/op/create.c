/* The operations that add a name. */
#include <errno.h>
#include <limits.h>

#include "fs/op/access.h"
#include "fs/op/lookup.h"
#include "fs/op/setattr.h"
#include "fs/open_file.h"
#include "fs/operations.h"
#include "meta/name_cache.h"

struct creation {
    struct attr_change change;
    struct fuse_file_info info;
};

struct symlinking {
    struct request request;
    char text[PATH_MAX];
};

static struct call call_to_make(const struct request *request, enum backend_op op, mode_t mode)
{
    return (struct call){
        .op = op, .name = request->name, .set = {.fields = SET_MODE, .mode = mode}};
}

static void open_created(struct request *request)
{
    if (request->call.error)
        request_finish(request, request->call.error);
    else
        open_reply(request, request->node, &((struct creation *)request)->info);
}

static void existing_file_checked(struct request *request)
{
    struct creation *creation = (struct creation *)request;
    creation->change.set = (struct new_attr){.fields = SET_SIZE};
    if (!request->call.error && creation->info.flags & O_TRUNC &&
        file_attr(request->other->file).size > 0)
        attr_change_run(&creation->change, request->other, open_created);
    else
        open_created(request);
}

static void created(struct request *request)
{
    struct call *call = &request->call;
    struct node *node = request->other = lookup_conclude(request, request->node);
    if (node && call->state && (request->open = open_create(node, &request->cred))) {
        call->error = open_adopt(request->open, call);
        existing_file_checked(request);
        return;
    }
    int error =
        call->state ? ENOMEM : ESTALE; /* Another client was first; the kernel looks again. */
    if (call->state)
        open_state_release(call->state);
    request_finish(request, call->error ? call->error : error);
}

void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *info)
{
    struct creation *creation = request_start_named(req, parent, name, sizeof *creation);
    if (!creation)
        return;
    struct request *request = &creation->change.request;
    creation->info = *info;
    request->call = call_to_make(request, OP_CREATE, mode & ALLPERMS);
    request->call.open = (struct open_request){.rights = open_rights(info->flags),
                                               .exclusive = info->flags & O_EXCL};
    request_call(request, request->node, NULL, created);
}

void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t rdev)
{
    struct request *request = request_start_named(req, parent, name, sizeof *request);
    if (!request)
        return;
    request->call = call_to_make(request, OP_MKNOD, mode);
    request->call.rdev = rdev;
    request_call(request, request->node, NULL, lookup_reply);
}

void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
    struct request *request = request_start_named(req, parent, name, sizeof *request);
    if (!request)
        return;
    request->call = call_to_make(request, OP_MKDIR, mode & ALLPERMS);
    request_call(request, request->node, NULL, lookup_reply);
}

void op_symlink(fuse_req_t req, const char *text, fuse_ino_t parent, const char *name)
{
    struct symlinking *symlinking = request_start_named(req, parent, name, sizeof *symlinking);
    if (!symlinking)
        return;
    struct request *request = &symlinking->request;
    snprintf(symlinking->text, sizeof symlinking->text, "%s", text);
    request->call = call_to_make(request, OP_SYMLINK, ACCESSPERMS);
    request->call.link_text = symlinking->text;
    request_call(request, request->node, NULL, lookup_reply);
}

static void linked(struct request *request)
{
    if (request->call.error) {
        names_remove(request->node, request->name);
        request_finish(request, request->call.error);
        return;
    }
    names_set(request->node, request->name, request->other);
    entry_reply(request, request->node, request->other);
}

static void link_drained(struct request *request)
{
    request->call = (struct call){.op = OP_LINK, .to_name = request->name};
    request_call(request, request->other, request->node, linked);
}

void op_link(fuse_req_t req, fuse_ino_t ino, fuse_ino_t parent, const char *name)
{
    struct request *request = request_start_named(req, parent, name, sizeof *request);
    if (!request)
        return;
    request->other = node_hold(node_of(request->fs, ino));
    /* Linking is how programs publish a file, so its data goes first. */
    request_flush_node(request, request->other, link_drained);
}
