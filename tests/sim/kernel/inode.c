/* Inodes with their attributes and entries, and the filesystem's notices about them. */
#include "internal.h"

/* As often as the real notifier asks. */
enum { STAT_TRIES = 8 };

struct inode *inode_find(const struct fake_kernel *kernel, const struct node *node)
{
    struct inode *inode;
    LIST_FOREACH(inode, &kernel->inodes, link)
        if (inode->node == node)
            break;
    return inode;
}

uint64_t fake_kernel_lookups(const struct fake_kernel *kernel, const struct node *node)
{
    const struct inode *inode = inode_find(kernel, node);
    return inode ? inode->lookups : 0;
}

static struct inode *create(struct fake_kernel *kernel, struct node *node, const struct attr *attr)
{
    struct inode *inode = malloc(sizeof *inode);
    *inode = (struct inode){.kernel = kernel, .node = node, .attr = *attr, .size = attr->size};
    LIST_INSERT_HEAD(&kernel->inodes, inode, link);
    return inode;
}

struct inode *inode_obtain(struct fake_kernel *kernel, const struct kernel_entry *entry,
                           uint64_t attr_version)
{
    struct inode *inode = inode_find(kernel, entry->node);
    if (!inode)
        inode = create(kernel, entry->node, &entry->attr.attr);
    if (inode->attr.fileid != entry->attr.attr.fileid)
        fail_seed("the node of file %" PRIu64 " was freed while the kernel knew it",
                  inode->attr.fileid);
    inode->lookups++;
    inode_set_attr(inode_hold(inode), &entry->attr, attr_version);
    return inode;
}

struct inode *inode_hold(struct inode *inode)
{
    inode->references++;
    return inode;
}

static void forget(void *argument)
{
    struct inode *inode = argument;
    if (request_travel(inode->kernel))
        fs_forget(inode->node, inode->lookups);
    inode->kernel->background--;
    free(inode);
}

void inode_release(struct inode *inode)
{
    if (--inode->references > 0)
        return;
    LIST_REMOVE(inode, link);
    while (!LIST_EMPTY(&inode->entries))
        dentry_drop(inode, LIST_FIRST(&inode->entries)->name);
    free(inode->bytes);
    if (inode->kernel->fs) {
        inode->kernel->background++;
        thread_start(forget, inode);
    } else {
        free(inode);
    }
}

void inode_note_change(struct inode *inode)
{
    inode->attr_version = ++inode->kernel->attr_version;
    inode->attrs_expire = 0;
}

void inode_set_attr(struct inode *inode, const struct kernel_attr *attr, uint64_t attr_version)
{
    bool crossed = (attr_version && inode->attr_version > attr_version) || inode->size_unstable;
    trace("file %" PRIu64 ": the kernel of user %u %s size %" PRIu64, inode->attr.fileid,
          inode->kernel->cred.uid, crossed ? "ignores" : "takes", attr->attr.size);
    if (crossed)
        return;
    bool changed = attr->attr.size != inode->size ||
                   (inode->kernel->checks_mtime && attr->attr.mtime != inode->attr.mtime);
    inode_note_change(inode);
    inode->attr = attr->attr;
    inode->size = attr->attr.size;
    inode->attrs_expire = timers.fake_now + attr->timeout;
    if (changed) {
        pages_truncate(inode);
        pages_drop(inode, UINT64_MAX);
    }
}

int inode_getattr(struct inode *inode, struct file *file, struct attr *told)
{
    struct request request = request_for(inode->kernel);
    int error = ASK(&request, fs_getattr, inode->node, file ? file->open : NULL);
    if (!error)
        inode_set_attr(inode, &request.reply.attr, request.attr_version);
    if (!error && told)
        *told = request.reply.attr.attr;
    return error;
}

int inode_stat(struct inode *inode, struct attr *attr)
{
    if (timers.fake_now >= inode->attrs_expire)
        return inode_getattr(inode, NULL, attr);
    *attr = inode->attr;
    attr->size = inode->size;
    return 0;
}

int inode_truncate(struct inode *inode, struct file *file, uint64_t size)
{
    rwlock_take(&inode->lock, true);
    pages_write_back(inode, UINT64_MAX);
    inode->size_unstable = true;
    struct request request = request_for(inode->kernel);
    int error = ASK(&request, fs_setattr, inode->node, file ? file->open : NULL,
                    &(struct new_attr){.fields = SET_SIZE, .size = size});
    inode->size_unstable = false;
    if (!error)
        inode_set_attr(inode, &request.reply.attr, 0);
    else if (error == EINTR)
        inode->attrs_expire = 0;
    rwlock_release(&inode->lock);
    return error;
}

struct dentry *dentry_find(const struct inode *dir, const char *name)
{
    struct dentry *dentry;
    LIST_FOREACH(dentry, &dir->entries, link)
        if (strcmp(dentry->name, name) == 0)
            break;
    return dentry;
}

void dentry_set(struct inode *dir, const char *name, struct inode *inode, nanos timeout)
{
    struct dentry *dentry = malloc(sizeof *dentry);
    *dentry = (struct dentry){.inode = inode_hold(inode), .expires = timers.fake_now + timeout};
    strcpy(dentry->name, name);
    dentry_drop(dir, name);
    LIST_INSERT_HEAD(&dir->entries, dentry, link);
}

void dentry_drop(struct inode *dir, const char *name)
{
    struct dentry *dentry = dentry_find(dir, name);
    if (!dentry)
        return;
    LIST_REMOVE(dentry, link);
    inode_release(dentry->inode);
    free(dentry);
}

static struct fake_kernel *fake_of(struct kernel *kernel)
{
    return CONTAINER_OF(kernel, struct fake_kernel, kernel);
}

static void expire_attrs(struct kernel *kernel, const struct node *node)
{
    struct inode *inode = inode_find(fake_of(kernel), node);
    if (inode)
        inode_note_change(inode);
}

static void fetch_attrs(struct inode *inode)
{
    struct attr told;
    for (int tries = 0; tries < STAT_TRIES; tries++)
        if (inode_getattr(inode, NULL, &told) || told.size == inode->size)
            return;
}

struct delivery {
    struct fake_kernel *kernel;
    struct notice *notice;
};

static void carry_out(void *argument)
{
    struct delivery *delivery = argument;
    struct notice *notice = delivery->notice;
    struct inode *inode = inode_find(delivery->kernel, notice->node);
    if (inode) {
        trace("file %" PRIu64 ": the kernel of user %u is to %s", inode->attr.fileid,
              inode->kernel->cred.uid,
              notice->kind == NOTICE_DROP_PAGES ? "drop pages" : "fetch attributes");
        inode_hold(inode);
        if (notice->kind == NOTICE_DROP_PAGES) {
            inode_note_change(inode);
            pages_drop(inode, pages_of(inode, notice->range));
        } else {
            fetch_attrs(inode);
        }
        inode_release(inode);
    }
    thread_sleep(scheduling_delay());
    delivery->kernel->notices--;
    free(delivery);
    notice->done(notice);
}

static void notify(struct kernel *kernel, struct notice *notice)
{
    struct delivery *delivery = malloc(sizeof *delivery);
    *delivery = (struct delivery){fake_of(kernel), notice};
    delivery->kernel->notices++;
    thread_start(carry_out, delivery);
}

void fake_kernel_init(struct fake_kernel *kernel)
{
    *kernel = (struct fake_kernel){.kernel = {.expire_attrs = expire_attrs, .notify = notify},
                                   .attr_version = 1};
    requests_init(kernel);
}

void fake_kernel_mount(struct fake_kernel *kernel, struct fs *fs)
{
    kernel->fs = fs;
    kernel->root = inode_hold(create(kernel, fs_root(fs), &(struct attr){.mode = S_IFDIR}));
}

void fake_kernel_shrink(struct fake_kernel *kernel)
{
    struct inode *inode;
    LIST_FOREACH(inode, &kernel->inodes, link)
        if (one_in(6))
            break;
    if (!inode)
        return;
    inode->valid &= inode->dirty | inode->busy | draw(UINT64_MAX);
    struct dentry *dentry;
    LIST_FOREACH(dentry, &inode->entries, link) {
        if (dentry->inode->references == 1 && one_in(3)) {
            dentry_drop(inode, dentry->name);
            return;
        }
    }
}

void fake_kernel_destroy(struct fake_kernel *kernel)
{
    inode_release(kernel->root);
    if (!LIST_EMPTY(&kernel->inodes))
        fail_seed("the kernel has inodes left");
}
