#include "fs/kernel_cache.h"

#include <fcntl.h>
#include <stdlib.h>

/* The kernel cannot be told cheaply that a directory has changed, so it soon asks again. */
#define ENTRY_TIME SECOND
/* It rounds that up to its clock's tick. */
#define KERNEL_TICKS (30 * MILLISECOND)
/* Longer than a request takes to reach us, plus the time that the kernel takes to act on a reply.
 */
#define CROSSING_TIME (100 * MILLISECOND)

struct page_drop {
    struct notice notice;
    bool again;
    struct waiter_queue waiters;
};

static uint64_t number_of(const struct node *node)
{
    return inode_number(node->meta, node->attrs.server.fsid, node->attrs.server.fileid);
}

/* Write-behind changes the times without the kernel's knowledge, a direct read must go by the
 * server's size, and a barred user must not be answered by the kernel. */
static bool attrs_may_be_cached(const struct node *node)
{
    return !(node->file && !file_settled(node->file)) &&
           !(node->open && node->open->kernel.direct_opens) && !node->barred;
}

/* The kernel ignores the attributes in a reply if it has taken others, even older ones, or a
 * notice since it made the request. */
static bool reply_may_cross(const struct node *node)
{
    return node->kernel.dropping ||
           node->kernel.disturbed_at > node->attrs.confirmed - CROSSING_TIME;
}

/* The kernel takes a reply in only when the thread that asked runs again. */
static bool size_is_on_its_way(const struct node *node)
{
    return node->kernel.size_told_to &&
           node->kernel.disturbed_at > fs_now(fs_of(node)) - CROSSING_TIME;
}

struct kernel_attr kernel_attr(struct node *node, pid_t thread)
{
    struct attr attr = node_attr(node);
    attr.fileid = number_of(node);
    attr.nlink -= node->open && node->open->silly && attr.nlink > 0;
    bool is_news = attr.size != node->kernel.size;
    if (is_news)
        node->kernel.size_crossed = node->resized_elsewhere && reply_may_cross(node);
    node->kernel.size_told_to =
        (is_news && node->resized_elsewhere) || size_is_on_its_way(node) ? thread : 0;
    node->kernel.size = attr.size;
    node->kernel.disturbed_at = fs_now(fs_of(node));
    return (struct kernel_attr){attr, attrs_may_be_cached(node) ? node_time_left(node) : 0};
}

struct kernel_entry kernel_entry(struct node *dir, struct node *child, pid_t thread)
{
    const struct fs *fs = fs_of(dir);
    /* The kernel would let any user through a cached entry, whatever the directory's mode. And
     * open_retry.h counts on a lookup in each call. */
    bool cacheable = !fs->options.many_users &&
                     fs->tuning->values.lookupcache != LOOKUPCACHE_NONE &&
                     !(child->open && child->open->retry_holds);
    nanos timeout = cacheable ? min_i64(node_time_left(dir), ENTRY_TIME) : 0;
    if (timeout > 0)
        dir->kernel.entries_expire = fs_now(fs) + ENTRY_TIME + KERNEL_TICKS;
    return (struct kernel_entry){child, kernel_attr(child, thread), timeout};
}

nanos kernel_entries_expire(const struct node *dir)
{
    return dir->kernel.entries_expire;
}

/* Null if it knows nothing of the node. */
static struct kernel *kernel_of(const struct node *node)
{
    const struct fs *fs = fs_of(node);
    return fs->state < FS_DETACHED && (node->lookups || node == fs->meta.root) ? fs->kernel : NULL;
}

void kernel_expire_attrs(struct node *node)
{
    struct kernel *kernel = kernel_of(node);
    node->kernel.disturbed_at = fs_now(fs_of(node));
    if (kernel)
        kernel->expire_attrs(kernel, node);
}

void kernel_doubt_pages(struct node *node)
{
    node->kernel.pages_version++;
    node->kernel.has_read = false;
}

void kernel_note_read(struct open_file *open)
{
    open->node->kernel.has_read |= open->paged && !open->direct;
}

bool kernel_may_have_pages(const struct node *node)
{
    return node->kernel.has_read && node->lookups;
}

/* Whether the kernel may serve the node's pages without an open coming first. */
static bool pages_in_use(const struct node *node)
{
    return node->open && node->open->kernel.mappable_opens > 0;
}

static void notify(struct node *node, struct notice *notice)
{
    struct fs *fs = fs_of(node);
    notice->node = node;
    notice->issued = node->kernel.disturbed_at = fs_now(fs);
    fs->kernel->notify(fs->kernel, notice);
}

void kernel_drop_pages(struct node *node, struct range range, struct notice *notice)
{
    notice->kind = NOTICE_DROP_PAGES;
    notice->node = node;
    notice->range = range;
    if (pages_in_use(node) && fs_of(node)->state == FS_SERVING) {
        notify(node, notice);
    } else {
        kernel_doubt_pages(node);
        notice->done(notice);
    }
}

static void outdated(struct notice *notice)
{
    struct page_drop *drop = CONTAINER_OF(notice, struct page_drop, notice);
    struct node *node = notice->node;
    /* Even while stopping, as it may be the one that has mapped pages written back. */
    if (drop->again && pages_in_use(node)) {
        drop->again = false;
        notify(node, notice);
        return;
    }
    waiters_wake(node->meta->timers, &drop->waiters);
    node->kernel.dropping = NULL;
    free(drop);
    node_release(node);
}

void kernel_outdate(struct node *node)
{
    kernel_doubt_pages(node);
    kernel_expire_attrs(node);
    if (!pages_in_use(node) || fs_of(node)->state != FS_SERVING)
        return;
    if (node->kernel.dropping) {
        node->kernel.dropping->again = true;
        return;
    }
    struct page_drop *drop = node->kernel.dropping = calloc(1, sizeof *drop);
    if (!drop)
        return;
    drop->notice.done = outdated;
    TAILQ_INIT(&drop->waiters);
    kernel_drop_pages(node_hold(node), WHOLE_FILE, &drop->notice);
}

bool kernel_await_outdating(struct node *node, struct waiter *waiter)
{
    if (node->kernel.dropping)
        waiter_enqueue(&node->kernel.dropping->waiters, waiter);
    return node->kernel.dropping != NULL;
}

static void doubt_size(struct node *node)
{
    node->kernel.size_in_doubt = true;
    if (node->open)
        node->open->kernel.least_size = 0;
}

void kernel_note_change(struct node *node, bool resized, enum kernel_news news)
{
    node->resized_elsewhere |= resized;
    doubt_size(node);
    /* Told of a new size, the kernel drops its pages itself; a notice would make it ignore the
     * reply. */
    if (news == KERNEL_IS_TOLD && (resized || !(pages_in_use(node) || reply_may_cross(node))))
        kernel_doubt_pages(node);
    else
        kernel_outdate(node);
}

void kernel_note_truncation(struct node *node, enum kernel_news news)
{
    doubt_size(node);
    if (news == KERNEL_IS_UNAWARE)
        kernel_outdate(node);
}

void kernel_note_server_write(struct node *node, uint64_t told_end)
{
    node->kernel.size = max_u64(node->kernel.size, told_end);
    kernel_note_truncation(node, KERNEL_IS_UNAWARE);
}

bool kernel_mistakes_size(struct node *node, pid_t thread)
{
    if (node->kernel.size_told_to == thread)
        node->kernel.size_told_to = 0;
    bool mistaken = node->kernel.size_crossed || size_is_on_its_way(node) ||
                    node->kernel.size != node_attr(node).size;
    node->resized_elsewhere |= mistaken;
    return mistaken;
}

void kernel_correct_size(struct node *node, pid_t thread, struct notice *notice)
{
    bool in_doubt = node->kernel.size_in_doubt || kernel_mistakes_size(node, thread);
    if (!in_doubt || !thread || fs_of(node)->state != FS_SERVING) {
        notice->done(notice);
        return;
    }
    node->kernel.size_in_doubt = node->kernel.size_crossed = false;
    notice->kind = NOTICE_FETCH_ATTRS;
    notice->thread = thread;
    notice->inode_number = number_of(node);
    notify(node, notice);
}

/* A write-only file cannot be mapped, so it loses nothing by passing the page cache by. Beside a
 * mapping that may be dirty it does not: older kernels would write that page back over its data.
 * O_DIRECT the kernel handles best by itself, in parallel and without forbidding a mapping. */
static bool uses_page_cache(const struct node *node, int flags)
{
    enum auto_switch setting = fs_of(node)->tuning->values.pagecache;
    const struct kernel_use *use = &node->open->kernel;
    if (setting != SWITCH_AUTO)
        return setting == SWITCH_ON;
    return flags & O_DIRECT || (flags & O_ACCMODE) != O_WRONLY ||
           (use->paged_opens > 0 && use->dirtying_opens > 0);
}

/* `step` is 1 or -1. */
static void count_open(const struct open_file *open, int step)
{
    struct kernel_use *use = &open->node->open->kernel;
    use->paged_opens += (unsigned)step * open->paged;
    use->mappable_opens += (unsigned)step * open->mappable;
    use->dirtying_opens += (unsigned)step * (open->mappable && open->writable);
    use->direct_opens += (unsigned)step * open->direct;
}

struct kernel_open kernel_open(struct open_file *open, int flags)
{
    struct node *node = open->node;
    bool readable = (flags & O_ACCMODE) != O_WRONLY;
    open->direct = flags & O_DIRECT;
    open->paged = uses_page_cache(node, flags);
    open->mappable = open->paged || (readable && fs_of(node)->kernel->maps_direct_files);
    open->pages_version = node->kernel.pages_version;
    count_open(open, 1);

    if (open->direct || node->kernel.size_crossed)
        kernel_expire_attrs(node);
    node->kernel.size_in_doubt |= node->kernel.size_crossed;
    node->kernel.size_crossed = false;
    uint64_t size = node_attr(node).size;
    if (!node->resized_elsewhere && node->kernel.size == size)
        node->open->kernel.least_size = size;
    return (struct kernel_open){open, open->paged,
                                node->kernel.pages_dropped == node->kernel.pages_version};
}

void kernel_close(struct open_file *open)
{
    count_open(open, -1);
}

void kernel_note_use(struct open_file *open)
{
    struct kernel_copy *copy = &open->node->kernel;
    if (open->pages_version == copy->pages_version)
        copy->pages_dropped = open->pages_version;
}

bool kernel_reads_pages(const struct node *node)
{
    return node->open && node->open->kernel.paged_opens > 0;
}

bool kernel_may_dirty_pages(const struct node *node)
{
    return node->open && node->open->kernel.dirtying_opens > 0;
}

void kernel_begin_write(struct open_file *open, const struct fs_write *asked,
                        struct kernel_write *write)
{
    struct node *node = open->node;
    struct kernel_use *use = &node->open->kernel;
    /* The kernel's idea of the end of the file may predate another client's append. */
    bool appends =
        asked->flags & O_APPEND && !asked->mapped && asked->range.start >= use->least_size;
    uint64_t start = appends ? file_end(node->file) : asked->range.start;
    *write = (struct kernel_write){.range = {start, start + range_length(asked->range)},
                                   .displaced = start != asked->range.start};
    if (asked->mapped)
        return;
    /* Older kernels leave the pages of cached readers as they were. */
    write->shielded = !open->paged && use->paged_opens > 0;
    if (write->shielded)
        LIST_INSERT_HEAD(&use->shielded, write, link);
    else if (!open->paged)
        kernel_doubt_pages(node);
}

void kernel_outdate_written(struct node *node, const struct kernel_write *write,
                            struct notice *notice)
{
    const struct kernel_use *use = &node->open->kernel;
    if (write->shielded || use->paged_opens > use->direct_opens) {
        kernel_drop_pages(node, write->range, notice);
    } else {
        kernel_doubt_pages(node);
        notice->done(notice);
    }
}

bool kernel_rolls_back(struct open_file *open, uint64_t size)
{
    bool due = open->direct_write_failed;
    open->direct_write_failed = false;
    return due && size == open->node->kernel.size;
}

void kernel_unshield(struct kernel_write *write)
{
    if (write->shielded)
        LIST_REMOVE(write, link);
    write->shielded = false;
}

void kernel_end_write(struct node *node, struct kernel_write *write, bool told)
{
    kernel_unshield(write);
    if (write->displaced) {
        node->kernel.size_in_doubt = true;
        kernel_outdate(node);
    } else if (told) {
        struct kernel_use *use = &node->open->kernel;
        uint64_t end = min_u64(write->range.end, node_attr(node).size);
        node->kernel.size = max_u64(node->kernel.size, end);
        use->least_size = max_u64(use->least_size, end);
    }
}

struct range kernel_next_shield(const struct node *node, struct range within)
{
    struct range next = {within.end, within.end};
    const struct kernel_write *write;
    LIST_FOREACH(write, &node->open->kernel.shielded, link)
        if (write->range.end > within.start && write->range.start < next.start)
            next = write->range;
    return next;
}
