/* RPC over TLS: as in RFC 9289, or from the first byte, as through stunnel. */
#pragma once

#include "base/error.h"
#include "rpc/byte_stream.h"

struct tls_options {
    bool probes;             /* RFC 9289. */
    const char *name;        /* That the server's certificate must bear. It outlives the config. */
    const char *ca;          /* Null for the system's store. */
    const char *certificate; /* Ours, or null. */
    const char *key;
};

/* What all connections to one server share. */
struct tls_config;

/* Reads the files. Null after an error. */
struct tls_config *tls_config_create(const struct tls_options *options, struct error *error);
/* Takes null too. */
void tls_config_free(struct tls_config *config);

/* The NULL call that asks for TLS. */
struct tls_probe {
    uint32_t xid;
    uint32_t program;
    uint32_t version;
};

/* Null if memory ran out. */
struct byte_stream *tls_stream_create(const struct tls_config *config, int fd,
                                      struct tls_probe probe);
