/* In a build without GSS-API. The options are refused before anything gets here. */
#include "config.h"

#include <stdlib.h>

#include "rpc/gss/gss.h"

#if !HAVE_GSSAPI

struct rpc_auth *rpc_gss_create(const struct rpc_host *host, const struct gss_options *options)
{
    (void)host;
    (void)options;
    return NULL;
}

void rpc_gss_destroy(struct rpc_auth *auth)
{
    (void)auth;
}

struct gss_failure rpc_gss_failure(const struct rpc_auth *auth)
{
    (void)auth;
    return (struct gss_failure){.cause = {"this build has no Kerberos"}};
}

void rpc_gss_helper_main(void)
{
    exit(EXIT_FAILURE);
}

#endif
