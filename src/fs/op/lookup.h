/* From a name to a node, and from a node to the kernel's entry for it. */
#pragma once

#include "fs/operation.h"

/* The node that a successful LOOKUP, CREATE, MKDIR, SYMLINK or MKNOD in `dir` has found, held and
 * with its name cached. Null with the error in the call. */
struct node *lookup_conclude(struct request *request, struct node *dir);
/* Concludes such a call in the request's node, and finishes the request with the entry. */
void lookup_reply(struct request *request);

struct fuse_entry_param entry_of(struct node *dir, struct node *child);
/* Finishes the request with the entry for `child`. */
void entry_reply(struct request *request, struct node *dir, struct node *child);
