/* What tells one open state from another. */
#pragma once

#include "backend/handle.h"
#include "base/cred.h"
#include "base/hash.h"

struct open_key {
    struct cred cred;
    struct handle handle;
};

/* Returns how many of its bytes to hash. */
static inline unsigned open_key_make(struct open_key *key, const struct cred *cred,
                                     const struct handle *handle)
{
    memset(key, 0, sizeof *key);
    memcpy(&key->cred, cred,
           offsetof(struct cred, groups) + cred->group_count * sizeof cred->groups[0]);
    handle_copy(&key->handle, handle);
    return (unsigned)(offsetof(struct open_key, handle) + handle_size(handle));
}
