/*
 * NFS version 3: checks each result, and stores it in the call.
 *
 * Where success and failure both begin with the same attributes, they are read through `resok`.
 */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "nfs/v3/procedures.h"
#include "settings/live.h"

#define BODY(res, NAME) ((res)->NAME##3res_u)

static bool take_attr(struct attr *attr, const fattr3 *wire)
{
    static const mode_t types[] = {
        [NF3REG] = S_IFREG, [NF3DIR] = S_IFDIR,   [NF3BLK] = S_IFBLK,  [NF3CHR] = S_IFCHR,
        [NF3LNK] = S_IFLNK, [NF3SOCK] = S_IFSOCK, [NF3FIFO] = S_IFIFO,
    };
    if (wire->type < NF3REG || wire->type > NF3FIFO || wire->size > INT64_MAX)
        return false;
    *attr = (struct attr){
        .mode = types[wire->type] | (wire->mode & ALLPERMS),
        .nlink = wire->nlink,
        .uid = wire->uid,
        .gid = wire->gid,
        .size = wire->size,
        .used = wire->used,
        .fsid = wire->fsid,
        .fileid = wire->fileid,
        .change = (uint64_t)time_from_wire(wire->ctime, 1),
        .rdev = makedev(wire->rdev.specdata1, wire->rdev.specdata2),
        .atime = time_from_wire(wire->atime, 1),
        .mtime = time_from_wire(wire->mtime, 1),
        .ctime = time_from_wire(wire->ctime, 1),
    };
    return true;
}

static bool take_after(struct change_info *report, const post_op_attr *wire)
{
    report->has_after =
        wire->attributes_follow && take_attr(&report->after, &wire->post_op_attr_u.attributes);
    return report->has_after || !wire->attributes_follow;
}

static bool take_change(struct change_info *report, const wcc_data *wire)
{
    report->has_before = wire->before.attributes_follow;
    report->change_before =
        (uint64_t)time_from_wire(wire->before.pre_op_attr_u.attributes.ctime, 1);
    return take_after(report, &wire->after);
}

static bool take_fh(struct handle *handle, const nfs_fh3 *wire)
{
    return take_handle(handle, wire->data.data_val, wire->data.data_len);
}

static int outcome(nfsstat3 status, bool sound)
{
    return sound ? status_errno(status) : RPC_MALFORMED;
}

/* Of the calls that follow a path. A second COMMIT, say, could hide the failure of the first. */
static int path_outcome(const struct rpc_call *rpc, nfsstat3 status, bool sound)
{
    return sound && status == NFS3ERR_IO ? nfs_handle_fault(rpc, EIO) : outcome(status, sound);
}

int nfs3_getattr_results(struct rpc_call *rpc, const void *results)
{
    const GETATTR3res *res = results;
    struct change_info *object = &call_of(rpc)->object;
    object->has_after = res->status == NFS3_OK &&
                        take_attr(&object->after, &res->GETATTR3res_u.resok.obj_attributes);
    return path_outcome(rpc, res->status, res->status != NFS3_OK || object->has_after);
}

#define DEFINE_CHANGE_RESULTS(name, NAME, field)                                                   \
    int nfs3_##name##_results(struct rpc_call *rpc, const void *results)                           \
    {                                                                                              \
        const NAME##3res *res = results;                                                           \
        return outcome(res->status,                                                                \
                       take_change(&call_of(rpc)->object, &BODY(res, NAME).resok.field));          \
    }

DEFINE_CHANGE_RESULTS(setattr, SETATTR, obj_wcc)
DEFINE_CHANGE_RESULTS(remove, REMOVE, dir_wcc)
DEFINE_CHANGE_RESULTS(rmdir, RMDIR, dir_wcc)

int nfs3_lookup_results(struct rpc_call *rpc, const void *results)
{
    const LOOKUP3res *res = results;
    const LOOKUP3resok *ok = &res->LOOKUP3res_u.resok;
    struct call *call = call_of(rpc);
    if (res->status != NFS3_OK)
        return path_outcome(rpc, res->status,
                            take_after(&call->object, &res->LOOKUP3res_u.resfail.dir_attributes));
    return outcome(NFS3_OK, take_fh(&call->found, &ok->object) &&
                                take_after(&call->other, &ok->obj_attributes) &&
                                take_after(&call->object, &ok->dir_attributes));
}

int nfs3_access_results(struct rpc_call *rpc, const void *results)
{
    const ACCESS3res *res = results;
    const ACCESS3resok *ok = &res->ACCESS3res_u.resok;
    call_of(rpc)->rights = ok->access & (2 * RIGHT_EXECUTE - 1);
    return path_outcome(rpc, res->status, take_after(&call_of(rpc)->object, &ok->obj_attributes));
}

int nfs3_readlink_results(struct rpc_call *rpc, const void *results)
{
    const READLINK3res *res = results;
    const READLINK3resok *ok = &res->READLINK3res_u.resok;
    int error =
        path_outcome(rpc, res->status, take_after(&call_of(rpc)->object, &ok->symlink_attributes));
    return error ? error : take_link_text(call_of(rpc), ok->data);
}

int nfs3_read_results(struct rpc_call *rpc, const void *results)
{
    const READ3res *res = results;
    const READ3resok *ok = &res->READ3res_u.resok;
    struct call *call = call_of(rpc);
    int error = outcome(res->status, take_after(&call->object, &ok->file_attributes));
    if (error)
        return error;
    bool past_end = call->object.has_after && call->io.offset >= call->object.after.size;
    call->io.count = ok->count;
    call->io.eof = ok->eof || (ok->count == 0 && past_end);
    return outcome(NFS3_OK, ok->count <= call->io.length && (ok->count || call->io.eof) &&
                                libnfs_take_read3(ok, rpc));
}

int nfs3_write_results(struct rpc_call *rpc, const void *results)
{
    const WRITE3res *res = results;
    const WRITE3resok *ok = &res->WRITE3res_u.resok;
    struct call *call = call_of(rpc);
    int error = outcome(res->status, take_change(&call->object, &ok->file_wcc));
    if (error)
        return error;
    if (ok->count == 0 || ok->count > call->io.length || ok->committed > FILE_SYNC)
        return RPC_MALFORMED;
    call->io.count = ok->count;
    call->io.committed = (enum stability)ok->committed;
    memcpy(&call->io.verifier, ok->verf, NFS3_WRITEVERFSIZE);
    return 0;
}

int nfs3_commit_results(struct rpc_call *rpc, const void *results)
{
    const COMMIT3res *res = results;
    const COMMIT3resok *ok = &res->COMMIT3res_u.resok;
    memcpy(&call_of(rpc)->io.verifier, ok->verf, NFS3_WRITEVERFSIZE);
    return outcome(res->status, take_change(&call_of(rpc)->object, &ok->file_wcc));
}

static bool take_created(struct call *call, const post_op_fh3 *handle, const post_op_attr *attr,
                         const wcc_data *dir)
{
    call->found.length = 0;
    return (!handle->handle_follows || take_fh(&call->found, &handle->post_op_fh3_u.handle)) &&
           take_after(&call->other, attr) && take_change(&call->object, dir);
}

#define DEFINE_CREATED_RESULTS(name, NAME)                                                         \
    int nfs3_##name##_results(struct rpc_call *rpc, const void *results)                           \
    {                                                                                              \
        const NAME##3res *res = results;                                                           \
        const NAME##3resok *ok = &BODY(res, NAME).resok;                                           \
        struct call *call = call_of(rpc);                                                          \
        if (res->status != NFS3_OK)                                                                \
            return outcome(res->status,                                                            \
                           take_change(&call->object, &BODY(res, NAME).resfail.dir_wcc));          \
        return outcome(NFS3_OK, take_created(call, &ok->obj, &ok->obj_attributes, &ok->dir_wcc));  \
    }

DEFINE_CREATED_RESULTS(create, CREATE)
DEFINE_CREATED_RESULTS(mkdir, MKDIR)
DEFINE_CREATED_RESULTS(symlink, SYMLINK)
DEFINE_CREATED_RESULTS(mknod, MKNOD)

int nfs3_rename_results(struct rpc_call *rpc, const void *results)
{
    const RENAME3res *res = results;
    const RENAME3resok *ok = &res->RENAME3res_u.resok;
    return outcome(res->status, take_change(&call_of(rpc)->object, &ok->fromdir_wcc) &&
                                    take_change(&call_of(rpc)->other, &ok->todir_wcc));
}

int nfs3_link_results(struct rpc_call *rpc, const void *results)
{
    const LINK3res *res = results;
    const LINK3resok *ok = &res->LINK3res_u.resok;
    return outcome(res->status, take_after(&call_of(rpc)->object, &ok->file_attributes) &&
                                    take_change(&call_of(rpc)->other, &ok->linkdir_wcc));
}

static bool read_entry(const void **node, struct dir_entry *entry)
{
    const entry3 *wire = *node;
    *node = wire->nextentry;
    *entry = (struct dir_entry){.name = wire->name, .fileid = wire->fileid, .cookie = wire->cookie};
    return true;
}

static bool read_entry_plus(const void **node, struct dir_entry *entry)
{
    const entryplus3 *wire = *node;
    *node = wire->nextentry;
    *entry = (struct dir_entry){.name = wire->name, .fileid = wire->fileid, .cookie = wire->cookie};
    entry->described = wire->name_attributes.attributes_follow && wire->name_handle.handle_follows;
    return !entry->described ||
           (take_attr(&entry->attr, &wire->name_attributes.post_op_attr_u.attributes) &&
            take_fh(&entry->handle, &wire->name_handle.post_op_fh3_u.handle));
}

#define DEFINE_LISTING_RESULTS(name, NAME, reader)                                                 \
    int nfs3_##name##_results(struct rpc_call *rpc, const void *results)                           \
    {                                                                                              \
        const NAME##3res *res = results;                                                           \
        const NAME##3resok *ok = &BODY(res, NAME).resok;                                           \
        struct call *call = call_of(rpc);                                                          \
        int error = outcome(res->status, take_after(&call->object, &ok->dir_attributes));          \
        if (!error)                                                                                \
            error = take_listing(&call->listing, ok->reply.entries, reader, ok->reply.eof);        \
        if (!error)                                                                                \
            memcpy(&call->listing.verifier, ok->cookieverf, NFS3_COOKIEVERFSIZE);                  \
        return error;                                                                              \
    }

DEFINE_LISTING_RESULTS(readdir, READDIR, read_entry)
DEFINE_LISTING_RESULTS(readdirplus, READDIRPLUS, read_entry_plus)

int nfs3_fsstat_results(struct rpc_call *rpc, const void *results)
{
    const FSSTAT3res *res = results;
    const FSSTAT3resok *ok = &res->FSSTAT3res_u.resok;
    call_of(rpc)->space =
        (struct space){ok->tbytes, ok->fbytes, ok->abytes, ok->tfiles, ok->ffiles, ok->afiles};
    return outcome(res->status, take_after(&call_of(rpc)->object, &ok->obj_attributes));
}

int nfs3_fsinfo_results(struct rpc_call *rpc, const void *results)
{
    const FSINFO3res *res = results;
    const FSINFO3resok *ok = &res->FSINFO3res_u.resok;
    struct server_limits *limits = nfs_call_of(rpc)->limits;
    if (res->status != NFS3_OK)
        return status_errno(res->status);
    limits->rsize_max = ok->rtmax;
    limits->wsize_max = ok->wtmax;
    limits->rsize_preferred = ok->rtpref ? ok->rtpref : ok->rtmax;
    limits->wsize_preferred = ok->wtpref ? ok->wtpref : ok->wtmax;
    limits->file_size_max = min_u64(ok->maxfilesize ? ok->maxfilesize : INT64_MAX, INT64_MAX);
    return outcome(NFS3_OK, ok->rtmax >= TRANSFER_MIN && ok->wtmax >= TRANSFER_MIN);
}

int nfs3_pathconf_results(struct rpc_call *rpc, const void *results)
{
    const PATHCONF3res *res = results;
    const PATHCONF3resok *ok = &res->PATHCONF3res_u.resok;
    struct server_limits *limits = nfs_call_of(rpc)->limits;
    if (res->status == NFS3_OK && ok->name_max)
        limits->name_max = (uint32_t)min_u64(ok->name_max, NAME_MAX);
    return status_errno(res->status);
}
