/* From a name to a node, and from a node to the kernel's entry for it. */
#pragma once

#include "fs/operation.h"

/* The node that a successful LOOKUP or creating call in `dir` has found, held and with its name
 * cached. Null with the error in the call. */
struct node *lookup_conclude(struct fs_op *op, struct node *dir);
/* Finishes the operation with the entry for `child` in its node. */
void lookup_reply(struct fs_op *op, struct node *child);
