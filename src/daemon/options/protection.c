#include "daemon/options/protection.h"

#include <config.h> /* The build's, not this folder's. */

static const char *first_tls_option(const struct option_values *values)
{
    return values->tls_ca                         ? "tls_ca"
           : values->tls_cert                     ? "tls_cert"
           : values->tls_key                      ? "tls_key"
           : values->tls_name                     ? "tls_name"
           : values->tls_start != TLS_START_PROBE ? "tls_start"
                                                  : NULL;
}

/* Null if the version and the transport can be protected. */
static const char *obstacle(const struct nfs_options *nfs)
{
    return nfs->transport == NFS_UDP ? "needs proto=tcp"
           : nfs->version == 2       ? "needs vers=3 or vers=4"
                                     : NULL;
}

static bool configure_tls(const struct option_values *values, struct nfs_options *nfs,
                          struct error *error)
{
    if (values->xprtsec == XPRTSEC_NONE)
        return !first_tls_option(values) ||
               error_set(error, "%s alone does not turn TLS on: add xprtsec=tls or xprtsec=mtls",
                         first_tls_option(values));
    bool mutual = values->xprtsec == XPRTSEC_MTLS;
    const char *reason =
        HAVE_GNUTLS ? obstacle(nfs) : "is not in this build, which was configured without GnuTLS";
    if (reason)
        return error_set(error, "cannot honour 'xprtsec=%s': TLS %s", mutual ? "mtls" : "tls",
                         reason);
    if (mutual && (!values->tls_cert || !values->tls_key))
        return error_set(error, "xprtsec=mtls needs a certificate: give tls_cert and tls_key");
    if (!mutual && (values->tls_cert || values->tls_key))
        return error_set(error, "xprtsec=tls shows the server no certificate: use xprtsec=mtls, or "
                                "leave out tls_cert and tls_key");
    nfs->uses_tls = true;
    nfs->tls = (struct tls_options){
        .probes = values->tls_start == TLS_START_PROBE,
        .name = values->tls_name ? option_text(values, values->tls_name) : nfs->host,
        .ca = option_text(values, values->tls_ca),
        .certificate = option_text(values, values->tls_cert),
        .key = option_text(values, values->tls_key),
    };
    return true;
}

bool protection_configure(struct option_values *values, struct nfs_options *nfs,
                          struct error *error)
{
    return configure_tls(values, nfs, error);
}
