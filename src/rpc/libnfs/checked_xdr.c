/*
 * The library decodes a reply before it calls us back. Its own primitives take a length of 2^31 or
 * more for a small one, copy fixed arrays from beyond the buffer, hand out misaligned memory and
 * recurse without limit. Linkers prefer the executable's definitions, so the library calls these
 * instead. configure links so that it does.
 */
#include "rpc/libnfs/checked_xdr.h"

#include <netinet/in.h>
#include <stdalign.h>
#include <stdlib.h>

#include "rpc/libnfs/compat.h"

/* A list decodes one level deeper for each member. No directory page that we ask for has more. */
enum { LIST_MAX = 8192 };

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

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

bool checked_xdr_in_force(void)
{
    uint32_t words[] = {htonl(2), htonl((uint32_t)'a' << 24)};
    char *name = NULL;
    ZDR zdr;
    zdrmem_create(&zdr, (char *)words, sizeof words, ZDR_DECODE);
    bool ours = zdr_filename3(&zdr, &name) && !*name;
    zdr_destroy(&zdr);
    return ours;
}
