/* Byte-range locks. */
#pragma once

#include "nfs/v4/request.h"

/* For OP_LOCK, OP_UNLOCK and OP_TESTLOCK. */
void lock4_submit(struct client4 *client, struct call *call);

/* Adds a LOCK for what the request's subject names. */
void locker_add_lock(struct request4 *request, const struct locker4 *locker, bool reclaim);
/* Forgets the lock, tells its holder, and fails the I/O that has been waiting under it. */
void locker_lose(struct locker4 *locker, struct lock *lock);
/* Frees it if it has no lock and no work left. */
void locker_tidy(struct locker4 *locker);
