/* A reply yields results only past every check, and all that is taken from it lies within it. */
#include "fuzz.h"

#include <gssapi/gssapi_ext.h>

#include "rpc/gss/wire.h"

enum { SEQUENCE = 7, WRAPPING = 3 };

/* In place of the library, so that the fuzzer gets past the checks: a checksum is good if it begins
 * with the data's last byte, and a wrapped body has a header that begins with '!'. */
static unsigned passed;

OM_uint32 gss_verify_mic_iov(OM_uint32 *minor, gss_ctx_id_t id, gss_qop_t *quality,
                             gss_iov_buffer_desc *parts, int count)
{
    (void)minor, (void)id, (void)quality, (void)count;
    const gss_buffer_desc *data = &parts[0].buffer, *checksum = &parts[1].buffer;
    bool good = data->length && checksum->length &&
                *(char *)checksum->value == ((char *)data->value)[data->length - 1];
    passed += good;
    return good ? GSS_S_COMPLETE : GSS_S_BAD_SIG;
}

OM_uint32 gss_unwrap_iov(OM_uint32 *minor, gss_ctx_id_t id, int *encrypted, gss_qop_t *quality,
                         gss_iov_buffer_desc *parts, int count)
{
    (void)minor, (void)id, (void)quality, (void)count;
    char *token = parts[0].buffer.value;
    if (parts[0].buffer.length < WRAPPING || token[0] != '!')
        return GSS_S_BAD_SIG;
    *encrypted = token[1] != 0;
    passed += *encrypted != 0;
    parts[1].buffer = (gss_buffer_desc){parts[0].buffer.length - WRAPPING, token + WRAPPING};
    return GSS_S_COMPLETE;
}

static bool lies_in(struct iovec part, const char *bytes, size_t size)
{
    const char *start = part.iov_base;
    return start >= bytes && part.iov_len <= size && start <= bytes + size - part.iov_len;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *bytes = malloc(size);
    for (enum gss_service service = GSS_AUTHENTICATION; service <= GSS_PRIVACY; service++) {
        struct iovec reply = {memcpy(bytes, data, size), size};
        passed = 0;
        if (gss_get_reply(&(struct gss_association){.service = service}, &(uint32_t){SEQUENCE}, 1,
                          &reply) != 0)
            continue;
        assert(passed == (service == GSS_AUTHENTICATION ? 1 : 2));
        assert(lies_in(reply, bytes, size) && (uintptr_t)reply.iov_base % 4 == 0);
        assert(service == GSS_AUTHENTICATION || ((char *)reply.iov_base)[-1] == SEQUENCE);
    }
    struct gss_association association = {0};
    struct gss_init_result result;
    if (gss_get_init((struct iovec){memcpy(bytes, data, size), size}, &association, &result) == 0) {
        assert(association.window && association.handle_length <= GSS_HANDLE_MAX);
        assert(lies_in(result.token, bytes, size) && lies_in(result.verifier, bytes, size));
        assert(result.verifier.iov_len <= VERIFIER_MAX);
    }
    free(bytes);
    return 0;
}
