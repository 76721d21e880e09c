#pragma once

#include "fs/internal.h"

/* Takes in all writes that wait for memory, whatever the budget. */
void writes_take_deferred(struct fs *fs);
/* Whether such a write touches the range. The kernel has put its data into its pages already, and
 * would keep what a read brought in their place. */
bool writes_deferred_in(const struct node *node, struct range range);
