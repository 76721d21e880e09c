#include "meta/walk.h"

enum {
    FILE_CREDIT_MAX = 128,
    DIR_CREDIT_MAX = 32,
    HORIZON = 512, /* Entries that are looked at for one guess. */
};

struct walk_search {
    struct walk *walk;
    walk_filter *wanted;
    unsigned entries_left;
    struct node *found;
};

/* One visit is no walk. */
void walk_begin(struct walk *walk, const struct cred *cred, uint32_t id)
{
    *walk = (struct walk){.cred = *cred, .id = id, .file_credit = -1, .dir_credit = -1};
}

void walk_end(struct walk *walk)
{
    if (walk->at)
        node_release(walk->at);
    walk->at = NULL;
}

/* The listing that has the node at `listed_at`, or null. */
static struct kept_listing *listing_with(const struct node *node, const struct cred *cred)
{
    struct kept_listing *listing = node->parent ? dir_cache_last_listing(node->parent, cred) : NULL;
    return listing && node->listed_at < listing->count &&
                   listing->entries[node->listed_at].node == node
               ? listing
               : NULL;
}

bool walk_can_follow(const struct node *node, const struct cred *cred)
{
    return listing_with(node, cred) != NULL;
}

static bool goes_back(const struct walk *walk, const struct node *node)
{
    const struct node *former = walk->at;
    while (former && former->parent != node->parent)
        former = former->parent;
    return former && node_is_dir(former) == node_is_dir(node) &&
           former->listed_at > node->listed_at;
}

static void earn(struct walk *walk, const struct node *node, int times, uint64_t most_bytes)
{
    if (node_is_dir(node)) {
        walk->dir_credit = (int)min_i64(walk->dir_credit + times, DIR_CREDIT_MAX);
    } else if (node->attrs.server.size <= SMALL_FILE) {
        walk->file_credit = (int)min_i64(walk->file_credit + times, FILE_CREDIT_MAX);
        walk->byte_credit =
            min_u64(walk->byte_credit + (uint64_t)times * node->attrs.server.size, most_bytes);
    }
}

void walk_visit(struct walk *walk, struct node *node, uint64_t most_bytes)
{
    struct kept_listing *listing = listing_with(node, &walk->cred);
    struct listed_entry *entry = listing ? &listing->entries[node->listed_at] : NULL;
    if (!entry || (entry->walk == walk->id && entry->visited))
        return;
    earn(walk, node, entry->walk == walk->id ? 2 : 1, most_bytes);
    entry->walk = walk->id;
    entry->visited = true;
    walk->unordered |= goes_back(walk, node);
    node_hold(node);
    walk_end(walk);
    walk->at = node;
}

static bool pay_for(struct walk_search *search, const struct node *node)
{
    struct walk *walk = search->walk;
    uint64_t bytes = node_is_dir(node) ? 0 : node->attrs.server.size;
    int *credit = node_is_dir(node) ? &walk->dir_credit : &walk->file_credit;
    if (!(node_is_dir(node) || node_is_file(node)) || *credit <= 0 ||
        bytes > min_u64(walk->byte_credit, SMALL_FILE) || !search->wanted(walk, node))
        return false;
    --*credit;
    walk->byte_credit -= bytes;
    return true;
}

/* Depth first, as most programs go. NOLINTNEXTLINE(misc-no-recursion): no deeper than HORIZON. */
static void scan(struct walk_search *search, const struct node *dir, size_t first, size_t end)
{
    struct walk *walk = search->walk;
    struct kept_listing *listing = dir_cache_last_listing(dir, &walk->cred);
    end = listing ? min_u64(end, listing->count) : 0;
    for (size_t i = first; i < end && search->entries_left && !search->found; i++) {
        struct listed_entry *entry = &listing->entries[i];
        bool untouched = entry->walk != walk->id;
        search->entries_left--;
        if (entry->node && untouched && pay_for(search, entry->node)) {
            entry->walk = walk->id;
            entry->visited = false;
            search->found = entry->node;
        } else if (entry->node && node_is_dir(entry->node) && (untouched || !entry->visited)) {
            scan(search, entry->node, 0, SIZE_MAX);
        }
    }
}

struct node *walk_next(struct walk *walk, walk_filter *wanted)
{
    if (!walk->at || (walk->file_credit <= 0 && walk->dir_credit <= 0))
        return NULL;
    struct walk_search search = {walk, wanted, HORIZON, NULL};
    scan(&search, walk->at, 0, SIZE_MAX);
    for (const struct node *node = walk->at; listing_with(node, &walk->cred); node = node->parent) {
        scan(&search, node->parent, node->listed_at + 1, SIZE_MAX);
        if (walk->unordered)
            scan(&search, node->parent, 0, node->listed_at);
    }
    return search.found;
}
