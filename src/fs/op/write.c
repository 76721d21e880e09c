/* Reading, writing and flushing an open file. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "fs/op/lock.h"
#include "fs/open_file.h"
#include "fs/operations.h"
#include "fs/pages.h"

struct reading {
    struct request request;
    struct range range;
};

struct writing {
    struct request request;
    struct range range;
    bool synchronous;
    bool shielded; /* It is direct, and the kernel may have pages of its range. */
    LIST_ENTRY(writing) link;
    bool mapped;    /* The kernel is writing a mapped page back. */
    bool displaced; /* An append that did not land where the kernel thinks. */
};

struct flushing {
    struct request request;
    bool closing;
    uint64_t lock_owner;
};

/* A request through a descriptor shows that the kernel has acted on the reply to its open. */
static struct open_file *use_open(const struct fuse_file_info *info)
{
    struct open_file *open = open_of(info);
    if (open->pages_version == open->node->pages_version)
        open->node->pages_dropped = open->pages_version;
    return open;
}

static int reply_gathered(fuse_req_t req, const struct iovec *pieces, size_t count, size_t size)
{
    char *whole = malloc(size);
    if (!whole)
        return fuse_reply_err(req, ENOMEM);
    char *end = whole;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, pieces[i].iov_base, pieces[i].iov_len);
    int result = fuse_reply_buf(req, whole, (size_t)(end - whole));
    free(whole);
    return result;
}

static void read_over(void *context, int error, const struct iovec *pieces, size_t count)
{
    struct reading *reading = context;
    fuse_req_t req = error ? NULL : request_take(&reading->request);
    if (req && count == 0)
        fuse_reply_buf(req, NULL, 0);
    else if (req && count < IOV_MAX)
        fuse_reply_iov(req, pieces, (int)count);
    else if (req)
        reply_gathered(req, pieces, count, range_length(reading->range));
    if (error == ESTALE)
        node_went_stale(reading->request.node);
    request_finish(&reading->request, error);
}

static void read_cache(struct request *request)
{
    struct reading *reading = (struct reading *)request;
    if (request->call.error)
        request_finish(request, request->call.error);
    else
        reader_read(request->open->reader, reading->range, read_over, reading);
}

static void read_with_locks_certain(struct request *request)
{
    if (locks_lost(request->open))
        request_finish(request, EIO);
    else if (request->open->paged)
        read_cache(request); /* pages_watch keeps its attributes fresh. */
    else
        request_revalidate(request, read_cache);
}

void op_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset, struct fuse_file_info *info)
{
    (void)ino;
    struct reading *reading = request_start_open(req, use_open(info), sizeof *reading);
    if (!reading)
        return;
    stats_app_request(fs_of(req)->stats, READING, size);
    reading->range = (struct range){(uint64_t)offset, (uint64_t)offset + size};
    locks_await_certainty(&reading->request, read_with_locks_certain);
}

static int take_error(struct open_file *open, int *error)
{
    int taken = *error;
    *error = 0;
    if (taken)
        open->node->usage->loss_untold = false;
    usage_log_loss(open->node->usage);
    return taken;
}

static void note_kernels_growth(struct node *node, uint64_t end)
{
    end = min_u64(end, file_attr(node->file).size);
    node->kernel_size = max_u64(node->kernel_size, end);
    node->usage->least_kernel_size = max_u64(node->usage->least_kernel_size, end);
}

static void answer_write(struct request *request)
{
    struct writing *writing = (struct writing *)request;
    struct open_file *open = request->open;
    int error = locks_lost(open) ? EIO : 0;
    if (!error && writing->synchronous && request->req) {
        error = take_error(open, &open->write_error);
        pages_expire_attrs(request->node);
    }
    fuse_req_t req = error ? NULL : request_take(request);
    if (req)
        fuse_reply_write(req, range_length(writing->range));
    if (writing->displaced)
        pages_outdate(request->node);
    else if (req && !writing->mapped)
        note_kernels_growth(request->node, writing->range.end);
    if (writing->shielded)
        LIST_REMOVE(writing, link);
    request_finish(request, error);
}

/* Older kernels leave the pages of cached readers as they were after a direct write. */
static void show_write_to_readers(struct request *request)
{
    const struct writing *writing = (struct writing *)request;
    if (writing->shielded)
        pages_drop(request, writing->range, answer_write);
    else
        answer_write(request);
}

static void finish_write(struct request *request)
{
    struct cached_file *file = request->node->file;
    const struct writing *writing = (struct writing *)request;
    /* Nobody who waits for a page to be written back can be killed, so only memory holds that up.
     */
    bool congested = writing->mapped ? cache_congested(request->fs->cache) : file_congested(file);
    if (writing->synchronous)
        request_flush(request, show_write_to_readers);
    else if (congested && request->fs->state == FS_SERVING)
        file_throttle(file, request_wait(request, show_write_to_readers));
    else
        show_write_to_readers(request);
}

/* A mapped page that predates a direct write must not put the old bytes back. */
static int write_around_shields(const struct writing *writing, const char *data)
{
    const struct open_file *open = writing->request.open;
    int error = 0;
    for (uint64_t at = writing->range.start; !error && at < writing->range.end;) {
        struct range next = {writing->range.end, writing->range.end};
        const struct writing *direct;
        LIST_FOREACH(direct, &open->node->usage->shielded, link)
            if (direct->request.req && direct->range.end > at && direct->range.start < next.start)
                next = direct->range;
        if (next.start > at)
            error = file_write(open->node->file, open->state, at,
                               data + (at - writing->range.start), next.start - at);
        at = next.end;
    }
    return error;
}

static int take_in(struct writing *writing, const char *data)
{
    struct open_file *open = writing->request.open;
    if (locks_lost(open))
        return EIO;
    if (writing->mapped)
        return write_around_shields(writing, data);
    if (open->write_error)
        return take_error(open, &open->write_error);
    int error = file_write(open->node->file, open->state, writing->range.start, data,
                           range_length(writing->range));
    if (error || open->paged)
        return error;
    writing->shielded = open->node->usage->paged_opens > 0;
    if (writing->shielded)
        LIST_INSERT_HEAD(&open->node->usage->shielded, writing, link);
    else
        open->node->pages_version++;
    return 0;
}

void op_write(fuse_req_t req, fuse_ino_t ino, const char *data, size_t size, off_t offset,
              struct fuse_file_info *info)
{
    (void)ino;
    struct open_file *open = use_open(info);
    struct writing *writing = request_start_open(req, open, sizeof *writing);
    if (!writing)
        return;
    struct request *request = &writing->request;
    struct node *node = open->node;
    stats_app_request(request->fs->stats, WRITING, size);

    /* The kernel's idea of the end of the file may predate another client's append. */
    writing->mapped = info->writepage;
    bool appends = info->flags & O_APPEND && !writing->mapped &&
                   (uint64_t)offset >= node->usage->least_kernel_size;
    uint64_t start = appends ? file_attr(node->file).size : (uint64_t)offset;
    writing->range = (struct range){start, start + size};
    writing->displaced = start != (uint64_t)offset;
    /* It is the server that clears set-id bits, and they must be gone when write returns. */
    writing->synchronous = request->fs->options.sync || info->flags & O_DSYNC ||
                           node->attrs.server.mode & (S_ISUID | S_ISGID);

    int error = take_in(writing, data);
    if (error)
        request_finish(request, error);
    else
        locks_await_certainty(request, finish_write);
}

static void flushed(struct request *request)
{
    const struct flushing *flushing = (struct flushing *)request;
    struct open_file *open = request->open;
    int error = locks_lost(open) ? EIO : 0;
    /* Any child that inherits the descriptor closes it, so a close must not use the error up. */
    int reported = open->sync_error;
    if (request->req && !flushing->closing) {
        reported = take_error(open, &open->sync_error);
        open->write_error = 0;
    } else if (request->req && open->writable) {
        reported = take_error(open, &reported);
    } else {
        reported = 0;
    }
    error = reported ? reported : error;
    if (flushing->closing)
        locks_close_owner(request, flushing->lock_owner, error);
    else
        request_finish(request, error);
}

static void flush_with_locks_certain(struct request *request)
{
    if (request->open->writable || !((struct flushing *)request)->closing)
        request_flush(request, flushed);
    else
        flushed(request);
}

static void start_flush(fuse_req_t req, const struct fuse_file_info *info, bool closing)
{
    struct flushing *flushing = request_start_open(req, use_open(info), sizeof *flushing);
    if (!flushing)
        return;
    flushing->closing = closing;
    flushing->lock_owner = info->lock_owner;
    locks_await_certainty(&flushing->request, flush_with_locks_certain);
}

void op_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    (void)ino;
    start_flush(req, info, true);
}

void op_fsync(fuse_req_t req, fuse_ino_t ino, int data_only, struct fuse_file_info *info)
{
    (void)ino;
    (void)data_only;
    fs_of(req)->stats->count.app_fsyncs++;
    start_flush(req, info, false);
}
