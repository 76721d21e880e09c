#include "rpc/gss/wire.h"

#include <gssapi/gssapi_ext.h>

enum { FLAVOR_GSS = 6, GSS_VERSION = 1, GSS_PROC_DATA = 0, GSS_PROC_INIT = 1 };
enum { WORD = 4, CALL_HEADER_BYTES = 6 * WORD /* From the XID to the procedure. */ };
enum { FAILURE_DETAIL_BYTES = 2 * WORD /* The range of versions, after a mismatch. */ };
/* For a checksum, or for either end of a wrapped body. Kerberos needs at most 64. */
enum { TOKEN_PART_MAX = 128 };

_Static_assert(GSS_HANDLE_MAX + 3 * TOKEN_PART_MAX + 16 * WORD <= AUTH_OVERHEAD_MAX,
               "too little room for sealing");

static char *put_word(char *at, uint32_t word)
{
    return mempcpy(at, &(uint32_t){htonl(word)}, WORD);
}

/* Gives the bytes that follow the word at `at` their length and padding, and returns their end. */
static char *close_opaque(char *at, size_t length)
{
    char *end = put_word(at, (uint32_t)length) + length;
    return mempcpy(end, "\0\0\0", message_padding((uint32_t)length));
}

static char *put_bytes(char *at, const void *bytes, size_t length)
{
    memcpy(at + WORD, bytes, length);
    return close_opaque(at, length);
}

static char *put_credential(char *at, const struct gss_association *association, uint32_t procedure,
                            uint32_t sequence)
{
    char *body = put_word(at, FLAVOR_GSS);
    at = put_word(put_word(put_word(body + WORD, GSS_VERSION), procedure), sequence);
    at = put_word(at, association->service);
    at = put_bytes(at, association->handle, association->handle_length);
    return close_opaque(body, (size_t)(at - body - WORD));
}

size_t gss_put_init(enum gss_service service, const struct message_head *head, struct iovec token,
                    char *message)
{
    char *at = mempcpy(message, head->words, CALL_HEADER_BYTES);
    at = put_credential(at, &(struct gss_association){.service = service}, GSS_PROC_INIT, 0);
    at = put_word(put_word(at, AUTH_NONE), 0);
    return (size_t)(put_bytes(at, token.iov_base, token.iov_len) - message);
}

/* The functions on lists spare the library a copy of the data. Null if it fails. */
static char *put_checksum(char *at, gss_ctx_id_t id, char *start, const char *end)
{
    OM_uint32 minor;
    gss_iov_buffer_desc parts[] = {
        {GSS_IOV_BUFFER_TYPE_DATA, {(size_t)(end - start), start}},
        {GSS_IOV_BUFFER_TYPE_MIC_TOKEN, {TOKEN_PART_MAX, at + WORD}},
    };
    if (gss_get_mic_iov(&minor, id, GSS_C_QOP_DEFAULT, parts, ARRAY_LENGTH(parts)))
        return NULL;
    return close_opaque(at, parts[1].buffer.length);
}

static char *put_signed(char *at, gss_ctx_id_t id, uint32_t sequence, const struct rpc_call *call,
                        const struct message_head *head)
{
    char *body = at + WORD;
    char *end = message_copy_arguments(call, head, put_word(body, sequence));
    put_word(at, (uint32_t)(end - body));
    return put_checksum(end, id, body, end);
}

static char *put_wrapped(char *at, gss_ctx_id_t id, uint32_t sequence, const struct rpc_call *call,
                         const struct message_head *head)
{
    enum { HEADER, DATA, PADDING, TRAILER, PARTS };
    OM_uint32 minor;
    gss_iov_buffer_desc parts[PARTS] = {
        [HEADER] = {.type = GSS_IOV_BUFFER_TYPE_HEADER},
        [DATA] = {GSS_IOV_BUFFER_TYPE_DATA, {WORD + message_arguments_length(call, head), NULL}},
        [PADDING] = {.type = GSS_IOV_BUFFER_TYPE_PADDING},
        [TRAILER] = {.type = GSS_IOV_BUFFER_TYPE_TRAILER},
    };
    if (gss_wrap_iov_length(&minor, id, true, GSS_C_QOP_DEFAULT, NULL, parts, PARTS))
        return NULL;
    size_t length = 0;
    for (size_t i = 0; i < PARTS; length += parts[i++].buffer.length)
        parts[i].buffer.value = at + WORD + length;
    if (length - parts[DATA].buffer.length > 2 * TOKEN_PART_MAX)
        return NULL;
    message_copy_arguments(call, head, put_word(parts[DATA].buffer.value, sequence));
    int encrypted = false;
    if (gss_wrap_iov(&minor, id, true, GSS_C_QOP_DEFAULT, &encrypted, parts, PARTS) || !encrypted)
        return NULL;
    return close_opaque(at, length);
}

bool gss_put_call(const struct gss_association *association, uint32_t sequence,
                  const struct rpc_call *call, const struct message_head *head, char *message,
                  size_t *length)
{
    char *at = mempcpy(message, head->words, CALL_HEADER_BYTES);
    at = put_credential(at, association, GSS_PROC_DATA, sequence);
    at = put_checksum(put_word(at, FLAVOR_GSS), association->id, message, at);
    if (at && association->service == GSS_PRIVACY)
        at = put_wrapped(at, association->id, sequence, call, head);
    else if (at && association->service == GSS_INTEGRITY)
        at = put_signed(at, association->id, sequence, call, head);
    else if (at)
        at = message_copy_arguments(call, head, at);
    *length = at ? (size_t)(at - message) : 0;
    return at != NULL;
}

static bool get_bytes(ZDR *zdr, struct iovec *bytes)
{
    char *start = NULL;
    uint32_t length = 0;
    bool found = zdr_bytes(zdr, &start, &length, UINT32_MAX);
    *bytes = (struct iovec){start, length};
    return found;
}

static bool is_checksum_of(gss_ctx_id_t id, struct iovec data, struct iovec checksum)
{
    OM_uint32 minor;
    gss_iov_buffer_desc parts[] = {
        {GSS_IOV_BUFFER_TYPE_DATA, {data.iov_len, data.iov_base}},
        {GSS_IOV_BUFFER_TYPE_MIC_TOKEN, {checksum.iov_len, checksum.iov_base}},
    };
    return !GSS_ERROR(gss_verify_mic_iov(&minor, id, NULL, parts, ARRAY_LENGTH(parts)));
}

static bool vouches_for(gss_ctx_id_t id, uint32_t number, struct iovec verifier)
{
    return is_checksum_of(id, (struct iovec){&(uint32_t){htonl(number)}, WORD}, verifier);
}

/* A denial bears no checksum. Servers differ in the word for a context that they do not know. */
static int judge_denial(const struct reply_head *head)
{
    return head->auth_error && head->auth_error != AUTH_TOOWEAK ? RPC_CONTEXT_REFUSED : RPC_DENIED;
}

int gss_get_init(struct iovec reply, struct gss_association *association,
                 struct gss_init_result *result)
{
    ZDR zdr;
    zdrmem_create(&zdr, reply.iov_base, (uint32_t)reply.iov_len, ZDR_DECODE);
    struct reply_head head;
    int outcome = message_read_reply_head(&zdr, &head);
    if (outcome)
        return outcome == RPC_DENIED ? judge_denial(&head) : outcome;
    struct iovec handle;
    uint32_t minor;
    if (!get_bytes(&zdr, &handle) || handle.iov_len > GSS_HANDLE_MAX ||
        !zdr_u_int(&zdr, &result->major) || !zdr_u_int(&zdr, &minor) ||
        !zdr_u_int(&zdr, &association->window) || !get_bytes(&zdr, &result->token))
        return RPC_MALFORMED;
    /* Kerberos is done after one exchange. */
    if (result->major != GSS_S_COMPLETE)
        return RPC_CONTEXT_REFUSED;
    association->handle_length = (uint32_t)handle.iov_len;
    memcpy(association->handle, handle.iov_base, handle.iov_len);
    result->verifier = head.verifier;
    return association->window && result->token.iov_len ? 0 : RPC_MALFORMED;
}

bool gss_verify_init(const struct gss_association *association, struct iovec verifier)
{
    return vouches_for(association->id, association->window, verifier);
}

static bool unwrap(gss_ctx_id_t id, struct iovec *body)
{
    OM_uint32 minor;
    int encrypted = false;
    gss_iov_buffer_desc parts[] = {
        {GSS_IOV_BUFFER_TYPE_STREAM, {body->iov_len, body->iov_base}},
        {.type = GSS_IOV_BUFFER_TYPE_DATA},
    };
    if (GSS_ERROR(gss_unwrap_iov(&minor, id, &encrypted, NULL, parts, ARRAY_LENGTH(parts))) ||
        !encrypted)
        return false;
    /* The decoders read whole words. */
    char *data = parts[1].buffer.value;
    if ((uintptr_t)data % WORD)
        data = memmove(body->iov_base, data, parts[1].buffer.length);
    *body = (struct iovec){data, parts[1].buffer.length};
    return true;
}

/* The number inside ties the body to the verifier, and so to the call. */
static bool get_body(ZDR *zdr, const struct gss_association *association, uint32_t sequence,
                     struct iovec *results)
{
    struct iovec body;
    struct iovec checksum;
    bool genuine =
        get_bytes(zdr, &body) &&
        (association->service == GSS_PRIVACY
             ? unwrap(association->id, &body)
             : get_bytes(zdr, &checksum) && is_checksum_of(association->id, body, checksum));
    if (!genuine || body.iov_len < WORD ||
        memcmp(body.iov_base, &(uint32_t){htonl(sequence)}, WORD) != 0)
        return false;
    *results = (struct iovec){(char *)body.iov_base + WORD, body.iov_len - WORD};
    return true;
}

int gss_get_reply(const struct gss_association *association, const uint32_t *sequences,
                  size_t count, struct iovec *reply)
{
    ZDR zdr;
    zdrmem_create(&zdr, reply->iov_base, (uint32_t)reply->iov_len, ZDR_DECODE);
    struct reply_head head;
    int outcome = message_read_reply_head(&zdr, &head);
    /* No checksum covers the status, but one that was damaged still has the results behind it. */
    if (outcome && reply->iov_len - zdr_getpos(&zdr) > FAILURE_DETAIL_BYTES)
        return RPC_UNVERIFIED;
    if (outcome == RPC_DENIED)
        return judge_denial(&head);
    if (outcome == RPC_MALFORMED || head.flavor != FLAVOR_GSS)
        return RPC_UNVERIFIED;
    size_t match = 0;
    while (match < count && !vouches_for(association->id, sequences[match], head.verifier))
        match++;
    if (match == count)
        return RPC_UNVERIFIED;
    /* Arguments that were damaged on the way are garbage to the server, and worth another try. */
    if (outcome)
        return outcome == EIO ? RPC_MALFORMED : outcome;
    if (association->service != GSS_AUTHENTICATION)
        return get_body(&zdr, association, sequences[match], reply) ? 0 : RPC_UNVERIFIED;
    size_t at = zdr_getpos(&zdr);
    *reply = (struct iovec){(char *)reply->iov_base + at, reply->iov_len - at};
    return 0;
}
