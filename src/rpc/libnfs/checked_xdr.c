/*
 * Bounds-checking replacements for the primitives under all of libnfs's decoders.
 *
 * The library decodes a reply before it calls us back. Its own primitives take a length of 2^31 or
 * more for a small one, copy fixed arrays from beyond the buffer, hand out misaligned memory and
 * recurse without limit. Linkers prefer the executable's definitions, so the library calls these
 * instead. configure links so that it does.
 */
#include "rpc/libnfs/checked_xdr.h"

#include <stdalign.h>
#include <stdlib.h>

/* A list decodes one level deeper for each member. No directory page that we ask for has more. */
enum { LIST_MAX = 8192, VERIFIER_MAX = 400 };

/* `next` comes first as in the library, so either can free the other's. */
struct zdr_mem {
    struct zdr_mem *next;
    alignas(max_align_t) char bytes[];
};

void *zdr_malloc(ZDR *zdr, uint32_t size);

void *zdr_malloc(ZDR *zdr, uint32_t size)
{
    struct zdr_mem *memory = calloc(1, sizeof *memory + size);
    if (!memory)
        return NULL;
    memory->next = zdr->mem;
    zdr->mem = memory;
    return memory->bytes;
}

static uint32_t bytes_left(const ZDR *zdr)
{
    return zdr->pos < zdr->size ? (uint32_t)(zdr->size - zdr->pos) : 0;
}

/* Steps over `size` bytes and their padding. Null if they are not all there. */
static char *claim(ZDR *zdr, uint32_t size)
{
    uint32_t padding = -size % 4;
    if ((uint64_t)size + padding > bytes_left(zdr))
        return NULL;
    char *start = zdr->buf + zdr->pos;
    if (zdr->x_op == ZDR_ENCODE)
        memset(start + size, 0, padding);
    zdr->pos += (int)(size + padding);
    return start;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the names are our own. */

bool_t libnfs_zdr_opaque(ZDR *zdr, char *bytes, uint32_t size)
{
    char *wire = claim(zdr, size);
    if (wire && size && zdr->x_op == ZDR_ENCODE)
        memcpy(wire, bytes, size);
    else if (wire && size)
        memcpy(bytes, wire, size);
    return wire != NULL;
}

/* The library passes no usable maximum, so whoever takes the result checks its size. */
bool_t libnfs_zdr_bytes(ZDR *zdr, char **bytes, uint32_t *size, uint32_t most)
{
    (void)most;
    if (!zdr_u_int(zdr, size))
        return false;
    if (zdr->x_op == ZDR_ENCODE)
        return zdr_opaque(zdr, *bytes, *size);
    *bytes = claim(zdr, *size);
    return *bytes != NULL;
}

/* A NUL would cut a name short, unseen. It comes out as an empty string, which no name may be. */
bool_t libnfs_zdr_string(ZDR *zdr, char **text, uint32_t most)
{
    uint32_t size = zdr->x_op == ZDR_ENCODE ? (uint32_t)strlen(*text) : 0;
    if (zdr->x_op == ZDR_ENCODE)
        return zdr_bytes(zdr, text, &size, most);
    const char *wire = zdr_u_int(zdr, &size) ? claim(zdr, size) : NULL;
    if (!wire || !(*text = zdr_malloc(zdr, size + 1)))
        return false;
    if (!memchr(wire, '\0', size))
        memcpy(*text, wire, size);
    return true;
}

bool_t libnfs_zdr_array(ZDR *zdr, char **members, uint32_t *count, uint32_t most,
                        uint32_t member_size, zdrproc_t codec)
{
    if (!zdr_u_int(zdr, count) || *count > min_u64(most, LIST_MAX))
        return false;
    if (zdr->x_op == ZDR_DECODE && !(*members = zdr_malloc(zdr, *count * member_size)))
        return false;
    for (size_t i = 0; i < *count; i++)
        if (!codec(zdr, *members + i * member_size))
            return false;
    return true;
}

bool_t libnfs_zdr_pointer(ZDR *zdr, char **object, uint32_t size, zdrproc_t codec)
{
    static unsigned depth;
    bool_t present = *object != NULL;
    if (!zdr_bool(zdr, &present) || depth == LIST_MAX)
        return false;
    if (zdr->x_op == ZDR_DECODE)
        *object = present ? zdr_malloc(zdr, size) : NULL;
    if (!*object)
        return !present;
    depth++;
    bool_t coded = codec(zdr, *object);
    depth--;
    return coded;
}

int checked_reply_header(ZDR *zdr)
{
    uint32_t xid, direction, accepted, flavor, length, status;
    if (!zdr_u_int(zdr, &xid) || !zdr_u_int(zdr, &direction) || direction != REPLY ||
        !zdr_u_int(zdr, &accepted))
        return RPC_MALFORMED;
    if (accepted == MSG_DENIED)
        return RPC_DENIED;
    if (accepted != MSG_ACCEPTED || !zdr_u_int(zdr, &flavor) || !zdr_u_int(zdr, &length) ||
        length > VERIFIER_MAX || !claim(zdr, length) || !zdr_u_int(zdr, &status))
        return RPC_MALFORMED;
    static const int outcomes[] = {
        [PROG_UNAVAIL] = RPC_NO_PROGRAM,
        [PROG_MISMATCH] = RPC_NO_VERSION,
        [PROC_UNAVAIL] = EOPNOTSUPP,
        [GARBAGE_ARGS] = EIO,
        [SYSTEM_ERR] = EIO,
    };
    return status < ARRAY_LENGTH(outcomes) ? outcomes[status] : RPC_MALFORMED;
}

static uint32_t accept_status(int outcome)
{
    switch (outcome) {
    case 0:
        return SUCCESS;
    case RPC_NO_PROGRAM:
        return PROG_UNAVAIL;
    case RPC_NO_VERSION:
        return PROG_MISMATCH;
    case EOPNOTSUPP:
        return PROC_UNAVAIL;
    case EIO:
        return SYSTEM_ERR;
    default:
        return UINT32_MAX;
    }
}

/* Never fails, as version 6 would then follow a null pointer after a READ. A malformed reply gets
 * an unknown status instead. */
bool_t libnfs_zdr_replymsg(struct rpc_context *rpc, ZDR *zdr, struct rpc_msg *message)
{
    (void)rpc;
    struct accepted_reply *reply = &message->body.rbody.reply.areply;
    void *results = reply->reply_data.results.where;
    int outcome = checked_reply_header(zdr);
    if (!outcome && !reply->reply_data.results.proc(zdr, results))
        outcome = RPC_MALFORMED;
    /* Version 6 looks for a READ's data unless the results' first word says that it failed. */
    if (outcome && results)
        *(uint32_t *)results = NFS3ERR_IO;
    message->direction = REPLY;
    message->body.rbody.stat = outcome == RPC_DENIED ? MSG_DENIED : MSG_ACCEPTED;
    reply->stat = accept_status(outcome);
    return true;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
