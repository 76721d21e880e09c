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

static struct call call_to_make(const struct request *request, enum proc proc, mode_t mode)
{
    return (struct call){
        .proc = proc, .name = request->name, .set = {.fields = SET_MODE, .mode = mode}};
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

/*
 * NFS does not say whether a CREATE found the file, which makes this an ordinary open. An empty
 * file of another owner may also be ours, squashed: that must pass for what its mode allows an
 * owner.
 */
static unsigned rights_to_check(const struct creation *creation, const struct node *node)
{
    const struct request *request = &creation->change.request;
    const struct attr *attr = &node->attrs.server;
    unsigned rights = request->call.exclusive ? 0 : open_rights(creation->info.flags);
    if (file_attr(node->file).size > 0)
        return rights;
    if (attr->uid == request->cred.uid)
        return 0;
    if ((attr->mode & ALLPERMS) != request->call.set.mode)
        return rights;
    unsigned owners =
        (attr->mode & S_IRUSR ? RIGHT_READ : 0) | (attr->mode & S_IWUSR ? RIGHT_MODIFY : 0);
    return request->fs->options.many_users ? rights & owners : 0;
}

static void created(struct request *request)
{
    const struct creation *creation = (struct creation *)request;
    struct node *node = request->other = lookup_conclude(request, request->node);
    if (!node) {
        request_finish(request, request->call.error);
    } else if (!S_ISREG(node->attrs.server.mode)) {
        request_finish(request, ESTALE); /* Another client was first; the kernel looks again. */
    } else if (!(request->open = open_create(node, &request->cred))) {
        request_finish(request, ENOMEM);
    } else if (rights_to_check(creation, node)) {
        access_check(request, node, rights_to_check(creation, node), ACCESS_FROM_SERVER,
                     existing_file_checked);
    } else {
        open_created(request);
    }
}

void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *info)
{
    struct creation *creation = request_start_named(req, parent, name, sizeof *creation);
    if (!creation)
        return;
    struct request *request = &creation->change.request;
    creation->info = *info;
    request->call = call_to_make(request, PROC_CREATE, mode & ALLPERMS);
    request->call.exclusive = info->flags & O_EXCL;
    request_call(request, request->node, NULL, created);
}

void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t rdev)
{
    struct request *request = request_start_named(req, parent, name, sizeof *request);
    if (!request)
        return;
    request->call = S_ISREG(mode) ? call_to_make(request, PROC_CREATE, mode & ALLPERMS)
                                  : call_to_make(request, PROC_MKNOD, mode);
    request->call.exclusive = S_ISREG(mode);
    request->call.rdev = rdev;
    request_call(request, request->node, NULL, lookup_reply);
}

void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
    struct request *request = request_start_named(req, parent, name, sizeof *request);
    if (!request)
        return;
    request->call = call_to_make(request, PROC_MKDIR, mode & ALLPERMS);
    request_call(request, request->node, NULL, lookup_reply);
}

void op_symlink(fuse_req_t req, const char *text, fuse_ino_t parent, const char *name)
{
    struct symlinking *symlinking = request_start_named(req, parent, name, sizeof *symlinking);
    if (!symlinking)
        return;
    struct request *request = &symlinking->request;
    snprintf(symlinking->text, sizeof symlinking->text, "%s", text);
    request->call = call_to_make(request, PROC_SYMLINK, ACCESSPERMS);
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
    request->call = (struct call){.proc = PROC_LINK, .to_name = request->name};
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
