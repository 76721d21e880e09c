/* NFS version 2 (RFC 1094): the arguments, and the table. */
#include "nfs/v2/procedures.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#define UNSET UINT32_MAX

/* Every handle of a version 2 mount has FHSIZE2 bytes. */
static void put_handle(fhandle2 wire, const struct handle *handle)
{
    memcpy(wire, handle->bytes, FHSIZE2);
}

static void put_place(diropargs2 *wire, const struct handle *dir, const char *name)
{
    put_handle(wire->dir, dir);
    wire->name = (char *)name;
}

static nfstime3 new_time(unsigned fields, unsigned given, unsigned now, nanos time)
{
    /* By Sun's convention a million microseconds mean the server's own time. A server that does
     * not know it gets ours, which is why the seconds are one short. */
    if (fields & now) {
        struct timeval clock;
        gettimeofday(&clock, NULL);
        return (nfstime3){(uint32_t)clock.tv_sec - 1, SECOND / MICROSECOND};
    }
    if (fields & given)
        return wire_time(min_i64(time, (UNSET - 1) * SECOND), MICROSECOND);
    return (nfstime3){UNSET, UNSET};
}

/* A new object's mode includes its `type`. */
static int put_new_attr(sattr2 *wire, const struct new_attr *set, mode_t type)
{
    unsigned fields = set->fields | (type ? SET_MODE : 0U);
    if (fields & SET_SIZE && set->size > NFS2_FILE_SIZE_MAX)
        return EFBIG;
    *wire = (sattr2){
        .mode = fields & SET_MODE ? type | (set->mode & ALLPERMS) : UNSET,
        .uid = fields & SET_UID ? set->uid : UNSET,
        .gid = fields & SET_GID ? set->gid : UNSET,
        .size = fields & SET_SIZE ? (uint32_t)set->size : UNSET,
        .atime = new_time(fields, SET_ATIME, SET_ATIME_NOW, set->atime),
        .mtime = new_time(fields, SET_MTIME, SET_MTIME_NOW, set->mtime),
    };
    return 0;
}

static int handle_arguments(const struct rpc_call *rpc, void *arguments)
{
    put_handle(arguments, call_of(rpc)->handle);
    return 0;
}

static int place_arguments(const struct rpc_call *rpc, void *arguments)
{
    put_place(arguments, call_of(rpc)->handle, call_of(rpc)->name);
    return 0;
}

static int setattr_arguments(const struct rpc_call *rpc, void *arguments)
{
    SETATTR2args *change = arguments;
    put_handle(change->fhandle, call_of(rpc)->handle);
    return put_new_attr(&change->attributes, &call_of(rpc)->set, 0);
}

static int read_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct io *io = &call_of(rpc)->io;
    READ2args *read = arguments;
    put_handle(read->file, call_of(rpc)->handle);
    read->offset = (uint32_t)io->offset;
    read->count = io->length;
    read->totalcount = io->length;
    return io->offset > UINT32_MAX ? EFBIG : 0;
}

static int write_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct io *io = &call_of(rpc)->io;
    WRITE2args *write = arguments;
    put_handle(write->file, call_of(rpc)->handle);
    write->beginoffset = (uint32_t)io->offset;
    write->offset = (uint32_t)io->offset;
    write->totalcount = io->length; /* Servers ignore it, but libnfs sizes its buffer by it. */
    return io->offset + io->length > NFS2_FILE_SIZE_MAX ? EFBIG : 0;
}

static int create_arguments(const struct rpc_call *rpc, void *arguments)
{
    CREATE2args *create = arguments;
    put_place(&create->where, call_of(rpc)->handle, call_of(rpc)->name);
    return put_new_attr(&create->attributes, &call_of(rpc)->set, S_IFREG);
}

/* By convention a CREATE with another type makes a special file. The size holds a device's number,
 * and a FIFO is a character device without one. */
static int mknod_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    CREATE2args *create = arguments;
    mode_t type = call->set.mode & S_IFMT;
    put_place(&create->where, call->handle, call->name);
    int error = put_new_attr(&create->attributes, &call->set, S_ISFIFO(type) ? S_IFCHR : type);
    if (!S_ISCHR(type) && !S_ISBLK(type))
        return error;
    create->attributes.size = (uint32_t)call->rdev;
    return call->rdev >= UNSET ? EINVAL : error;
}

static int mkdir_arguments(const struct rpc_call *rpc, void *arguments)
{
    MKDIR2args *create = arguments;
    put_place(&create->where, call_of(rpc)->handle, call_of(rpc)->name);
    return put_new_attr(&create->attributes, &call_of(rpc)->set, S_IFDIR);
}

static int symlink_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    SYMLINK2args *link = arguments;
    if (strlen(call->link_text) > MAXPATHLEN2)
        return ENAMETOOLONG;
    put_place(&link->from, call->handle, call->name);
    link->to = (char *)call->link_text;
    return put_new_attr(&link->attributes, &(struct new_attr){.mode = ACCESSPERMS}, S_IFLNK);
}

static int rename_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    RENAME2args *move = arguments;
    put_place(&move->from, call->handle, call->name);
    put_place(&move->to, call->to_dir, call->to_name);
    return 0;
}

static int link_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    LINK2args *link = arguments;
    put_handle(link->from, call->handle);
    put_place(&link->to, call->to_dir, call->to_name);
    return 0;
}

static int readdir_arguments(const struct rpc_call *rpc, void *arguments)
{
    READDIR2args *list = arguments;
    uint32_t cookie = htobe32((uint32_t)call_of(rpc)->listing.cookie);
    put_handle(list->dir, call_of(rpc)->handle);
    memcpy(list->cookie, &cookie, NFSCOOKIESIZE2);
    list->count = NFSMAXDATA2;
    return 0;
}

static bool start_nfs2_write(struct rpc_context *context, rpc_cb callback, void *arguments,
                             struct rpc_call *rpc)
{
    WRITE2args *write = arguments;
    write->data = (nfsdata2){call_of(rpc)->io.length, libnfs_write_data(rpc)};
    return write->data.nfsdata2_val && LIBNFS_START(rpc, nfs2_write, context, callback, write);
}

#define START(name, NAME) DEFINE_START(nfs2_##name, NAME##2args, NAME##2res)
START(getattr, GETATTR)
START(setattr, SETATTR)
START(lookup, LOOKUP)
START(readlink, READLINK)
START(read, READ)
START(create, CREATE)
START(mkdir, MKDIR)
START(symlink, SYMLINK)
START(remove, REMOVE)
START(rmdir, RMDIR)
START(rename, RENAME)
START(link, LINK)
START(readdir, READDIR)
START(statfs, STATFS)

#define ROW(name, NAME, marshal, unmarshal)                                                        \
    {                                                                                              \
        NFS2_##NAME, marshal, unmarshal, start_nfs2_##name, CODEC(NAME##2args), CODEC(NAME##2res)  \
    }

static const struct rpc_procedure procedures[] = {
    [PROC_GETATTR] = ROW(getattr, GETATTR, handle_arguments, nfs2_getattr_results),
    [PROC_SETATTR] = ROW(setattr, SETATTR, setattr_arguments, nfs2_setattr_results),
    [PROC_LOOKUP] = ROW(lookup, LOOKUP, place_arguments, nfs2_lookup_results),
    [PROC_READLINK] = ROW(readlink, READLINK, handle_arguments, nfs2_readlink_results),
    [PROC_READ] = ROW(read, READ, read_arguments, nfs2_read_results),
    [PROC_WRITE] = ROW(write, WRITE, write_arguments, nfs2_write_results),
    [PROC_CREATE] = ROW(create, CREATE, create_arguments, nfs2_create_results),
    [PROC_MKDIR] = ROW(mkdir, MKDIR, mkdir_arguments, nfs2_mkdir_results),
    [PROC_SYMLINK] = ROW(symlink, SYMLINK, symlink_arguments, nfs2_status_results),
    [PROC_MKNOD] = ROW(create, CREATE, mknod_arguments, nfs2_create_results),
    [PROC_REMOVE] = ROW(remove, REMOVE, place_arguments, nfs2_status_results),
    [PROC_RMDIR] = ROW(rmdir, RMDIR, place_arguments, nfs2_status_results),
    [PROC_RENAME] = ROW(rename, RENAME, rename_arguments, nfs2_status_results),
    [PROC_LINK] = ROW(link, LINK, link_arguments, nfs2_status_results),
    [PROC_READDIR] = ROW(readdir, READDIR, readdir_arguments, nfs2_readdir_results),
    [PROC_FSSTAT] = ROW(statfs, STATFS, handle_arguments, nfs2_statfs_results),
    [PROC_FSINFO] = ROW(statfs, STATFS, handle_arguments, nfs2_limits_results),
};

const struct rpc_program nfs2_program = {NFS_PROGRAM, NFS_V2, procedures, ARRAY_LENGTH(procedures),
                                         NULL};
