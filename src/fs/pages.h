/* Keeps the kernel's page cache and attributes from outliving what they are copies of. */
#pragma once

#include "fs/operation.h"

/* Whether the kernel may serve the node's pages without an open coming first. */
bool pages_in_use(const struct node *node);

void pages_expire_attrs(const struct node *node);
/* The attributes expire now; the pages go soon if they are in use, else at the next open. */
void pages_outdate(struct node *node);
/* Goes on once no pages_outdate of the request's node is under way. */
void pages_await_outdating(struct request *request, request_step *next);
/* Goes on once the kernel has written back and dropped that range of the request's node. */
void pages_drop(struct request *request, struct range range, request_step *next);

/* Reads from the page cache never reach us, so a timer revalidates a file while they are in use. */
void pages_watch(struct node *node);
