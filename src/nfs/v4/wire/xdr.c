#include "nfs/v4/wire/xdr.h"

#include "rpc/message.h"

/* Steps over the bytes and their padding. Not every libnfs checks that they are there. */
static char *claim(struct xdr *xdr, uint64_t length)
{
    uint32_t at = zdr_getpos(xdr->zdr);
    uint64_t end = at + length + message_padding((uint32_t)length);
    xdr_require(xdr, end <= (uint64_t)xdr->zdr->size);
    if (xdr->bad)
        return NULL;
    zdr_setpos(xdr->zdr, (uint32_t)end);
    return xdr->zdr->buf + at;
}

void put_u32(struct xdr *xdr, uint32_t value)
{
    xdr->bad = xdr->bad || !zdr_u_int(xdr->zdr, &value);
}

void put_u64(struct xdr *xdr, uint64_t value)
{
    put_u32(xdr, (uint32_t)(value >> 32));
    put_u32(xdr, (uint32_t)value);
}

void put_fixed(struct xdr *xdr, const void *bytes, uint32_t length)
{
    char *wire = claim(xdr, length);
    if (wire)
        memset(mempcpy(wire, bytes, length), 0, message_padding(length));
}

void put_opaque(struct xdr *xdr, const void *bytes, uint32_t length)
{
    put_u32(xdr, length);
    put_fixed(xdr, bytes, length);
}

void put_string(struct xdr *xdr, const char *text)
{
    put_opaque(xdr, text, (uint32_t)strlen(text));
}

uint32_t put_length_begin(struct xdr *xdr)
{
    put_u32(xdr, 0);
    return zdr_getpos(xdr->zdr);
}

void put_length_end(struct xdr *xdr, uint32_t begun)
{
    if (xdr->bad)
        return;
    uint32_t end = zdr_getpos(xdr->zdr);
    zdr_setpos(xdr->zdr, begun - 4);
    put_u32(xdr, end - begun);
    zdr_setpos(xdr->zdr, end);
}

uint32_t get_u32(struct xdr *xdr)
{
    uint32_t value = 0;
    xdr->bad = xdr->bad || !zdr_u_int(xdr->zdr, &value);
    return value;
}

uint64_t get_u64(struct xdr *xdr)
{
    uint64_t high = get_u32(xdr);
    return high << 32 | get_u32(xdr);
}

bool get_bool(struct xdr *xdr)
{
    uint32_t value = get_u32(xdr);
    xdr_require(xdr, value <= 1);
    return value == 1;
}

void get_fixed(struct xdr *xdr, void *bytes, uint32_t length)
{
    const char *wire = claim(xdr, length);
    if (wire)
        memcpy(bytes, wire, length);
    else
        memset(bytes, 0, length);
}

struct xdr_bytes get_opaque(struct xdr *xdr)
{
    uint32_t length = get_u32(xdr);
    const char *wire = claim(xdr, length);
    return wire ? (struct xdr_bytes){wire, length} : (struct xdr_bytes){"", 0};
}

void get_string(struct xdr *xdr, char *text, size_t capacity)
{
    struct xdr_bytes wire = get_opaque(xdr);
    xdr_require(xdr, wire.length < capacity && !memchr(wire.bytes, '\0', wire.length));
    *(char *)mempcpy(text, wire.bytes, xdr->bad ? 0 : wire.length) = '\0';
}

void skip_words(struct xdr *xdr, uint32_t count)
{
    claim(xdr, UINT64_C(4) * count);
}
