#include "fs/op/getattr.h"

#include <errno.h>
#include <stdlib.h>

#include "fs/open_file.h"
#include "fs/operations.h"
#include "fs/pages.h"
#include "fs/reprieve.h"

static void send_attr(struct request *request)
{
    struct stat stat = node_stat(request->node);
    fuse_req_t req = request_take(request);
    if (req)
        fuse_reply_attr(req, &stat, node_attr_timeout(request->node));
}

void attr_reply(struct request *request)
{
    if (!request->call.error)
        send_attr(request);
    request_finish(request, request->call.error);
}

/* Whoever sees the new times must not go on to read the old pages. */
static void revalidated(struct request *request)
{
    if (request->node == request->fs->root)
        request->fs->root_stalled = false;
    if (request->call.error == ESTALE)
        reprieve_fail(request);
    else
        pages_await_outdating(request, attr_reply);
}

static void revalidate(struct request *request)
{
    if (!reprieve_postpones(request, revalidate))
        request_revalidate(request, revalidated);
}

/* getfattr and umount stat the root first, and must work while the server is away. */
static void answer_for_stalled_root(struct request *request)
{
    request->fs->root_stalled = true;
    send_attr(request);
}

void op_getattr(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct fs *fs = fs_of(req);
    struct open_file *open = info && !node_is_dir(node_of(fs, ino)) ? open_of(info) : NULL;
    struct request *request = open ? request_start_open(req, open, sizeof *request)
                                   : request_start(req, ino, sizeof *request);
    if (!request)
        return;
    request->kernel = KERNEL_IS_TOLD;
    if (ino == FUSE_ROOT_ID)
        request->when_stalled = answer_for_stalled_root;
    if (ino == FUSE_ROOT_ID && fs->root_stalled)
        attr_reply(request);
    else
        revalidate(request);
}

static void answer_readlink(struct request *request)
{
    struct node *node = request->node;
    if (!request->call.error && request->call.text) {
        free(node->link_text);
        node->link_text = request->call.text;
    }
    fuse_req_t req = request->call.error ? NULL : request_take(request);
    if (req)
        fuse_reply_readlink(req, node->link_text);
    request_finish(request, request->call.error);
}

void op_readlink(fuse_req_t req, fuse_ino_t ino)
{
    struct request *request = request_start(req, ino, sizeof *request);
    if (!request)
        return;
    request->call.op = OP_READLINK;
    if (request->node->link_text && node_time_left(request->node) > 0)
        answer_readlink(request);
    else
        request_call(request, request->node, NULL, answer_readlink);
}
