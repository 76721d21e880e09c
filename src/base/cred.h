/* Who a call is made for. */
#pragma once

#include <string.h>

#include "base/util.h"

enum { CRED_MAX_GROUPS = 16 }; /* All that AUTH_SYS has room for. */

enum { NOBODY = 65534 }; /* The user, and the group. */

struct cred {
    uint32_t uid;
    uint32_t gid;
    uint32_t group_count;
    uint32_t groups[CRED_MAX_GROUPS];
};

static inline bool cred_equal(const struct cred *a, const struct cred *b)
{
    return a->uid == b->uid && a->gid == b->gid && a->group_count == b->group_count &&
           memcmp(a->groups, b->groups, a->group_count * sizeof a->groups[0]) == 0;
}
