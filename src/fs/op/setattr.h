/* Changing attributes, for SETATTR and for a CREATE that finds a file to truncate. */
#pragma once

#include "fs/operation.h"

struct attr_change {
    struct request request;
    struct node *node; /* Held through the request. */
    struct new_attr set;
    struct cached_file *paused;
    request_step *next;
};

/* Drains the node's data, sets `set`, and goes on with 0 or an error in the call. */
void attr_change_run(struct attr_change *change, struct node *node, request_step *next);
