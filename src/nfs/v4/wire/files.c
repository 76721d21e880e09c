/* The operations on handles, attributes, names and data. */
#include <sys/sysmacros.h>

#include "nfs/decode.h"
#include "nfs/v4/wire/operations.h"

enum { ALL_RIGHTS = 2 * RIGHT_EXECUTE - 1 };

void put_stateid(struct xdr *xdr, const struct stateid *stateid)
{
    put_u32(xdr, 0);
    put_fixed(xdr, stateid->other, sizeof stateid->other);
}

void get_stateid(struct xdr *xdr, struct stateid *stateid)
{
    get_u32(xdr);
    get_fixed(xdr, stateid->other, sizeof stateid->other);
}

void get_directory_change(struct xdr *xdr, struct directory_change *change)
{
    change->atomic = get_bool(xdr);
    change->before = get_u64(xdr);
    change->after = get_u64(xdr);
}

DEFINE_PUT(put_putfh)
{
    const struct handle *handle = data;
    put_opaque(xdr, handle->bytes, handle->length);
}

DEFINE_GET(get_getfh)
{
    get_handle(xdr, data);
}

const struct operation4 op4_putrootfh = {.number = OP4_PUTROOTFH};
const struct operation4 op4_putfh = {.number = OP4_PUTFH, .put = put_putfh};
const struct operation4 op4_getfh = {.number = OP4_GETFH, .get = get_getfh};
const struct operation4 op4_savefh = {.number = OP4_SAVEFH};

DEFINE_PUT(put_getattr)
{
    put_bitmap(xdr, ((const struct attr_places *)data)->asked);
}

DEFINE_GET(get_getattr)
{
    const struct attr_places *places = data;
    uint64_t essential = places->asked & ATTRS_ESSENTIAL;
    xdr_require(xdr, (get_attributes(xdr, compound, places) & essential) == essential);
}

DEFINE_PUT(put_describe)
{
    put_bitmap(xdr, ATTRS_OF_OBJECT);
}

DEFINE_GET(get_describe)
{
    struct change_info *info = data;
    get_getattr(xdr, compound,
                &(struct attr_places){.asked = ATTRS_OF_OBJECT, .attr = &info->after});
    info->has_after = !xdr->bad;
}

DEFINE_PUT(put_verify_dir)
{
    put_bitmap(xdr, ATTR4(TYPE));
    put_u32(xdr, sizeof(uint32_t));
    put_u32(xdr, TYPE4_DIR);
}

DEFINE_PUT(put_setattr)
{
    const struct setattr4 *setattr = data;
    put_stateid(xdr, &setattr->stateid);
    put_new_attr(xdr, &compound->nfs.call->set, setattr->names);
}

DEFINE_GET(get_setattr)
{
    skip_bitmap(xdr);
}

DEFINE_PUT(put_access)
{
    put_u32(xdr, ALL_RIGHTS);
}

DEFINE_GET(get_access)
{
    get_u32(xdr); /* Those that the server can judge. */
    compound->nfs.call->rights = get_u32(xdr) & ALL_RIGHTS;
}

const struct operation4 op4_getattr = {OP4_GETATTR, put_getattr, get_getattr, NULL};
const struct operation4 op4_describe = {OP4_GETATTR, put_describe, get_describe, NULL};
const struct operation4 op4_verify_dir = {.number = OP4_VERIFY, .put = put_verify_dir};
const struct operation4 op4_setattr = {OP4_SETATTR, put_setattr, get_setattr, NULL};
const struct operation4 op4_access = {OP4_ACCESS, put_access, get_access, NULL};

DEFINE_PUT(put_name)
{
    put_string(xdr, compound->nfs.call->name);
}

DEFINE_PUT(put_to_name)
{
    put_string(xdr, compound->nfs.call->to_name);
}

DEFINE_GET(get_change)
{
    get_directory_change(xdr, data);
}

DEFINE_PUT(put_rename)
{
    put_name(xdr, compound, data);
    put_to_name(xdr, compound, data);
}

DEFINE_GET(get_rename)
{
    struct directory_change *changes = data;
    get_directory_change(xdr, &changes[0]);
    get_directory_change(xdr, &changes[1]);
}

DEFINE_PUT(put_create)
{
    const struct call *call = compound->nfs.call;
    uint32_t type = call->op == OP_MKDIR     ? TYPE4_DIR
                    : call->op == OP_SYMLINK ? TYPE4_LNK
                                             : type_of_mode(call->set.mode);
    put_u32(xdr, type);
    if (call->op == OP_SYMLINK) {
        put_string(xdr, call->link_text);
    } else if (type == TYPE4_BLK || type == TYPE4_CHR) {
        put_u32(xdr, major(call->rdev));
        put_u32(xdr, minor(call->rdev));
    }
    put_string(xdr, call->name);
    put_new_attr(xdr, &(struct new_attr){.fields = SET_MODE, .mode = call->set.mode},
                 (struct owner_names){0});
}

DEFINE_GET(get_create)
{
    get_directory_change(xdr, data);
    skip_bitmap(xdr);
}

DEFINE_GET(get_readlink)
{
    char text[PATH_MAX];
    get_string(xdr, text, sizeof text);
    int outcome = take_link_text(compound->nfs.call, text);
    xdr_require(xdr, outcome != RPC_MALFORMED);
    compound->out_of_memory |= outcome == ENOMEM;
}

const struct operation4 op4_lookup = {.number = OP4_LOOKUP, .put = put_name};
const struct operation4 op4_remove = {OP4_REMOVE, put_name, get_change, NULL};
const struct operation4 op4_link = {OP4_LINK, put_to_name, get_change, NULL};
const struct operation4 op4_rename = {OP4_RENAME, put_rename, get_rename, NULL};
const struct operation4 op4_create = {OP4_CREATE, put_create, get_create, NULL};
const struct operation4 op4_readlink = {.number = OP4_READLINK, .get = get_readlink};

DEFINE_PUT(put_read)
{
    put_stateid(xdr, data);
    put_u64(xdr, compound->nfs.call->io.offset);
    put_u32(xdr, compound->nfs.rpc.length);
}

DEFINE_GET(get_read)
{
    struct io *io = &compound->nfs.call->io;
    bool eof = get_bool(xdr);
    struct xdr_bytes wire = get_opaque(xdr);
    xdr_require(xdr, wire.length <= compound->nfs.rpc.length && (wire.length || eof));
    if (xdr->bad)
        return;
    rpc_call_take_data(&compound->nfs.rpc, wire.bytes, wire.length);
    io->count = wire.length;
    io->eof = eof;
}

DEFINE_PUT(put_write)
{
    const struct io *io = &compound->nfs.call->io;
    put_stateid(xdr, data);
    put_u64(xdr, io->offset);
    put_u32(xdr, io->stable);
    put_payload(xdr, compound);
}

DEFINE_GET(get_verifier)
{
    struct io *io = &compound->nfs.call->io;
    get_fixed(xdr, &io->verifier, sizeof io->verifier);
}

DEFINE_GET(get_write)
{
    struct io *io = &compound->nfs.call->io;
    uint32_t count = get_u32(xdr);
    uint32_t committed = get_u32(xdr);
    get_verifier(xdr, compound, data);
    xdr_require(xdr, count && count <= compound->nfs.rpc.length && committed <= WRITE_FILE_SYNC);
    if (xdr->bad)
        return;
    io->count = count;
    io->committed = (enum stability)committed;
}

DEFINE_PUT(put_commit)
{
    put_u64(xdr, 0);
    put_u32(xdr, 0); /* To the end of the file. */
}

const struct operation4 op4_read = {OP4_READ, put_read, get_read, NULL};
const struct operation4 op4_write = {OP4_WRITE, put_write, get_write, NULL};
const struct operation4 op4_commit = {OP4_COMMIT, put_commit, get_verifier, NULL};
