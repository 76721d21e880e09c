/* The lifetimes of open files, and of what those of one node share. */
#pragma once

#include "fs/internal.h"

/* The node's file, made if need be, with a hold. Null if memory ran out. */
struct cached_file *node_file(struct node *node);

/* With one hold. From here on, removing the node's name leaves it a silly one. Null if memory ran
 * out. */
struct open_file *open_create(struct node *node, const struct cred *cred);
struct open_file *open_hold(struct open_file *open);
void open_release(struct open_file *open);

/* Whether a lock taken through it is gone without its holder having released it. */
static inline bool open_lost_lock(const struct open_file *open)
{
    return file_locks_lost(&open->node->open->locks, open);
}

bool node_has_writer(const struct node *node, uint32_t uid);
