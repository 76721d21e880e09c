/* libnfs's XDR primitives with one failure flag, so that a codec reads as a list of fields. */
#pragma once

#include "rpc/libnfs/compat.h"

struct xdr {
    ZDR *zdr;
    bool bad; /* Once set, nothing more is written, and all that is read is zero or empty. */
    uint32_t payload_at; /* Where the bytes belong that the transport adds, or 0. */
};

/* Counted bytes inside the message. */
struct xdr_bytes {
    const char *bytes;
    uint32_t length;
};

void put_u32(struct xdr *xdr, uint32_t value);
void put_u64(struct xdr *xdr, uint64_t value);
void put_fixed(struct xdr *xdr, const void *bytes, uint32_t length);
void put_opaque(struct xdr *xdr, const void *bytes, uint32_t length);
void put_string(struct xdr *xdr, const char *text);
/* What is written between these two gets its length in front. */
uint32_t put_length_begin(struct xdr *xdr);
void put_length_end(struct xdr *xdr, uint32_t begun);

uint32_t get_u32(struct xdr *xdr);
uint64_t get_u64(struct xdr *xdr);
bool get_bool(struct xdr *xdr);
void get_fixed(struct xdr *xdr, void *bytes, uint32_t length);
struct xdr_bytes get_opaque(struct xdr *xdr);
/* Fails unless it fits with its terminator, and holds no NUL. */
void get_string(struct xdr *xdr, char *text, size_t capacity);
void skip_words(struct xdr *xdr, uint32_t count);

static inline void xdr_require(struct xdr *xdr, bool condition)
{
    xdr->bad |= !condition;
}
