/*
 * A bar stands for a lookup that the server refused: see fs/op/lookup.c. A user whose working
 * directory is barred looks nothing up that would lift it, so each use of it repeats that lookup.
 */
#pragma once

#include "fs/operation.h"

/* Lifts the user's bars on the operation's node, and above it, that the server no longer bears out.
 */
void op_review_bars(struct fs_op *op, op_step *next);
/* Start an operation with the caller's credentials. A barred caller is answered instead: EACCES, or
 * ESTALE if the bar has gone, on which the kernel repeats the system call. */
void *op_start(const struct fs_caller *caller, struct node *node, size_t size);
void *op_start_named(const struct fs_caller *caller, struct node *dir, const char *name,
                     size_t size);
