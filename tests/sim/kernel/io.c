/* The system calls on open files. */
#include "internal.h"

struct file *file_open(struct inode *inode, const struct kernel_open *open, int flags)
{
    struct file *file = malloc(sizeof *file);
    *file = (struct file){.inode = inode_hold(inode),
                          .open = open->file,
                          .flags = flags,
                          .paged = open->uses_pages,
                          .opener = current->id,
                          .fileid = inode->attr.fileid};
    if (!inode->bytes)
        inode->bytes = malloc(PAGES_MAX * inode->kernel->page_size);
    if (!open->keeps_pages)
        pages_drop(inode, UINT64_MAX);
    return file;
}

static void release(void *argument)
{
    struct file *file = argument;
    struct fake_kernel *kernel = file->inode->kernel;
    if (one_in(8))
        thread_sleep((nanos)draw(50 * MILLISECOND));
    if (request_travel(kernel)) {
        trace("file %" PRIu64 " of thread %d: fs_release", file->fileid, file->opener);
        fs_release(file->open);
    }
    inode_release(file->inode);
    kernel->background--;
    free(file);
}

void file_put(struct file *file)
{
    file->inode->kernel->background++;
    thread_start(release, file);
}

int sys_close(struct file *file)
{
    struct inode *inode = file->inode;
    pages_write_back(inode, UINT64_MAX);
    if (inode->mapper == file)
        inode->mapper = NULL;
    struct request request = request_for(inode->kernel);
    int error = ASK(&request, fs_flush, file->open, (uint64_t)file->opener << 1);
    file_put(file);
    return -error;
}

int sys_fstat(struct file *file, struct attr *attr)
{
    return current->killed_at ? -EINTR : -inode_stat(file->inode, attr);
}

int sys_ftruncate(struct file *file, uint64_t size)
{
    return current->killed_at ? -EINTR : -inode_truncate(file->inode, file, size);
}

int sys_set_mtime(struct file *file, nanos mtime)
{
    struct inode *inode = file->inode;
    if (current->killed_at)
        return -EINTR;
    rwlock_take(&inode->lock, true);
    struct request request = request_for(inode->kernel);
    int error = ASK(&request, fs_setattr, inode->node, NULL,
                    &(struct new_attr){.fields = SET_MTIME, .mtime = mtime});
    if (!error)
        inode_set_attr(inode, &request.reply.attr, 0);
    rwlock_release(&inode->lock);
    return -error;
}

int sys_fsync(struct file *file)
{
    struct inode *inode = file->inode;
    if (current->killed_at)
        return -EINTR;
    rwlock_take(&inode->lock, true);
    pages_write_back(inode, UINT64_MAX);
    struct request request = request_for(inode->kernel);
    int error = ASK(&request, fs_fsync, file->open);
    rwlock_release(&inode->lock);
    return -error;
}

static struct range within_size(const struct inode *inode, uint64_t offset, uint64_t length)
{
    return (struct range){offset, max_u64(offset, min_u64(offset + length, inode->size))};
}

int sys_load(struct file *file, uint64_t offset, char *data, uint64_t length)
{
    int error =
        current->killed_at ? EINTR : pages_fill(file, (struct range){offset, offset + length});
    if (error)
        return -error;
    length = range_length(within_size(file->inode, offset, length));
    memcpy(data, file->inode->bytes + offset, length);
    return (int)length;
}

int sys_store(struct file *file, uint64_t offset, const char *data, uint64_t length)
{
    struct inode *inode = file->inode;
    struct range range = {offset, offset + length};
    do {
        pages_await(inode, pages_of(inode, range));
        int error = current->killed_at ? EINTR : pages_fill(file, range);
        if (error)
            return -error;
    } while (inode->busy & pages_of(inode, range));
    range = within_size(inode, offset, length);
    memcpy(inode->bytes + offset, data, range_length(range));
    inode->dirty |= pages_of(inode, range);
    inode->mapper = file;
    return (int)range_length(range);
}

static int read_directly(struct file *file, struct range range, char *data)
{
    if (range_empty(range))
        return 0;
    pages_write_back(file->inode, pages_of(file->inode, range));
    struct request request = request_for(file->inode->kernel);
    request.data = data;
    int error = ASK(&request, fs_read, file->open, range, file->flags);
    return error ? -error : (int)request.count;
}

int sys_read(struct file *file, uint64_t offset, char *data, uint64_t length)
{
    struct inode *inode = file->inode;
    if (current->killed_at)
        return -EINTR;
    if (!file->paged)
        return read_directly(file, (struct range){offset, offset + length}, data);
    bool checks = inode->kernel->checks_mtime || offset + length > inode->size;
    int error =
        checks && timers.fake_now >= inode->attrs_expire ? inode_getattr(inode, file, NULL) : 0;
    if (error)
        return -error;
    if (file->flags & O_DIRECT)
        return read_directly(file, within_size(inode, offset, length), data);
    return sys_load(file, offset, data, length);
}

static int send_write(struct file *file, struct range range, const char *data)
{
    struct request request = request_for(file->inode->kernel);
    return ASK(&request, fs_write, file->open,
               &(struct fs_write){.range = range, .data = data, .flags = file->flags});
}

/* The pages that it fills only in part stay locked until the answer. */
static int write_through_pages(struct file *file, struct range range, const char *data)
{
    struct inode *inode = file->inode;
    uint64_t page_size = inode->kernel->page_size;
    page_set pages = pages_of(inode, range);
    pages_await(inode, pages);
    memcpy(inode->bytes + range.start, data, range_length(range));
    inode->valid |=
        pages_of(inode, (struct range){(range.start + page_size - 1) / page_size * page_size,
                                       range.end / page_size * page_size});
    page_set locked = pages & ~inode->valid;
    inode->busy |= locked;
    int error = send_write(file, range, data);
    if (error)
        inode->valid &= ~pages | inode->dirty;
    pages_unbusy(inode, locked);
    return error;
}

static int write_directly(struct file *file, struct range range, const char *data)
{
    struct inode *inode = file->inode;
    page_set pages = pages_of(inode, range);
    if (file->paged || !inode->kernel->old)
        pages_drop(inode, pages);
    int error = send_write(file, range, data);
    if (file->paged && !error)
        pages_drop(inode, pages);
    return error;
}

int sys_write(struct file *file, uint64_t offset, const char *data, uint64_t length)
{
    struct inode *inode = file->inode;
    if (current->killed_at)
        return -EINTR;
    rwlock_take(&inode->lock, true);
    if (file->flags & O_APPEND)
        offset = inode->size;
    struct range range = {offset, offset + length};
    trace("file %" PRIu64 ": thread %d writes %" PRIu64 " to %" PRIu64, file->fileid, current->id,
          range.start, range.end);
    bool cached = file->paged && !(file->flags & O_DIRECT);
    inode->size_unstable = cached && range.end > inode->size;
    int error = cached ? write_through_pages(file, range, data) : write_directly(file, range, data);
    inode->size_unstable = false;
    inode_note_change(inode);
    if (!error) {
        inode->size = max_u64(inode->size, range.end);
        file->position = range.end;
    }
    rwlock_release(&inode->lock);
    return error ? -error : (int)length;
}

/* A process has one file open for locking, and its id tells its two owners from all others. */
int sys_flock(struct file *file, enum fs_lock_type type, bool blocking)
{
    struct fs_lock lock = {type, WHOLE_FILE, (uint64_t)(file->opener + INT16_MAX) << 1,
                           current->id};
    struct request request = request_for(file->inode->kernel);
    return current->killed_at ? -EINTR : -ASK(&request, fs_flock, file->open, &lock, blocking);
}

int sys_setlk(struct file *file, enum fs_lock_type type, struct range range, bool blocking)
{
    struct fs_lock lock = {type, range, (uint64_t)file->opener << 1, current->id};
    struct request request = request_for(file->inode->kernel);
    return current->killed_at ? -EINTR : -ASK(&request, fs_setlk, file->open, &lock, blocking);
}
