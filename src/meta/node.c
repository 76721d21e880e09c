#include "meta/node.h"

#include <stdlib.h>

#include "base/random.h"
#include "meta/access_cache.h"
#include "meta/name_cache.h"

static void unhash(struct node *node)
{
    if (node->hashed)
        HASH_DEL(node->meta->nodes, node);
    node->hashed = false;
}

struct node *node_find(struct meta *meta, const struct handle *handle, const struct attr *attr)
{
    struct node *node;
    HASH_FIND(hh, meta->nodes, handle->bytes, handle->length, node);
    if (!node || node_has_type_of(node, attr))
        return node;
    /* The server has reused the handle. The old node lives on until it is forgotten. */
    names_forget(node);
    unhash(node);
    return NULL;
}

struct node *node_create(struct meta *meta, const struct handle *handle, const struct attr *attr,
                         nanos submitted)
{
    struct node *node = calloc(1, offsetof(struct node, handle) + handle_size(handle));
    if (!node)
        return NULL;
    node->meta = meta;
    node->generation = ++meta->last_generation;
    handle_copy(&node->handle, handle);
    attrs_init(&node->attrs, attr, submitted);
    HASH_ADD(hh, meta->nodes, handle.bytes, handle->length, node);
    if (!node->hh.tbl) {
        free(node);
        return NULL;
    }
    node->hashed = true;
    meta->stats->now.nodes++;
    return node;
}

struct node *node_hold(struct node *node)
{
    node->holds++;
    return node;
}

static void destroy(struct node *node)
{
    node->meta->stats->now.nodes--;
    unhash(node);
    names_forget(node);
    access_clear(node);
    free(node->link_text);
    free(node->name);
    free(node);
}

void node_collect(struct node *node)
{
    while (node && !node->holds && !node->lookups && node->meta->evict(node)) {
        struct node *parent = node->parent;
        if (parent)
            LIST_REMOVE(node, sibling);
        destroy(node);
        node = parent;
        if (node)
            node->holds--;
    }
}

void node_release(struct node *node)
{
    node->holds--;
    node_collect(node);
}

void node_forget(struct node *node, uint64_t lookups)
{
    node->lookups -= min_u64(lookups, node->lookups);
    node_collect(node);
}

void meta_clear(struct meta *meta)
{
    while (meta->nodes) {
        meta->evict(meta->nodes);
        destroy(meta->nodes);
    }
    names_clear(meta);
}

static bool lies_within(const struct node *inner, const struct node *outer)
{
    while (inner != outer && inner->parent)
        inner = inner->parent;
    return inner == outer;
}

void node_place(struct node *node, struct node *dir, const char *name)
{
    if (node == node->meta->root || (node->parent == dir && strcmp(node->name, name) == 0))
        return;
    /* After another client's renames, the places we remember could form a cycle of holds. */
    if (lies_within(dir, node))
        return;
    char *copy = strdup(name);
    if (!copy)
        return;
    struct node *former = node->parent;
    free(node->name);
    node->name = copy;
    node->parent = node_hold(dir);
    if (former)
        LIST_REMOVE(node, sibling);
    LIST_INSERT_HEAD(&dir->children, node, sibling);
    if (former)
        node_release(former);
}

void node_name(struct node *node, struct node *dir, const char *name)
{
    node_place(node, dir, name);
    names_set(dir, name, node);
}

struct node *node_placed_at(const struct node *dir, const char *name)
{
    struct node *child;
    LIST_FOREACH(child, &dir->children, sibling)
        if (child->lookups && strcmp(child->name, name) == 0)
            break;
    return child;
}

void node_forget_derived(struct node *node)
{
    node->generation = ++node->meta->last_generation;
    access_forget(node);
}

void node_forget_all(struct node *node)
{
    node_forget_derived(node);
    attrs_forget(&node->attrs, timers_now(node->meta->timers));
    free(node->link_text);
    node->link_text = NULL;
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

/* Another filesystem's numbers go to a region of their own, which is the same at each mount. Two
 * regions of 32-bit numbers meet by a chance of one in 2^31. */
uint64_t inode_number(const struct meta *meta, uint64_t fsid, uint64_t fileid)
{
    if (fsid == meta->root->attrs.server.fsid)
        return fileid;
    return fileid ^ (random_next(&fsid) | UINT64_C(1) << 63);
}
