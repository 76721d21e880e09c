/* Making a session, and regaining what the server has forgotten or revoked. */
#pragma once

#include "nfs/v4/client.h"

/* The first session is a recovery too, which this begins. */
void recovery_init(struct client4 *client);
void recovery_close(struct client4 *client);
