/* Certificates, versions and names: what a session offers, and whom it accepts. */
#pragma once

#include <gnutls/gnutls.h>

#include "rpc/tls/tls.h"

struct tls_config {
    bool probes;
    const char *name;
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priorities;
};

/* False if memory ran out. */
bool tls_config_apply(const struct tls_config *config, gnutls_session_t session);
/* During the handshake: 0, or what is wrong with the server's certificate. */
int tls_config_judge_peer(const struct tls_config *config, gnutls_session_t session);
