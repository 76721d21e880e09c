#include "nfs/v4/wire/extensions.h"

enum { CONTENT_DATA, CONTENT_HOLE };
enum { NAMESPACE_LENGTH = sizeof XATTR_NAMESPACE - 1 };

DEFINE_PUT(put_region)
{
    struct range range = compound->nfs.call->region.range;
    put_stateid(xdr, data);
    put_u64(xdr, range.start);
    put_u64(xdr, range_length(range));
}

const struct operation4 op4_allocate = {.number = OP4_ALLOCATE, .put = put_region};
const struct operation4 op4_deallocate = {.number = OP4_DEALLOCATE, .put = put_region};

DEFINE_PUT(put_seek)
{
    const struct region_request *region = &compound->nfs.call->region;
    put_stateid(xdr, &((const struct seek4 *)data)->stateid);
    put_u64(xdr, region->range.start);
    put_u32(xdr, region->hole ? CONTENT_HOLE : CONTENT_DATA);
}

/* Where no data follows, some servers say NXIO, and others the end of the file with any offset. */
DEFINE_GET(get_seek)
{
    struct region_request *region = &compound->nfs.call->region;
    struct seek4 *seek = data;
    bool eof = get_bool(xdr);
    region->result = get_u64(xdr);
    bool ahead = region->result >= region->range.start && region->result <= INT64_MAX;
    xdr_require(xdr, ahead || eof);
    seek->found = ahead && (region->hole || !eof);
}

const struct operation4 op4_seek = {OP4_SEEK, put_seek, get_seek, NULL};

DEFINE_PUT(put_copy)
{
    const struct region_request *region = &compound->nfs.call->region;
    const struct copy4 *copy = data;
    put_stateid(xdr, &copy->source);
    put_stateid(xdr, &copy->destination);
    put_u64(xdr, region->source_offset);
    put_u64(xdr, region->range.start);
    put_u64(xdr, copy->length);
    put_u32(xdr, true); /* A short copy is to be the start of the range. */
    put_u32(xdr, true); /* Synchronous, as we take no callbacks. */
    put_u32(xdr, 0);    /* From no other server. */
}

DEFINE_GET(get_copy)
{
    struct copy4 *copy = data;
    xdr_require(xdr, get_u32(xdr) == 0); /* No stateid of a copy that goes on. */
    uint64_t count = get_u64(xdr);
    uint32_t committed = get_u32(xdr);
    get_fixed(xdr, &copy->verifier, sizeof copy->verifier);
    skip_words(xdr, 2); /* Our two demands. */
    xdr_require(xdr, count <= copy->length && committed <= WRITE_FILE_SYNC);
    copy->stable = committed != WRITE_UNSTABLE;
    compound->nfs.call->region.result = xdr->bad ? 0 : count;
}

static void put_commit(struct xdr *xdr, const struct compound *compound, const void *data)
{
    op4_commit.put(xdr, compound, data);
}

DEFINE_GET(get_commit_aside)
{
    get_fixed(xdr, data, sizeof(uint64_t));
}

const struct operation4 op4_copy = {OP4_COPY, put_copy, get_copy, NULL};
const struct operation4 op4_commit_aside = {OP4_COMMIT, put_commit, get_commit_aside, NULL};

DEFINE_PUT(put_key)
{
    put_string(xdr, compound->nfs.call->xattr.name + NAMESPACE_LENGTH);
}

DEFINE_GET(get_getxattr)
{
    struct io *io = &compound->nfs.call->io;
    struct xattr_results *results = data;
    struct xdr_bytes value = get_opaque(xdr);
    results->overflow = value.length > io->length;
    io->count = results->overflow ? 0 : value.length;
    memcpy(io->data, value.bytes, io->count);
}

DEFINE_PUT(put_setxattr)
{
    put_u32(xdr, compound->nfs.call->xattr.mode);
    put_key(xdr, compound, data);
    put_payload(xdr, compound);
}

DEFINE_GET(get_change)
{
    get_directory_change(xdr, data);
}

DEFINE_PUT(put_listxattrs)
{
    const struct xattr_results *results = data;
    put_u64(xdr, results->cookie);
    put_u32(xdr, results->page_bytes);
}

/* A bad page leaves the listing as it was, to be asked for again. */
DEFINE_GET(get_listxattrs)
{
    struct io *io = &compound->nfs.call->io;
    struct xattr_results page = *(struct xattr_results *)data;
    uint32_t used = io->count;
    page.cookie = get_u64(xdr);
    uint32_t names = get_u32(xdr);
    for (uint32_t i = 0; i < names && !xdr->bad; i++) {
        char name[XATTR_NAME_MAX + 1] = XATTR_NAMESPACE;
        get_string(xdr, name + NAMESPACE_LENGTH, sizeof name - NAMESPACE_LENGTH);
        xdr_require(xdr, name[NAMESPACE_LENGTH] != '\0');
        uint32_t size = (uint32_t)strlen(name) + 1;
        page.overflow |= size > io->length - used;
        if (!page.overflow) {
            memcpy(io->data + used, name, size);
            used += size;
        }
    }
    page.eof = get_bool(xdr);
    xdr_require(xdr, names || page.eof);
    if (xdr->bad)
        return;
    io->count = used;
    *(struct xattr_results *)data = page;
}

const struct operation4 op4_getxattr = {OP4_GETXATTR, put_key, get_getxattr, NULL};
const struct operation4 op4_setxattr = {OP4_SETXATTR, put_setxattr, get_change, NULL};
const struct operation4 op4_listxattrs = {OP4_LISTXATTRS, put_listxattrs, get_listxattrs, NULL};
const struct operation4 op4_removexattr = {OP4_REMOVEXATTR, put_key, get_change, NULL};
