#include "nfs/mount_flavors.h"

#include "rpc/gss/gss.h"

bool flavor_search_next(struct flavor_search *search)
{
    if (search->next && search->outcome != RPC_DENIED && search->outcome != RPC_NO_TICKET)
        return false;
    if (search->outcome == RPC_NO_TICKET)
        search->offered &= 1U << NFS_SEC_SYS;
    while (search->next < search->wanted->count) {
        search->flavor = search->wanted->list[search->next++];
        if (search->offered & 1U << search->flavor)
            return true;
    }
    return false;
}

int nfs_protect(struct rpc_endpoint *endpoint, enum nfs_flavor flavor)
{
    static const enum gss_service services[NFS_FLAVORS] = {
        [NFS_SEC_KRB5] = GSS_AUTHENTICATION,
        [NFS_SEC_KRB5I] = GSS_INTEGRITY,
        [NFS_SEC_KRB5P] = GSS_PRIVACY,
    };
    const struct nfs_server *server = nfs_server_of(endpoint);
    endpoint->tls = server->tls;
    if (flavor == NFS_SEC_SYS)
        return 0;
    struct gss_options options = {services[flavor], server->options.host,
                                  server->options.many_users};
    endpoint->dialer.auth = rpc_gss_create(&server->host, &options);
    return endpoint->dialer.auth ? 0 : ENOMEM;
}
