/*
 * How fast one core protects data in memory, with the libraries that the daemon uses. Prints bytes
 * a second.
 *
 *     cipher tls seal|open               AES-256-GCM, which GnuTLS prefers, in records of 16k
 *     cipher krb5p seal|open KEYTAB      1M at a time, with the type of the keytab's first key
 */
#include "config.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/timer.h"

#define DURATION (SECOND / 2)

#if HAVE_GNUTLS && HAVE_GSSAPI

#include <gnutls/crypto.h>
#include <krb5.h>

enum { TLS_RECORD = 16384, TAG = 16, KERBEROS_ROOM = 128, KEY_USAGE = 24 };

static char plain[MIB];
static char sealed[MIB + KERBEROS_ROOM];

/* Opening needs sealed bytes, so each turn does both, and times one. */
static double tls_rate(bool opening)
{
    static unsigned char key[32];
    static const char nonce[12];
    gnutls_aead_cipher_hd_t cipher;
    if (gnutls_aead_cipher_init(&cipher, GNUTLS_CIPHER_AES_256_GCM,
                                &(gnutls_datum_t){key, sizeof key}))
        errx(EXIT_FAILURE, "GnuTLS lacks AES-256-GCM");
    nanos spent = 0;
    uint64_t bytes = 0;
    for (; spent < DURATION; bytes += TLS_RECORD) {
        nanos began = monotonic_now();
        int failed = gnutls_aead_cipher_encrypt(cipher, nonce, sizeof nonce, NULL, 0, TAG, plain,
                                                TLS_RECORD, sealed, &(size_t){sizeof sealed});
        nanos between = monotonic_now();
        if (failed || gnutls_aead_cipher_decrypt(cipher, nonce, sizeof nonce, NULL, 0, TAG, sealed,
                                                 TLS_RECORD + TAG, plain, &(size_t){sizeof plain}))
            errx(EXIT_FAILURE, "GnuTLS failed");
        spent += opening ? monotonic_now() - between : between - began;
    }
    gnutls_aead_cipher_deinit(cipher);
    return (double)bytes * SECOND / (double)spent;
}

static krb5_keyblock *first_key(krb5_context library, char *keytab)
{
    krb5_keytab table;
    krb5_kt_cursor cursor;
    static krb5_keytab_entry entry;
    if (krb5_kt_resolve(library, keytab, &table) ||
        krb5_kt_start_seq_get(library, table, &cursor) ||
        krb5_kt_next_entry(library, table, &entry, &cursor))
        errx(EXIT_FAILURE, "%s holds no key", keytab);
    krb5_kt_end_seq_get(library, table, &cursor);
    krb5_kt_close(library, table);
    return &entry.key;
}

static double kerberos_rate(bool opening, char *keytab)
{
    static krb5_context library;
    if (krb5_init_context(&library))
        errx(EXIT_FAILURE, "Kerberos failed");
    const krb5_keyblock *key = first_key(library, keytab);
    krb5_crypto_iov parts[] = {
        {KRB5_CRYPTO_TYPE_HEADER, {.length = KERBEROS_ROOM / 2, .data = sealed}},
        {KRB5_CRYPTO_TYPE_DATA, {.length = sizeof plain, .data = plain}},
        {KRB5_CRYPTO_TYPE_TRAILER, {.length = KERBEROS_ROOM / 2, .data = sealed + KERBEROS_ROOM}},
    };
    nanos spent = 0;
    uint64_t bytes = 0;
    for (; spent < DURATION; bytes += sizeof plain) {
        nanos began = monotonic_now();
        int failed = krb5_c_encrypt_iov(library, key, KEY_USAGE, NULL, parts, ARRAY_LENGTH(parts));
        nanos between = monotonic_now();
        if (failed || krb5_c_decrypt_iov(library, key, KEY_USAGE, NULL, parts, ARRAY_LENGTH(parts)))
            errx(EXIT_FAILURE, "Kerberos failed");
        spent += opening ? monotonic_now() - between : between - began;
    }
    return (double)bytes * SECOND / (double)spent;
}

int main(int argc, char **argv)
{
    bool is_tls = argc == 3 && strcmp(argv[1], "tls") == 0;
    if (!is_tls && (argc != 4 || strcmp(argv[1], "krb5p") != 0))
        errx(2, "usage: cipher tls seal|open, or cipher krb5p seal|open KEYTAB");
    bool opening = strcmp(argv[2], "open") == 0;
    printf("%.0f\n", is_tls ? tls_rate(opening) : kerberos_rate(opening, argv[3]));
    return 0;
}

#else

int main(void)
{
    errx(EXIT_FAILURE, "this build lacks GnuTLS or GSS-API");
}

#endif
