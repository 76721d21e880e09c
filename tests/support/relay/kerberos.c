/* Reads RPCSEC_GSS with the server's keytab, so that the log still has what a call was for. */
#include "config.h"

#include "relay.h"

#if HAVE_GSSAPI

#include <err.h>
#include <krb5.h>

enum { FLAVOR_GSS = 6, INIT = 1, INTEGRITY = 2, PRIVACY = 3 };
enum { WRAP_HEADER = 16, REPLY_SEAL = 22, CALL_SEAL = 24 }; /* From RFC 4121. */

struct context {
    UT_hash_handle hh;
    uint32_t xid;               /* Of the call that makes it. */
    krb5_auth_context exchange; /* Until the reply to that. */
    krb5_keyblock *key;
    size_t handle_length;
    uint8_t handle[400];
};

static krb5_context library;
static krb5_keytab keytab;
static struct context *begun;       /* By XID. */
static struct context *established; /* By handle. */

bool kerberos_use_keytab(const char *path)
{
    return !krb5_init_context(&library) && !krb5_kt_resolve(library, path, &keytab);
}

/* Empty if it runs over the end. */
static krb5_data next_opaque(struct cursor *cursor)
{
    size_t at = cursor->at + 4;
    unsigned length = next_word(&(struct cursor){cursor->record, cursor->at});
    skip_opaque(cursor);
    bool whole = cursor->at <= cursor->record->length;
    return (krb5_data){.length = whole ? length : 0,
                       .data = (char *)cursor->record->bytes + (whole ? at : 0)};
}

/* Past the tag and the length, the mechanism's OID, and the token's type. */
static krb5_data inside_token(krb5_data token)
{
    unsigned first = token.length > 1 ? (uint8_t)token.data[1] : 0;
    unsigned skip = min_u64(2 + (first & 0x80 ? first & 0x7f : 0) + 11 + 2, token.length);
    return (krb5_data){.length = token.length - skip, .data = token.data + skip};
}

static void begin(uint32_t xid, krb5_data token)
{
    struct context *context = checked(calloc(1, sizeof *context));
    krb5_data request = inside_token(token);
    context->xid = xid;
    /* No flags, so no replay cache: the server is about to see the same token. */
    if (krb5_auth_con_init(library, &context->exchange) ||
        krb5_auth_con_setflags(library, context->exchange, 0))
        errx(EXIT_FAILURE, "out of memory");
    if (krb5_rd_req(library, &context->exchange, &request, NULL, keytab, NULL, NULL)) {
        krb5_auth_con_free(library, context->exchange);
        free(context);
        return;
    }
    HASH_ADD(hh, begun, xid, sizeof xid, context);
}

static void establish(struct context *context, const struct record *reply)
{
    struct cursor cursor = reply_results(reply);
    krb5_data handle = next_opaque(&cursor);
    cursor.at += 12;
    krb5_data answer = inside_token(next_opaque(&cursor));
    krb5_ap_rep_enc_part *part = NULL;
    HASH_DEL(begun, context);
    if (handle.length <= sizeof context->handle &&
        !krb5_rd_rep(library, context->exchange, &answer, &part) && part->subkey)
        krb5_copy_keyblock(library, part->subkey, &context->key);
    krb5_free_ap_rep_enc_part(library, part);
    krb5_auth_con_free(library, context->exchange);
    if (!context->key) {
        free(context);
        return;
    }
    /* A server that has restarted may give out a handle again. The newer entry is found first. */
    memcpy(context->handle, handle.data, context->handle_length = handle.length);
    HASH_ADD(hh, established, handle, context->handle_length, context);
}

/* The record up to the cursor, and then its body without the protection. Null if unreadable. */
static struct record *unprotect(struct cursor cursor, const struct call *call, krb5_keyusage usage)
{
    const struct record *record = cursor.record;
    size_t head = cursor.at;
    krb5_data body = next_opaque(&cursor);
    if (body.length < (call->service == PRIVACY ? WRAP_HEADER : 4))
        return NULL;
    struct record *plain = record_reserve(NULL, record->length);
    krb5_data text = {.length = body.length, .data = (char *)plain->bytes + head - 4};
    if (call->service == INTEGRITY) {
        memcpy(text.data, body.data, body.length);
    } else {
        krb5_enc_data sealed = {
            .enctype = ENCTYPE_UNKNOWN,
            .ciphertext = {.length = body.length - WRAP_HEADER, .data = body.data + WRAP_HEADER}};
        if (!call->context ||
            krb5_c_decrypt(library, call->context->key, usage, NULL, &sealed, &text)) {
            free(plain);
            return NULL;
        }
    }
    memcpy(plain->bytes, record->bytes, head); /* Over the body's sequence number. */
    plain->length = head - 4 + text.length;
    return plain;
}

struct record *kerberos_open_call(const struct record *record, struct call *call)
{
    struct cursor cursor = {record, MARK + 24};
    if (next_word(&cursor) != FLAVOR_GSS)
        return NULL;
    struct cursor credential = {record, cursor.at + 8};
    skip_opaque(&cursor);
    cursor.at += 4;
    skip_opaque(&cursor);
    uint32_t procedure = next_word(&credential);
    call->sequence = next_word(&credential);
    call->service = next_word(&credential);
    krb5_data handle = next_opaque(&credential);
    HASH_VALUE(handle.data, handle.length, call->context_hash);
    HASH_FIND(hh, established, handle.data, handle.length, call->context);
    if (procedure == INIT && keytab)
        begin(call->xid, next_opaque(&cursor));
    if (procedure == INIT || call->service < INTEGRITY)
        return NULL;
    struct record *plain = unprotect(cursor, call, CALL_SEAL);
    return plain ? plain : record_reserve(NULL, 0); /* An empty one is logged as "other". */
}

struct record *kerberos_open_reply(const struct record *reply, const struct call *call)
{
    struct context *context;
    HASH_FIND(hh, begun, &call->xid, sizeof call->xid, context);
    if (context)
        establish(context, reply);
    bool protected = call->sequence && call->service >= INTEGRITY;
    return protected ? unprotect(reply_results(reply), call, REPLY_SEAL) : NULL;
}

#endif
