/*
 * One object on the server, keyed by its handle so that hard links share it. It lives while the
 * kernel knows it, anything here holds it, or its owner refuses to let it go.
 */
#pragma once

#include "base/hash.h"
#include "base/timer.h"
#include "meta/attr_cache.h"
#include "stats/counters.h"

/* How long attributes are trusted, as in nfs(5). */
struct attr_times {
    nanos regmin;
    nanos regmax;
    nanos dirmin;
    nanos dirmax;
};

struct node;

/* All that a mount knows of the server's objects, apart from their data. */
struct meta {
    struct timers *timers;
    struct stats *stats;
    struct attr_times times;
    /* Frees what the owner keeps in a node that nobody holds, or says false while it is at work. */
    bool (*evict)(struct node *node);

    struct node *nodes; /* By handle. */
    struct node *root;
    uint64_t last_generation;
    struct cached_name *names; /* By directory and name, oldest first. */
    size_t name_bytes;
    TAILQ_HEAD(, listing_reader) pages; /* Those that hold one, least recently used first. */
    size_t page_bytes;
    size_t given_capacity; /* Of all listing readers. */
    bool keeps_directories;
    TAILQ_HEAD(, dir_cache) dir_caches; /* Least recently grown first. */
    size_t dir_cache_bytes;
};

/* Only fs/kernel_cache.c touches it. */
struct kernel_copy {
    uint64_t size;          /* What the kernel was last told, and probably believes. */
    nanos entries_expire;   /* When it will have none of a directory's entries cached. */
    uint32_t pages_version; /* Moves whenever its pages may have gone stale... */
    uint32_t pages_dropped; /* ...and this follows once it has dropped them. */
    struct page_drop *dropping;
    nanos disturbed_at; /* When it was last told attributes, or to expire them. */
    pid_t size_told_to; /* The thread that may still be passing another client's size on to it. */
    bool size_crossed;  /* It may have ignored the reply that gave it `size`. */
    bool size_in_doubt; /* Since a change, it has not been seen to have the size. */
    bool has_read;      /* Into pages that it may still have. */
};

struct node {
    UT_hash_handle hh;
    struct meta *meta;
    uint64_t lookups; /* The kernel's. */
    uint32_t holds;
    bool hashed;
    bool resized_elsewhere; /* Ever. */
    struct attr_cache attrs;
    struct grant *grants;
    struct barred_user *barred;
    LIST_HEAD(, cached_name) names; /* Those that lead here. */
    struct node *parent; /* Held. With `name`, where it was last seen, which may be out of date. */
    char *name;
    LIST_ENTRY(node) sibling;
    LIST_HEAD(, node) children; /* Those placed here, latest first. */
    uint64_t generation;        /* A directory's cached names are those made under this number. */
    char *link_text;
    struct dir_cache *dir_cache;
    uint32_t listed_at; /* Its index in the last kept listing that had it. */

    /* The owner's. */
    uint32_t prefetched; /* Bytes that were fetched on a guess, until they are read or gone. */
    struct kernel_copy kernel;
    struct cached_file *file; /* While it is open or has cached data. */
    struct open_node *open;   /* While it is open. */
    uint32_t recorded_as;     /* Its number in the current recording, or 0. */
    uint32_t removals;        /* Ours in flight that leave it no silly name. */
    int16_t unsynced_error;   /* Why written data was lost, until an application has heard. */
    bool loss_untold;         /* No call has even reported it. */

    struct handle handle; /* Last, as only handle_size() of it is allocated. */
};

static inline bool node_is_dir(const struct node *node)
{
    return S_ISDIR(node->attrs.server.mode);
}

static inline bool node_is_file(const struct node *node)
{
    return S_ISREG(node->attrs.server.mode);
}

static inline bool node_has_type_of(const struct node *node, const struct attr *attr)
{
    return ((node->attrs.server.mode ^ attr->mode) & S_IFMT) == 0;
}

/* How much longer the attributes may be trusted; 0 once they have expired. */
static inline nanos node_time_left(const struct node *node)
{
    const struct attr_times *times = &node->meta->times;
    nanos expiry = node_is_dir(node) ? attrs_expiry(&node->attrs, times->dirmin, times->dirmax)
                                     : attrs_expiry(&node->attrs, times->regmin, times->regmax);
    return max_i64(expiry - timers_now(node->meta->timers), 0);
}

/* Null if there is none of that handle and of the type in `attr`. */
struct node *node_find(struct meta *meta, const struct handle *handle, const struct attr *attr);
/* With no hold yet. Null if memory ran out. */
struct node *node_create(struct meta *meta, const struct handle *handle, const struct attr *attr,
                         nanos submitted);
struct node *node_hold(struct node *node);
void node_release(struct node *node);
void node_forget(struct node *node, uint64_t lookups);
/* Frees it if nothing keeps it any more. */
void node_collect(struct node *node);
/* Frees all nodes and names. The owner must be at work on none. */
void meta_clear(struct meta *meta);

/* Caches that `name` leads to the node, and remembers it as the node's place. */
void node_name(struct node *node, struct node *dir, const char *name);
void node_place(struct node *node, struct node *dir, const char *name);
/* The node that the kernel may still have under that name, or null. */
struct node *node_placed_at(const struct node *dir, const char *name);
/* Drops the cached names in it, and the rights to it. */
void node_forget_derived(struct node *node);
/* The same, and its attributes and link text. */
void node_forget_all(struct node *node);

struct path_text {
    char text[1024];
};

/* Within the mount. */
struct path_text node_path(const struct node *node);

/* Unique within the mount. On the export's own filesystem it is the server's number. */
uint64_t inode_number(const struct meta *meta, uint64_t fsid, uint64_t fileid);
