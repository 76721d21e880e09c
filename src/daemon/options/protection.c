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

static void add_flavor(struct nfs_flavors *flavors, enum nfs_flavor flavor)
{
    for (size_t i = 0; i < flavors->count; i++)
        if (flavors->list[i] == flavor)
            return;
    flavors->list[flavors->count++] = flavor;
}

/* Returns whether all the names in `list` are known. */
static bool add_flavors(struct nfs_flavors *flavors, const char *list, bool with_kerberos)
{
    bool all_known = true;
    do {
        size_t length = strcspn(list, ":");
        bool known = false;
        for (enum nfs_flavor flavor = NFS_SEC_SYS; flavor <= NFS_SEC_KRB5P; flavor++) {
            const char *name = nfs_flavor_name(flavor);
            bool named = strlen(name) == length && strncmp(list, name, length) == 0;
            if (named && (with_kerberos || flavor == NFS_SEC_SYS))
                add_flavor(flavors, flavor);
            known |= named;
        }
        all_known &= known;
        list += length;
    } while (*list++);
    return all_known;
}

/*
 * A list with sys may name anything beside it. By default sec=sys comes first: a
 * keytab on this machine does not say that its users have tickets.
 */
static bool configure_flavors(const struct option_values *values, struct nfs_options *nfs,
                              struct error *error)
{
    const char *list = values->sec ? option_text(values, values->sec) : "sys:krb5p:krb5i:krb5";
    const char *reason =
        HAVE_GSSAPI ? obstacle(nfs) : "is not in this build, which was configured without GSS-API";
    nfs->flavors = (struct nfs_flavors){.are_default = !values->sec};
    bool all_known = add_flavors(&nfs->flavors, list, !reason);
    struct nfs_flavors plain = {.count = 0};
    add_flavors(&plain, list, false);
    if (plain.count || (all_known && nfs->flavors.count))
        return true;
    if (all_known)
        return error_set(error, "cannot honour 'sec=%.64s': Kerberos %s", list, reason);
    return error_set(error, "cannot honour 'sec=%.64s': use sec=sys, krb5, krb5i or krb5p", list);
}

bool protection_configure(const struct option_values *values, struct nfs_options *nfs,
                          struct error *error)
{
    return configure_flavors(values, nfs, error) && configure_tls(values, nfs, error);
}
