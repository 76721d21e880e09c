/* In a build without GnuTLS. The options are refused before anything gets here. */
#include "config.h"

#include "rpc/tls/tls.h"

#if !HAVE_GNUTLS

struct tls_config *tls_config_create(const struct tls_options *options, struct error *error)
{
    (void)options;
    error_set(error, "this build has no TLS");
    return NULL;
}

void tls_config_free(struct tls_config *config)
{
    (void)config;
}

struct byte_stream *tls_stream_create(const struct tls_config *config, int fd,
                                      struct tls_probe probe)
{
    (void)config;
    (void)fd;
    (void)probe;
    return NULL;
}

#endif
