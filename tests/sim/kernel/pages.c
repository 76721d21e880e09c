/* The page cache. */
#include "internal.h"

enum { READAHEAD_PAGES = 8 };

static page_set pages_below(uint64_t index)
{
    return index >= PAGES_MAX ? UINT64_MAX : (UINT64_C(1) << index) - 1;
}

page_set pages_of(const struct inode *inode, struct range range)
{
    uint64_t size = inode->kernel->page_size;
    if (range_empty(range))
        return 0;
    return pages_below((range.end - 1) / size + 1) & ~pages_below(range.start / size);
}

/* The bytes of the first run of pages in the set. */
static struct range first_run(const struct inode *inode, page_set pages)
{
    uint64_t first = (uint64_t)__builtin_ctzll(pages);
    uint64_t end = first;
    while (end < PAGES_MAX && pages >> end & 1)
        end++;
    return (struct range){first * inode->kernel->page_size, end * inode->kernel->page_size};
}

void pages_await(struct inode *inode, page_set pages)
{
    while (inode->busy & pages)
        condition_wait(&inode->unbusied);
}

void pages_unbusy(struct inode *inode, page_set pages)
{
    inode->busy &= ~pages;
    condition_signal(&inode->unbusied);
}

static void write_run(struct inode *inode, struct range run)
{
    page_set pages = pages_of(inode, run);
    struct file *file = inode->mapper;
    inode->dirty &= ~pages;
    run.end = min_u64(run.end, inode->size);
    if (range_empty(run))
        return;
    inode->busy |= pages;
    struct request request = request_for(inode->kernel);
    request.caller.thread = 0;
    request.in_background = file->opener != current->id;
    ASK(&request, fs_write, file->open,
        &(struct fs_write){.range = run, .data = inode->bytes + run.start, .mapped = true});
    inode->attrs_expire = 0;
    pages_unbusy(inode, pages);
}

void pages_write_back(struct inode *inode, page_set pages)
{
    while (inode->mapper && (inode->dirty | (inode->busy & inode->valid)) & pages) {
        if (inode->dirty & ~inode->busy & pages)
            write_run(inode, first_run(inode, inode->dirty & ~inode->busy & pages));
        else
            condition_wait(&inode->unbusied);
    }
}

void pages_drop(struct inode *inode, page_set pages)
{
    for (;;) {
        page_set held = (inode->busy | inode->dirty) & pages;
        inode->valid &= ~pages | held;
        pages = held;
        if (!pages)
            return;
        if (pages & ~inode->busy)
            write_run(inode, first_run(inode, pages & ~inode->busy));
        else
            condition_wait(&inode->unbusied);
    }
}

void pages_truncate(struct inode *inode)
{
    uint64_t page_size = inode->kernel->page_size;
    page_set kept = pages_of(inode, (struct range){0, inode->size});
    inode->valid &= kept;
    inode->dirty &= kept;
    if (inode->bytes && inode->size % page_size)
        memset(inode->bytes + inode->size, 0, page_size - inode->size % page_size);
}

/* A short reply means the end of the file, unless the size has been set meanwhile. */
static int read_run(struct file *file, struct range run)
{
    struct inode *inode = file->inode;
    page_set pages = pages_of(inode, run);
    inode->busy |= pages;
    struct request request = request_for(inode->kernel);
    request.data = inode->bytes + run.start;
    int error = ASK(&request, fs_read, file->open, run, file->flags & ~O_DIRECT);
    uint64_t end = run.start + request.count;
    if (!error) {
        memset(inode->bytes + end, 0, run.end - end);
        inode->valid |= pages;
    }
    if (!error && end < min_u64(run.end, inode->size) && !inode->size_unstable &&
        request.attr_version >= inode->attr_version) {
        inode->attr_version = ++inode->kernel->attr_version;
        inode->size = end;
    }
    pages_unbusy(inode, pages);
    return error;
}

int pages_fill(struct file *file, struct range range)
{
    struct inode *inode = file->inode;
    struct range ahead = {range.start,
                          range.end + draw(READAHEAD_PAGES) * inode->kernel->page_size};
    for (;;) {
        struct range whole = {0, inode->size};
        page_set missing = pages_of(inode, range_intersect(range, whole)) & ~inode->valid;
        page_set wanted = pages_of(inode, range_intersect(ahead, whole)) & ~inode->valid;
        int error = 0;
        if (!missing)
            return 0;
        if (!(missing & ~inode->busy))
            condition_wait(&inode->unbusied);
        else if ((error = read_run(file, first_run(inode, wanted & ~inode->busy))))
            return error;
    }
}
