#include "fs/revalidate.h"

#include "meta/dir_cache.h"
#include "meta/name_cache.h"

void node_end_prefetch(struct node *node, bool used)
{
    struct counters *count = &node->meta->stats->count;
    *(used ? &count->prefetch_files.used : &count->prefetch_files.wasted) += node->prefetched > 0;
    *(used ? &count->prefetch_bytes.used : &count->prefetch_bytes.wasted) += node->prefetched;
    node->prefetched = 0;
}

static void drop_contents(struct node *node, bool resized, enum kernel_news news)
{
    node_forget_derived(node);
    node_end_prefetch(node, false);
    if (node->file)
        file_invalidate(node->file);
    kernel_note_change(node, resized, news);
}

struct node *node_obtain(struct fs *fs, const struct handle *handle, const struct attr *attr,
                         nanos submitted)
{
    struct node *node = node_find(&fs->meta, handle, attr);
    if (node)
        node_observe(node, attr, submitted, KERNEL_IS_TOLD);
    else
        node = node_create(&fs->meta, handle, attr, submitted);
    return node ? node_hold(node) : NULL;
}

void node_observe(struct node *node, const struct attr *attr, nanos submitted,
                  enum kernel_news news)
{
    bool resized = attr->size != node->attrs.server.size;
    if (!node_has_type_of(node, attr))
        node_went_stale(node);
    else if (attrs_observe(&node->attrs, attr, submitted) == FOREIGN)
        drop_contents(node, resized, news);
    else if (node->file && attr->size > file_end(node->file) &&
             attrs_observe_growth(&node->attrs, attr->size, submitted, fs_now(fs_of(node))))
        drop_contents(node, true, news);
}

/* Whether all speaks for a change to a directory's names being ours alone, short of a promise. */
static bool seems_ours(const struct node *node, const struct change_info *change)
{
    const struct attr *known = &node->attrs.server;
    return change->has_loose_before && change->change_before == node->attrs.accounted &&
           change->after.mode == known->mode && change->after.uid == known->uid &&
           change->after.gid == known->gid;
}

void node_end_change(struct node *node, const struct change_info *change, nanos submitted)
{
    static const struct change_info silent;
    bool credible = !change->has_after || node_has_type_of(node, &change->after);
    bool plausible = seems_ours(node, change);
    enum authorship author = attrs_end_change(&node->attrs, credible ? change : &silent, submitted,
                                              timers_now(node->meta->timers));
    if (author == UNPROVEN && plausible && dir_cache_doubt(node))
        return;
    /* Without new attributes the next ones will differ from ours, which settles the matter. */
    if (author == FOREIGN || (author == UNPROVEN && change->has_after))
        drop_contents(node, false, node_is_dir(node) ? KERNEL_IS_TOLD : KERNEL_IS_UNAWARE);
    else if (author == UNPROVEN)
        node_forget_derived(node);
}

void node_went_stale(struct node *node)
{
    node_forget_derived(node);
    node->attrs.expired = true;
    /* The kernel starts over only once, and a directory above may have been replaced too. */
    for (struct node *above = node; above; above = above->parent)
        names_forget(above);
}

void node_resolve_doubt(struct node *node)
{
    if (file_take_doubt(node->file)) {
        file_invalidate(node->file);
        kernel_doubt_pages(node);
    }
}

void node_file_outdated(void *owner)
{
    drop_contents(owner, true, KERNEL_IS_UNAWARE);
}

void node_file_idle(void *owner, bool empty)
{
    struct node *node = owner;
    bool in_doubt = file_take_doubt(node->file);
    if (in_doubt)
        kernel_doubt_pages(node);
    if (empty || in_doubt) {
        node_end_prefetch(node, false);
        file_destroy(node->file);
        node->file = NULL;
    }
    node_collect(node);
}
