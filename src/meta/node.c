#include "meta/node.h"

#include <stdlib.h>

#include "fs/op/access.h"
#include "fs/open_file.h"
#include "fs/pages.h"
#include "fs/reprieve.h"
#include "meta/name_cache.h"

struct node *node_of(struct fs *fs, fuse_ino_t ino)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands back what node_ino gave it.
    return ino == FUSE_ROOT_ID ? fs->root : (struct node *)(uintptr_t)ino;
}

fuse_ino_t node_ino(const struct node *node)
{
    return node == node->fs->root ? FUSE_ROOT_ID : (uintptr_t)node;
}

static void unhash(struct node *node)
{
    if (node->hashed)
        HASH_DEL(node->fs->nodes, node);
    node->hashed = false;
}

static struct node *create(struct fs *fs, const struct handle *handle, const struct attr *attr,
                           nanos submitted)
{
    struct node *node = malloc(sizeof *node);
    if (!node)
        return NULL;
    *node = (struct node){.fs = fs, .handle = *handle, .generation = ++fs->last_generation};
    attrs_init(&node->attrs, attr, submitted);
    HASH_ADD(hh, fs->nodes, handle.bytes, handle->length, node);
    if (!node->hh.tbl) {
        free(node);
        return NULL;
    }
    node->hashed = true;
    fs->stats->now.nodes++;
    return node;
}

struct node *node_obtain(struct fs *fs, const struct handle *handle, const struct attr *attr,
                         nanos submitted)
{
    struct node *node;
    HASH_FIND(hh, fs->nodes, handle->bytes, handle->length, node);
    if (node && (node->attrs.server.mode ^ attr->mode) & S_IFMT) {
        /* The server has reused the handle. The old node lives on until it is forgotten. */
        names_forget(node);
        unhash(node);
        node = NULL;
    }
    if (node)
        node_observe(node, attr, submitted, KERNEL_IS_TOLD);
    else
        node = create(fs, handle, attr, submitted);
    return node ? node_hold(node) : NULL;
}

struct node *node_hold(struct node *node)
{
    node->holds++;
    return node;
}

static void destroy(struct node *node)
{
    node->fs->stats->now.nodes--;
    unhash(node);
    names_forget(node);
    access_forget(node);
    if (node->file)
        file_destroy(node->file);
    free(node->link_text);
    free(node->name);
    free(node);
}

static void collect(struct node *node)
{
    while (node && !node->holds && !node->lookups && !(node->file && file_held(node->file))) {
        struct node *parent = node->parent;
        destroy(node);
        node = parent;
        if (node)
            node->holds--;
    }
}

void node_release(struct node *node)
{
    node->holds--;
    collect(node);
}

void node_forget(struct node *node, uint64_t lookups)
{
    node->lookups -= min_u64(lookups, node->lookups);
    collect(node);
}

void nodes_destroy(struct fs *fs)
{
    while (fs->nodes)
        destroy(fs->nodes);
}

static bool lies_within(const struct node *inner, const struct node *outer)
{
    while (inner != outer && inner->parent)
        inner = inner->parent;
    return inner == outer;
}

void node_place(struct node *node, struct node *parent, const char *name)
{
    if (node == node->fs->root || (node->parent == parent && strcmp(node->name, name) == 0))
        return;
    /* After another client's renames, the places we remember could form a cycle of holds. */
    if (lies_within(parent, node))
        return;
    char *copy = strdup(name);
    if (!copy)
        return;
    struct node *former = node->parent;
    free(node->name);
    node->name = copy;
    node->parent = node_hold(parent);
    if (former)
        node_release(former);
}

struct path_text node_path(const struct node *node)
{
    struct path_text path;
    size_t start = sizeof path.text - 1;
    path.text[start] = '\0';
    for (; node->parent && strlen(node->name) < start; node = node->parent) {
        start -= strlen(node->name) + 1;
        path.text[start] = '/';
        memcpy(path.text + start + 1, node->name, strlen(node->name));
    }
    memmove(path.text, path.text + start, sizeof path.text - start);
    return path;
}

static void forget_derived(struct node *node)
{
    node->generation = ++node->fs->last_generation;
    access_forget(node);
}

static void drop_contents(struct node *node, enum kernel_copy kernel)
{
    forget_derived(node);
    if (node->file)
        file_invalidate(node->file);
    node->pages_version++;
    if (node->usage)
        node->usage->least_kernel_size = 0;
    if (kernel == KERNEL_IS_UNAWARE)
        pages_outdate(node);
}

bool node_observe(struct node *node, const struct attr *attr, nanos submitted,
                  enum kernel_copy kernel)
{
    if ((node->attrs.server.mode ^ attr->mode) & S_IFMT) {
        node_went_stale(node);
        return false;
    }
    bool resized = attr->size != node->attrs.server.size;
    if (attrs_observe(&node->attrs, attr, submitted) != FOREIGN)
        return false;
    node->changed_elsewhere |= resized;
    /* Told of a new size, the kernel drops its pages itself; a notice would make it ignore the
     * reply. */
    drop_contents(node, resized || !pages_in_use(node) ? kernel : KERNEL_IS_UNAWARE);
    return true;
}

void node_end_change(struct node *node, const struct change_info *report, nanos submitted)
{
    static const struct change_info silent;
    bool credible =
        !report->has_after || !((node->attrs.server.mode ^ report->after.mode) & S_IFMT);
    enum authorship author =
        attrs_end_change(&node->attrs, credible ? report : &silent, submitted, fs_now(node->fs));
    /* Without new attributes the next ones will differ from ours, which settles the matter. */
    if (author == FOREIGN || (author == UNPROVEN && report->has_after))
        drop_contents(node, node_is_dir(node) ? KERNEL_IS_TOLD : KERNEL_IS_UNAWARE);
    else if (author == UNPROVEN)
        forget_derived(node);
}

void node_went_stale(struct node *node)
{
    reprieve_note_stale(node);
    forget_derived(node);
    node->attrs.expired = true;
    /* The kernel starts over only once, and a directory above may have been replaced too. */
    for (struct node *above = node; above; above = above->parent)
        names_forget(above);
}

nanos node_time_left(const struct node *node)
{
    const struct fs_options *options = &node->fs->options;
    nanos expiry = node_is_dir(node)
                       ? attrs_expiry(&node->attrs, options->acdirmin, options->acdirmax)
                       : attrs_expiry(&node->attrs, options->acregmin, options->acregmax);
    return max_i64(expiry - fs_now(node->fs), 0);
}

static struct timespec timespec_of(nanos time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

struct stat node_stat(struct node *node)
{
    struct attr attr = node->file ? file_attr(node->file) : node->attrs.server;
    node->kernel_size = attr.size;
    bool silly_named = node->usage && node->usage->silly && attr.nlink > 0;
    return (struct stat){.st_ino = attr.fileid,
                         .st_mode = attr.mode,
                         .st_nlink = attr.nlink - silly_named,
                         .st_uid = idmap_from_server(&node->fs->uids, attr.uid),
                         .st_gid = idmap_from_server(&node->fs->gids, attr.gid),
                         .st_rdev = attr.rdev,
                         .st_size = (off_t)attr.size,
                         .st_blksize = (blksize_t)node->fs->tuning->values.blksize,
                         .st_blocks = (blkcnt_t)(attr.used / 512 + (attr.used % 512 > 0)),
                         .st_atim = timespec_of(attr.atime),
                         .st_mtim = timespec_of(attr.mtime),
                         .st_ctim = timespec_of(attr.ctime)};
}

/* Write-behind changes the times without the kernel's knowledge. */
double node_attr_timeout(const struct node *node)
{
    return node->file && !file_settled(node->file) ? 0 : (double)node_time_left(node) / SECOND;
}

static void file_outdated(void *owner)
{
    struct node *node = owner;
    node->changed_elsewhere = true;
    drop_contents(node, KERNEL_IS_UNAWARE);
}

static void file_lost(void *owner, struct range range, int error)
{
    usage_note_loss(owner, range_length(range), error);
}

static void file_idle(void *owner, bool empty)
{
    struct node *node = owner;
    if (file_take_doubt(node->file)) {
        node->pages_version++;
        empty = true;
    }
    if (empty) {
        file_destroy(node->file);
        node->file = NULL;
    }
    collect(node);
}

const struct file_events node_file_events = {file_outdated, file_lost, file_idle};
