/* NFS forgets a file with its last name. So an open file keeps a hidden one until it is closed. */
#pragma once

#include "fs/operation.h"

/* A request of its own from the start, so that removing the name cannot fail for lack of memory. */
struct silly {
    struct request request; /* Its node is the directory, and its other the file. */
    char name[32];
};

/* Picks a name in `dir`. Null if memory ran out. */
struct silly *silly_prepare(struct node *dir, const struct cred *cred);
/* The name was never made, or is gone already. */
void silly_discard(struct silly *silly);
void silly_remove(struct silly *silly);
/* Goes on once the names of closed files are gone: the kernel reports a close after the fact. */
void silly_await_removals(struct request *request, request_step *next);
