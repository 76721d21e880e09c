#include "fs/open_file.h"

#include <errno.h>
#include <stdlib.h>

#include "fs/op/access.h"
#include "fs/op/lock.h"
#include "fs/op/lookup.h"
#include "fs/operations.h"
#include "fs/pages.h"
#include "fs/reprieve.h"

/* The kernel's __FMODE_EXEC, among the flags of an open by execve. */
enum { OPEN_FOR_EXEC = 0x20 };

struct opening {
    struct request request;
    struct fuse_file_info info;
};

struct open_file *open_of(const struct fuse_file_info *info)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands back what open_reply gave it.
    return (struct open_file *)(uintptr_t)info->fh;
}

struct open_file *open_hold(struct open_file *open)
{
    open->holds++;
    return open;
}

void open_release(struct open_file *open)
{
    if (--open->holds > 0)
        return;
    struct open_node *usage = open->node->usage;
    if (open->reader)
        reader_destroy(open->reader);
    if (open->state)
        open_state_release(open->state);
    LIST_REMOVE(open, link);
    free(open);
    if (LIST_EMPTY(&usage->opens))
        usage_end(usage);
}

static void closed_and_flushed(struct waiter *waiter)
{
    open_release(CONTAINER_OF(waiter, struct open_file, closing));
}

/* Mapped writes can come after the last FLUSH. This needs no memory, so it cannot fail. */
static void close_file(struct open_file *open)
{
    struct node *node = open->node;
    open->kernels = false;
    node->usage->paged_opens -= open->paged;
    node->usage->mappable_opens -= open->mappable;
    locks_close_file(open);
    open->closing.done = closed_and_flushed;
    if (open->writable && !file_settled(node->file))
        file_flush(node->file, &open->closing);
    else
        open_release(open);
}

void opens_close_all(struct fs *fs)
{
    struct open_node *usage;
    struct open_node *next_usage;
    LIST_FOREACH_SAFE(usage, &fs->usages, link, next_usage) {
        struct open_file *open;
        struct open_file *next;
        LIST_FOREACH_SAFE(open, &usage->opens, link, next)
            if (open->kernels)
                close_file(open);
    }
}

/* A write-only file cannot be mapped, so it loses nothing by going direct. Beside a mapping that
 * may be dirty it does not: older kernels would write that page back over the direct write. */
static bool uses_page_cache(const struct open_node *usage, int flags)
{
    enum auto_switch setting = usage->node->fs->tuning->values.pagecache;
    if (setting != SWITCH_AUTO)
        return setting == SWITCH_ON;
    return !(flags & O_DIRECT) && ((flags & O_ACCMODE) != O_WRONLY ||
                                   (usage->paged_opens > 0 && usage_may_be_dirtied(usage)));
}

struct open_file *open_create(struct node *node, const struct cred *cred)
{
    struct open_file *open = malloc(sizeof *open);
    struct open_node *usage = !open || node->usage ? node->usage : usage_begin(node);
    if (!open || !usage) {
        free(open);
        return NULL;
    }
    *open = (struct open_file){
        .node = node, .credentials = *cred, .cred = &open->credentials, .holds = 1};
    LIST_INSERT_HEAD(&usage->opens, open, link);
    return open;
}

int open_adopt(struct open_file *open, const struct call *call)
{
    if (call->error)
        return call->error;
    open->state = call->state;
    open->reader = reader_create(open->node->file, open->state);
    return open->reader ? 0 : ENOMEM;
}

static void give_to_kernel(struct open_file *open, int flags)
{
    struct node *node = open->node;
    if (file_take_doubt(node->file)) {
        file_invalidate(node->file);
        node->pages_version++;
    }
    open->paged = uses_page_cache(node->usage, flags);
    open->mappable =
        open->paged || (node->fs->maps_direct_files && (flags & O_ACCMODE) != O_WRONLY);
    node->usage->mappable_opens += open->mappable;
    open->writable = (flags & O_ACCMODE) != O_RDONLY;
    if (!node->changed_elsewhere && node->kernel_size == file_attr(node->file).size)
        node->usage->least_kernel_size = node->kernel_size;
    open->kernels = true;
    open_hold(open);
    if (open->paged && node->usage->paged_opens++ == 0)
        pages_watch(node);
}

void open_reply(struct request *request, struct node *dir, struct fuse_file_info *info)
{
    struct open_file *open = request->open;
    struct node *node = open->node;
    if (!request->req) {
        request_finish(request, 0);
        return;
    }
    give_to_kernel(open, info->flags);
    open->pages_version = node->pages_version;
    info->fh = (uintptr_t)open;
    info->direct_io = !open->paged;
    info->keep_cache = node->pages_dropped == node->pages_version;
    request->fs->stats->count.app_opens++;

    int refused;
    if (dir) {
        struct fuse_entry_param entry = entry_of(dir, node);
        refused = fuse_reply_create(request_take(request), &entry, info);
        node->lookups += !refused;
    } else {
        refused = fuse_reply_open(request_take(request), info);
    }
    if (refused)
        close_file(open);
    request_finish(request, 0);
}

unsigned open_rights(int flags)
{
    if (flags & OPEN_FOR_EXEC)
        return RIGHT_EXECUTE;
    unsigned rights = (flags & O_ACCMODE) == O_WRONLY ? 0 : RIGHT_READ;
    return (flags & O_ACCMODE) == O_RDONLY ? rights : rights | RIGHT_MODIFY;
}

/* Page faults, exec, splice and appends go by the kernel's size without asking, and the reply to an
 * open cannot correct it. The lookup that follows ESTALE does. */
static void start_over(struct request *request)
{
    request->node->changed_elsewhere = true;
    request_finish(request, ESTALE);
}

static void open_checked(struct request *request)
{
    struct node *node = request->node;
    int error = open_adopt(request->open, &request->call);
    if (!error && !request->fs->options.cto && !request->call.open.trusted)
        access_note(node, &request->cred, request->call.rights);
    /* A server can go on answering for a deleted file; ESTALE has the kernel look the name up. */
    if (!error && node->attrs.server.nlink == 0) {
        node_went_stale(node);
        error = ESTALE;
    }
    bool retry = request_is_retry(request);
    if (error == ESTALE)
        reprieve_fail(request);
    else if (error)
        request_finish(request, error);
    else if (!retry && node->kernel_size != file_attr(node->file).size)
        pages_await_outdating(request, start_over);
    else
        open_reply(request, NULL, &((struct opening *)request)->info);
}

static void check_open(struct request *request)
{
    if (reprieve_postpones(request, check_open))
        return;
    bool ask = request->fs->options.cto || request->node->name_removed;
    unsigned rights = open_rights(((struct opening *)request)->info.flags);
    bool trusted = !ask && access_granted(request->node, &request->cred, rights);
    request->call = (struct call){.op = OP_OPEN, .open = {.rights = rights, .trusted = trusted}};
    request_call(request, request->node, NULL, open_checked);
}

void op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct opening *opening = request_start(req, ino, sizeof *opening);
    if (!opening)
        return;
    struct request *request = &opening->request;
    opening->info = *info;
    /* It counts as open from here, so that an unlink meanwhile leaves it a name. */
    request->open = open_create(request->node, &request->cred);
    if (request->open)
        check_open(request);
    else
        request_finish(request, ENOMEM);
}

void op_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    (void)ino;
    close_file(open_of(info));
    fuse_reply_err(req, 0);
}
