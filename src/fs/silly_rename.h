/* NFS forgets a file with its last name. So an open file keeps a hidden one until it is closed. */
#pragma once

#include "fs/operation.h"

/* An operation of its own from the start, so that removing the name cannot fail for lack of
 * memory. Its node is the directory, and its other the file once that has the name. */
struct silly_name {
    struct fs_op op;
    char name[32];
    LIST_ENTRY(silly_name) link;
    bool removing;
    struct waiter_queue awaiting_removal;
};

/* Picks a name in `dir`. Null if memory ran out. */
struct silly_name *silly_prepare(struct node *dir, const struct cred *cred);
/* The name was never made, or is gone already. */
void silly_discard(struct silly_name *silly);
/* The name exists. If `needed`, it is the file's until the last close, which may have come. */
void silly_hand_over(struct silly_name *silly, struct node *file, bool needed);
/* Goes on once the files in `dir` that were closed before the operation began have lost their
 * names: the kernel reports a close after the fact. */
void silly_await_removals(struct fs_op *op, struct node *dir, op_step *next);

/* These bracket the removal of a name that leaves the file none. An open waits in between. */
void removal_begin(struct node *file);
void removal_end(struct node *file);
/* True if `again` will be called once such removals are over. The file must count as open. */
bool removal_postpones(struct fs_op *op, struct node *file, op_step *again);
