/* Trying one security flavour after another, and none that was not asked for. */
#pragma once

#include "nfs/server.h"

struct flavor_search {
    const struct nfs_flavors *wanted;
    unsigned offered; /* A bit for each that the server has not ruled out. */
    size_t next;
    enum nfs_flavor flavor;
    int outcome; /* Of the attempt with `flavor`, for the caller to set. */
};

/* Whether there is to be an attempt, or another one, with `flavor`. */
bool flavor_search_next(struct flavor_search *search);

/* Gives an endpoint of NFS the server's TLS, and that flavour. 0 or ENOMEM. rpc_gss_destroy frees
 * the dialer's `auth`. */
int nfs_protect(struct rpc_endpoint *endpoint, enum nfs_flavor flavor);
