/* Opening, creating and closing files. */
#pragma once

#include "nfs/v4/request.h"

/* For OP_OPEN. */
void open4_submit(struct client4 *client, struct call *call);
/* For OP_CREATE, and OP_MKNOD of a regular file. */
void create4_submit(struct client4 *client, struct call *call);

/* Asks for `access` to `request->open`, in `extra`. `then` must call open4_granted. */
void open4_send(struct request4 *request, unsigned access, enum open_how how, request_step *then);
/* Takes in what the request's latest OPEN got, if anything. */
void open4_granted(struct request4 *request);
/* Tries in the background to regain its `lost_access`. */
void open4_reopen(struct open4 *open);
