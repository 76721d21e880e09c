#include "rpc/tls/trust.h"

#include <arpa/inet.h>
#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/status.h"

#define PURPOSE_RPC_SERVER "1.3.6.1.5.5.7.3.34" /* RFC 9289's id-kp-rpcTLSServer. */

/* The library has one error for every file that it cannot read. */
static bool is_readable(const char *option, const char *path, struct error *error)
{
    return access(path, R_OK) == 0 ||
           error_set(error, "cannot read %s=%s for TLS: %s", option, path, strerror(errno));
}

static bool load_authorities(struct tls_config *config, const char *path, struct error *error)
{
    if (!path)
        return gnutls_certificate_set_x509_system_trust(config->credentials) > 0 ||
               error_set(error, "the system's store has no certificate to trust for TLS: install "
                                "ca-certificates, or give tls_ca=FILE");
    if (!is_readable("tls_ca", path, error))
        return false;
    int count =
        gnutls_certificate_set_x509_trust_file(config->credentials, path, GNUTLS_X509_FMT_PEM);
    return count > 0 || error_set(error, "tls_ca=%s holds no certificate in PEM format", path);
}

static bool load_own(struct tls_config *config, const struct tls_options *options,
                     struct error *error)
{
    if (!options->certificate)
        return true;
    if (!is_readable("tls_cert", options->certificate, error) ||
        !is_readable("tls_key", options->key, error))
        return false;
    int status = gnutls_certificate_set_x509_key_file(config->credentials, options->certificate,
                                                      options->key, GNUTLS_X509_FMT_PEM);
    return status >= 0 ||
           error_set(error,
                     "tls_cert=%s and tls_key=%s are not a certificate and its key, in PEM "
                     "format without a password: %s",
                     options->certificate, options->key, gnutls_strerror(status));
}

/* RFC 9289 demands TLS 1.3, and forbids wildcards. Proxies may have only 1.2, and use them. */
static bool set_rules(struct tls_config *config, struct error *error)
{
    const char *versions =
        config->probes ? "-VERS-ALL:+VERS-TLS1.3" : "-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";
    int status = gnutls_certificate_allocate_credentials(&config->credentials);
    if (status >= 0)
        status = gnutls_priority_init2(&config->priorities, versions, NULL,
                                       GNUTLS_PRIORITY_INIT_DEF_APPEND);
    if (status < 0)
        return error_set(error, "cannot set up TLS: %s", gnutls_strerror(status));
    if (config->probes)
        gnutls_certificate_set_verify_flags(config->credentials,
                                            GNUTLS_VERIFY_DO_NOT_ALLOW_WILDCARDS);
    return true;
}

struct tls_config *tls_config_create(const struct tls_options *options, struct error *error)
{
    struct tls_config *config = malloc(sizeof *config);
    if (!config) {
        error_set(error, "out of memory");
        return NULL;
    }
    *config = (struct tls_config){.probes = options->probes, .name = options->name};
    if (set_rules(config, error) && load_authorities(config, options->ca, error) &&
        load_own(config, options, error))
        return config;
    tls_config_free(config);
    return NULL;
}

void tls_config_free(struct tls_config *config)
{
    if (!config)
        return;
    if (config->priorities)
        gnutls_priority_deinit(config->priorities);
    if (config->credentials)
        gnutls_certificate_free_credentials(config->credentials);
    free(config);
}

static bool is_address(const char *name)
{
    return strchr(name, ':') || inet_pton(AF_INET, name, &(struct in_addr){0}) == 1;
}

bool tls_config_apply(const struct tls_config *config, gnutls_session_t session)
{
    /* Servers do not select it, so their silence on it is accepted. */
    static const gnutls_datum_t protocol = {(unsigned char *)"sunrpc", sizeof "sunrpc" - 1};
    if (config->probes && gnutls_alpn_set_protocols(session, &protocol, 1, 0) < 0)
        return false;
    /* It only helps the server to choose a certificate, so a name that it cannot take is no harm.
     */
    if (!is_address(config->name))
        gnutls_server_name_set(session, GNUTLS_NAME_DNS, config->name, strlen(config->name));
    return gnutls_priority_set(session, config->priorities) >= 0 &&
           gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, config->credentials) >= 0;
}

static unsigned flaws_for(const struct tls_config *config, gnutls_session_t session,
                          const char *purpose)
{
    gnutls_typed_vdata_st demands[] = {
        {GNUTLS_DT_DNS_HOSTNAME, (unsigned char *)config->name, 0},
        {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)purpose, 0},
    };
    unsigned flaws;
    int status = gnutls_certificate_verify_peers(session, demands, ARRAY_LENGTH(demands), &flaws);
    return status < 0 ? GNUTLS_CERT_INVALID : flaws;
}

int tls_config_judge_peer(const struct tls_config *config, gnutls_session_t session)
{
    unsigned flaws = flaws_for(config, session, GNUTLS_KP_TLS_WWW_SERVER);
    if (flaws & GNUTLS_CERT_PURPOSE_MISMATCH)
        flaws = flaws_for(config, session, PURPOSE_RPC_SERVER);
    if (!flaws)
        return 0;
    if (flaws & GNUTLS_CERT_SIGNER_NOT_FOUND)
        return RPC_CERTIFICATE_UNKNOWN;
    if (flaws & (GNUTLS_CERT_EXPIRED | GNUTLS_CERT_NOT_ACTIVATED))
        return RPC_CERTIFICATE_EXPIRED;
    return flaws & GNUTLS_CERT_UNEXPECTED_OWNER ? RPC_CERTIFICATE_MISNAMED : RPC_CERTIFICATE_UNFIT;
}
