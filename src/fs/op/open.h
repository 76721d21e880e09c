#pragma once

#include "fs/operation.h"

unsigned open_rights(int flags);
/* Finishes the operation by giving its open file to the kernel; with `dir`, as created there. */
void open_reply(struct fs_op *op, struct node *dir, int flags);
/* Releases those that the kernel never will. */
void opens_release_all(struct fs *fs);
