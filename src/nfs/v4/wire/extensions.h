/* The operations of NFSv4.2 (RFC 7862) and its extended attributes (RFC 8276), as in operations.h.
 */
#pragma once

#include "nfs/v4/wire/operations.h"

extern const struct operation4 op4_allocate;   /* struct stateid */
extern const struct operation4 op4_deallocate; /* struct stateid */

struct seek4 {
    struct stateid stateid;
    bool found;
};
extern const struct operation4 op4_seek;

struct copy4 {
    struct stateid source;
    struct stateid destination;
    uint64_t length;

    bool stable;
    uint64_t verifier;
};
extern const struct operation4 op4_copy;
/* A COMMIT that leaves its verifier in its data, a uint64_t, and not in the call. */
extern const struct operation4 op4_commit_aside;

struct xattr_results {
    uint64_t cookie;     /* Where a listing goes on. */
    uint32_t page_bytes; /* The most to ask for. */
    bool eof;
    bool overflow; /* The call has too little room. */
};
extern const struct operation4 op4_getxattr;    /* struct xattr_results */
extern const struct operation4 op4_listxattrs;  /* The same. It adds to the names in the call. */
extern const struct operation4 op4_setxattr;    /* struct directory_change, here of the object. */
extern const struct operation4 op4_removexattr; /* The same. */
