/* Takes in what replies say of a node, and drops what another client's change has outdated. */
#pragma once

#include "fs/kernel_cache.h"

/* Finds or makes the node, takes the attributes in, and holds it. Null if memory ran out. */
struct node *node_obtain(struct fs *fs, const struct handle *handle, const struct attr *attr,
                         nanos submitted);
/* Takes in attributes from a call that changed nothing. */
void node_observe(struct node *node, const struct attr *attr, nanos submitted,
                  enum kernel_news news);
/* Ends what attrs_begin_change began. */
void node_end_change(struct node *node, const struct change_info *change, nanos submitted);
/* The server no longer knows the handle. */
void node_went_stale(struct node *node);
/* Drops the file's data if another client's change may have hidden among our own. */
void node_resolve_doubt(struct node *node);

/* Counts what was prefetched of the file, if anything, as used or as wasted. */
void node_end_prefetch(struct node *node, bool used);

/* For struct file_events. */
void node_file_outdated(void *owner);
void node_file_idle(void *owner, bool empty);
