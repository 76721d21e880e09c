/*
 * One object on the server, keyed by its handle so that hard links share it. It lives while the
 * kernel knows it, anything here holds it, or the cache is working on its data.
 */
#pragma once

#include "fs/internal.h"

struct node {
    UT_hash_handle hh;
    struct fs *fs;
    uint64_t lookups; /* The kernel's. */
    uint32_t holds;
    bool hashed;
    bool changed_elsewhere; /* Ever. */
    bool name_removed;      /* By us, with no silly name, since it last proved to exist. */
    struct handle handle;
    struct attr_cache attrs;
    struct grant *grants;
    LIST_HEAD(, name) names; /* The cached names that lead here. */
    struct node *parent; /* Held. With `name`, where it was last seen, which may be out of date. */
    char *name;

    uint64_t generation;  /* A directory's cached names are those made under this number. */
    nanos entries_expire; /* When the kernel will have none of a directory's entries cached. */
    char *link_text;
    uint64_t kernel_size;     /* What the kernel was last told, and probably believes. */
    struct cached_file *file; /* While it is open or has cached data. */
    struct open_node *usage;  /* While it is open. */
    uint32_t pages_version;   /* Moves whenever the kernel's pages may have gone stale... */
    uint32_t pages_dropped;   /* ...and this follows once the kernel has dropped them. */
};

extern const struct file_events node_file_events;

struct node *node_of(struct fs *fs, fuse_ino_t ino);
fuse_ino_t node_ino(const struct node *node);

/* Finds or makes the node, takes the attributes in, and holds it. Null if memory ran out. */
struct node *node_obtain(struct fs *fs, const struct handle *handle, const struct attr *attr,
                         nanos submitted);
struct node *node_hold(struct node *node);
void node_release(struct node *node);
void node_forget(struct node *node, uint64_t lookups);
void nodes_destroy(struct fs *fs);

void node_place(struct node *node, struct node *parent, const char *name);

struct path_text {
    char text[1024];
};

/* Within the mount. */
struct path_text node_path(const struct node *node);

/* Whether the reply that is under way gives the kernel the node's attributes. */
enum kernel_copy { KERNEL_IS_TOLD, KERNEL_IS_UNAWARE };

/* Takes in attributes from a call that changed nothing. True if another client changed the node. */
bool node_observe(struct node *node, const struct attr *attr, nanos submitted,
                  enum kernel_copy kernel);
/* Ends what attrs_begin_change began. */
void node_end_change(struct node *node, const struct change_info *report, nanos submitted);
/* The server no longer knows the handle. */
void node_went_stale(struct node *node);

/* How much longer the attributes may be trusted; 0 once they have expired. */
nanos node_time_left(const struct node *node);
/* For the kernel. */
struct stat node_stat(struct node *node);
double node_attr_timeout(const struct node *node);

static inline bool node_is_dir(const struct node *node)
{
    return S_ISDIR(node->attrs.server.mode);
}
