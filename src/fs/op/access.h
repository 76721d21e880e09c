/* What the server has allowed each user. Nothing cached is handed out on any other grounds. */
#pragma once

#include "fs/operation.h"

/* Whether the server has lately granted all of `rights`. Refusals are never cached. */
bool access_granted(const struct node *node, const struct cred *cred, unsigned rights);
void access_note(struct node *node, const struct cred *cred, unsigned rights);
void access_forget(struct node *node);

/* Goes on with 0, EACCES or another error in the call. Asking the server revalidates the node. */
void access_check(struct request *request, struct node *node, unsigned rights,
                  enum access_source source, request_step *next);
