/* The calls that only NFSv4.2 has. */
#pragma once

#include "nfs/v4/request.h"

void extension_submit(struct client4 *client, struct call *call);
