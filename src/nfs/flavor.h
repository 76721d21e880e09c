/* The security flavours of nfs(5)'s sec=. */
#pragma once

#include "base/util.h"

enum nfs_flavor { NFS_SEC_SYS, NFS_SEC_KRB5, NFS_SEC_KRB5I, NFS_SEC_KRB5P };
enum { NFS_FLAVORS = NFS_SEC_KRB5P + 1, NFS_ANY_FLAVOR = (1 << NFS_FLAVORS) - 1 };

/* Those to try, in this order. */
struct nfs_flavors {
    enum nfs_flavor list[NFS_FLAVORS];
    size_t count;
    bool are_default;
};

static inline const char *nfs_flavor_name(enum nfs_flavor flavor)
{
    static const char *const names[NFS_FLAVORS] = {"sys", "krb5", "krb5i", "krb5p"};
    return names[flavor];
}
