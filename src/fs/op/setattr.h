/* Changing attributes, for SETATTR and for a CREATE that finds a file to truncate. */
#pragma once

#include "fs/operation.h"

struct attr_change {
    struct fs_op op;
    struct node *node; /* Held through the op. */
    struct new_attr set;
    struct cached_file *paused;
    op_step *next;
};

/* Drains the node's data, sets `set`, and goes on with 0 or an error in the call. */
void attr_change_run(struct attr_change *change, struct node *node, op_step *next);
