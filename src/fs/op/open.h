#pragma once

#include "fs/operation.h"

unsigned open_rights(int flags);
/* Finishes the operation by giving its open file to the kernel; with `dir`, as created there. */
void open_reply(struct fs_op *op, struct node *dir, int flags);
/* After the cache times have changed. */
void opens_watch_anew(struct fs *fs);
/* Releases those that the kernel never will. */
void opens_release_all(struct fs *fs);
