/* The calls that need no state of their own, each as a COMPOUND. */
#pragma once

#include "nfs/v4/request.h"

/* Fails with EOPNOTSUPP unless the operation has a row in calls.c. */
void calls_submit(struct client4 *client, struct call *call);
