/* What the server has allowed each user. Nothing cached is handed out on any other grounds. */
#pragma once

#include "meta/node.h"

/* Whether the server has lately granted all of `rights`. Refusals are never cached. */
bool access_granted(const struct node *node, const struct cred *cred, unsigned rights);
void access_set(struct node *node, const struct cred *cred, unsigned rights);
void access_add(struct node *node, const struct cred *cred, unsigned rights);
void access_forget(struct node *node);

/* A barred user has been let through to the node without the right to. False if memory ran out. */
bool access_bar(struct node *node, uint32_t uid, pid_t thread);
void access_unbar(struct node *node, uint32_t uid);
bool access_barred(struct node *node, uint32_t uid);
/* Whether that user is barred, and was last let through in that thread. */
bool access_barred_last(struct node *node, uint32_t uid, pid_t thread);

/* Frees all that is kept for the node. */
void access_clear(struct node *node);
