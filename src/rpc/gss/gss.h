/* RPCSEC_GSS (RFC 2203) with Kerberos, each user under a ticket of their own. */
#pragma once

#include "base/error.h"
#include "rpc/auth.h"
#include "rpc/endpoint.h"

/* The program is started again under this name, to run rpc_gss_helper_main. */
#define GSS_HELPER_NAME "nfschunk-gss"

enum gss_service { GSS_AUTHENTICATION = 1, GSS_INTEGRITY, GSS_PRIVACY }; /* As on the wire. */

struct gss_options {
    enum gss_service service;
    const char *server; /* Its name or address, which must outlive the result. */
    bool many_users;    /* Otherwise every call is the daemon's own user's, whatever its ids. */
};

enum gss_culprit { GSS_TICKET, GSS_KDC, GSS_SERVER, GSS_DAEMON };

/* Why a context could not be made. */
struct gss_failure {
    struct error cause;
    enum gss_culprit culprit;
};

/* To follow the cause. */
static inline const char *gss_remedy(const struct gss_failure *failure)
{
    static const char *const remedies[] = {
        [GSS_TICKET] = "; that user needs to run kinit",
        [GSS_KDC] = "; check that the KDC can be reached",
        [GSS_SERVER] = "; check the server's name and keytab, and both clocks",
        [GSS_DAEMON] = "",
    };
    return remedies[failure->culprit];
}

/* For the endpoint's dialer. Null if memory or descriptors ran out. */
struct rpc_auth *rpc_gss_create(const struct rpc_host *host, const struct gss_options *options);
/* Once its client is closed. Takes null too. */
void rpc_gss_destroy(struct rpc_auth *auth);
/* What lies behind the latest RPC_NO_TICKET. */
struct gss_failure rpc_gss_failure(const struct rpc_auth *auth);

_Noreturn void rpc_gss_helper_main(void);
