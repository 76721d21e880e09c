/* fcntl and flock locks on the server. Each change is a point of consistency for the file. */
#pragma once

#include "fs/operation.h"

extern const struct lock_hooks fs_lock_hooks;

/* Drops the owner's locks on the operation's file, and finishes the operation with `error`. */
void locks_close_owner(struct fs_op *op, uint64_t owner, int error);
/* Drops those that belong to the open file itself: flock's, and open-file-description locks. */
void locks_close_file(struct open_file *open);
