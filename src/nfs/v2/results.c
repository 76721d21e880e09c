/* NFS version 2: checks each result, and stores it in the call. */
#include <sys/stat.h>

#include "nfs/v2/procedures.h"
#include "settings/live.h"

#define BODY(res, NAME) ((res)->NAME##2res_u)

enum { BLOCK_BYTES = 512 }; /* What servers count `blocks` in, whatever the RFC says. */

/* `type` cannot name a FIFO or a socket. Servers put them in the mode, or follow Sun in giving a
 * FIFO as a character device with no number. */
static mode_t file_type(const fattr2 *wire)
{
    static const mode_t types[] = {
        [NF2REG] = S_IFREG, [NF2DIR] = S_IFDIR, [NF2BLK] = S_IFBLK,
        [NF2CHR] = S_IFCHR, [NF2LNK] = S_IFLNK,
    };
    if (wire->type == NF2CHR && wire->rdev == UINT32_MAX)
        return S_IFIFO;
    if (wire->type < ARRAY_LENGTH(types) && types[wire->type])
        return types[wire->type];
    return S_ISFIFO(wire->mode) || S_ISSOCK(wire->mode) ? wire->mode & S_IFMT : 0;
}

static int take_report(struct change_info *report, nfsstat3 status, const fattr2 *wire)
{
    if (status != NFS3_OK)
        return status_errno(status);
    mode_t type = file_type(wire);
    if (!type)
        return RPC_MALFORMED;
    report->has_after = true;
    report->after = (struct attr){
        .mode = type | (wire->mode & ALLPERMS),
        .nlink = wire->nlink,
        .uid = wire->uid,
        .gid = wire->gid,
        .size = wire->size,
        .used = (uint64_t)wire->blocks * BLOCK_BYTES,
        .fsid = wire->fsid,
        .fileid = wire->fileid,
        .change = (uint64_t)time_from_wire(wire->ctime, MICROSECOND),
        .rdev = S_ISCHR(type) || S_ISBLK(type) ? wire->rdev : 0,
        .atime = time_from_wire(wire->atime, MICROSECOND),
        .mtime = time_from_wire(wire->mtime, MICROSECOND),
        .ctime = time_from_wire(wire->ctime, MICROSECOND),
    };
    return 0;
}

int nfs2_getattr_results(struct rpc_call *rpc, const void *results)
{
    const GETATTR2res *res = results;
    return take_report(&call_of(rpc)->object, res->status, &res->GETATTR2res_u.resok.attributes);
}

int nfs2_setattr_results(struct rpc_call *rpc, const void *results)
{
    const SETATTR2res *res = results;
    return take_report(&call_of(rpc)->object, res->status, &res->SETATTR2res_u.resok.attributes);
}

#define DEFINE_FOUND_RESULTS(name, NAME)                                                           \
    int nfs2_##name##_results(struct rpc_call *rpc, const void *results)                           \
    {                                                                                              \
        const NAME##2res *res = results;                                                           \
        const NAME##2resok *ok = &BODY(res, NAME).resok;                                           \
        take_handle(&call_of(rpc)->found, ok->file, FHSIZE2);                                      \
        return take_report(&call_of(rpc)->other, res->status, &ok->attributes);                    \
    }

DEFINE_FOUND_RESULTS(lookup, LOOKUP)
DEFINE_FOUND_RESULTS(create, CREATE)
DEFINE_FOUND_RESULTS(mkdir, MKDIR)

int nfs2_readlink_results(struct rpc_call *rpc, const void *results)
{
    const READLINK2res *res = results;
    if (res->status != NFS3_OK)
        return status_errno(res->status);
    return take_link_text(call_of(rpc), res->READLINK2res_u.resok.data);
}

int nfs2_read_results(struct rpc_call *rpc, const void *results)
{
    const READ2res *res = results;
    const READ2resok *ok = &res->READ2res_u.resok;
    struct io *io = &call_of(rpc)->io;
    int error = take_report(&call_of(rpc)->object, res->status, &ok->attributes);
    if (error)
        return error;
    io->count = ok->data.nfsdata2_len;
    io->eof = io->offset + io->count >= ok->attributes.size;
    if (io->count > io->length || (io->count == 0 && !io->eof))
        return RPC_MALFORMED;
    rpc_call_take_data(rpc, ok->data.nfsdata2_val, io->count);
    return 0;
}

int nfs2_write_results(struct rpc_call *rpc, const void *results)
{
    const WRITE2res *res = results;
    struct io *io = &call_of(rpc)->io;
    io->count = io->length;
    io->committed = WRITE_FILE_SYNC;
    io->verifier = 0;
    return take_report(&call_of(rpc)->object, res->status, &res->WRITE2res_u.resok.attributes);
}

int nfs2_status_results(struct rpc_call *rpc, const void *results)
{
    (void)rpc;
    return status_errno(*(const nfsstat3 *)results);
}

static bool read_entry(const void **node, struct dir_entry *entry)
{
    const entry2 *wire = *node;
    uint32_t cookie;
    memcpy(&cookie, wire->cookie, sizeof cookie);
    *node = wire->nextentry;
    *entry =
        (struct dir_entry){.name = wire->name, .fileid = wire->fileid, .cookie = be32toh(cookie)};
    return true;
}

int nfs2_readdir_results(struct rpc_call *rpc, const void *results)
{
    const READDIR2res *res = results;
    const READDIR2resok *ok = &res->READDIR2res_u.resok;
    if (res->status != NFS3_OK)
        return status_errno(res->status);
    return take_listing(&call_of(rpc)->listing, ok->entries, read_entry, ok->eof);
}

int nfs2_statfs_results(struct rpc_call *rpc, const void *results)
{
    const STATFS2res *res = results;
    const STATFS2resok *ok = &res->STATFS2res_u.resok;
    call_of(rpc)->space = (struct space){
        .total_bytes = (uint64_t)ok->blocks * ok->bsize,
        .free_bytes = (uint64_t)ok->bfree * ok->bsize,
        .available_bytes = (uint64_t)ok->bavail * ok->bsize,
    };
    return status_errno(res->status);
}

int nfs2_limits_results(struct rpc_call *rpc, const void *results)
{
    const STATFS2res *res = results;
    uint64_t preferred = res->STATFS2res_u.resok.tsize;
    if (preferred < TRANSFER_MIN || preferred > NFSMAXDATA2)
        preferred = NFSMAXDATA2;
    *nfs_call_of(rpc)->limits = (struct server_limits){
        .rsize_max = NFSMAXDATA2,
        .wsize_max = NFSMAXDATA2,
        .rsize_preferred = preferred,
        .wsize_preferred = preferred,
        .file_size_max = NFS2_FILE_SIZE_MAX,
        .name_max = MAXNAMLEN2,
    };
    return status_errno(res->status);
}
