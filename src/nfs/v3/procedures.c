/* NFS version 3 (RFC 1813): the arguments, and the table. */
#include "nfs/v3/procedures.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

enum { ALL_RIGHTS = 2 * RIGHT_EXECUTE - 1 };

/* libnfs's structures have no const, though encoding only reads. */
static nfs_fh3 wire_handle(const struct handle *handle)
{
    return (nfs_fh3){{handle->length, (char *)handle->bytes}};
}

static diropargs3 wire_place(const struct handle *dir, const char *name)
{
    return (diropargs3){wire_handle(dir), (char *)name};
}

static time_how how_to_set(unsigned fields, unsigned given, unsigned now)
{
    if (fields & now)
        return SET_TO_SERVER_TIME;
    return fields & given ? SET_TO_CLIENT_TIME : DONT_CHANGE;
}

static sattr3 wire_new_attr(const struct new_attr *set, unsigned fields)
{
    return (sattr3){
        .mode = {(fields & SET_MODE) != 0, {set->mode & ALLPERMS}},
        .uid = {(fields & SET_UID) != 0, {set->uid}},
        .gid = {(fields & SET_GID) != 0, {set->gid}},
        .size = {(fields & SET_SIZE) != 0, {set->size}},
        .atime = {how_to_set(fields, SET_ATIME, SET_ATIME_NOW), {wire_time(set->atime, 1)}},
        .mtime = {how_to_set(fields, SET_MTIME, SET_MTIME_NOW), {wire_time(set->mtime, 1)}},
    };
}

static sattr3 first_attr(const struct call *call)
{
    return wire_new_attr(&call->set, call->set.fields | SET_MODE);
}

/* For the procedures whose arguments are a handle, or a handle and zeros. */
static int handle_arguments(const struct rpc_call *rpc, void *arguments)
{
    *(nfs_fh3 *)arguments = wire_handle(call_of(rpc)->handle);
    return 0;
}

static int place_arguments(const struct rpc_call *rpc, void *arguments)
{
    *(diropargs3 *)arguments = wire_place(call_of(rpc)->handle, call_of(rpc)->name);
    return 0;
}

static int setattr_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    *(SETATTR3args *)arguments = (SETATTR3args){
        .object = wire_handle(call->handle),
        .new_attributes = wire_new_attr(&call->set, call->set.fields),
    };
    return 0;
}

static int access_arguments(const struct rpc_call *rpc, void *arguments)
{
    *(ACCESS3args *)arguments = (ACCESS3args){wire_handle(call_of(rpc)->handle), ALL_RIGHTS};
    return 0;
}

static int read_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    *(READ3args *)arguments =
        (READ3args){wire_handle(call->handle), call->io.offset, call->io.length};
    return 0;
}

static int write_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    *(WRITE3args *)arguments = (WRITE3args){
        .file = wire_handle(call->handle),
        .offset = call->io.offset,
        .count = call->io.length,
        .stable = (stable_how)call->io.stable,
    };
    return 0;
}

static int create_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    CREATE3args *create = arguments;
    create->where = wire_place(call->handle, call->name);
    if (nfs_call_of(rpc)->create_verifier) {
        create->how.mode = EXCLUSIVE;
        memcpy(create->how.createhow3_u.verf, &nfs_call_of(rpc)->create_verifier,
               NFS3_CREATEVERFSIZE);
    } else {
        create->how.mode = GUARDED;
        create->how.createhow3_u.obj_attributes = first_attr(call);
    }
    return 0;
}

static int mkdir_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    *(MKDIR3args *)arguments = (MKDIR3args){wire_place(call->handle, call->name), first_attr(call)};
    return 0;
}

static int symlink_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    struct new_attr set = call->set;
    set.mode = ACCESSPERMS;
    *(SYMLINK3args *)arguments = (SYMLINK3args){
        wire_place(call->handle, call->name),
        {wire_new_attr(&set, set.fields | SET_MODE), (char *)call->link_text},
    };
    return 0;
}

static int mknod_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    MKNOD3args *node = arguments;
    mode_t mode = call->set.mode;
    node->where = wire_place(call->handle, call->name);
    if (S_ISCHR(mode) || S_ISBLK(mode)) {
        node->what.type = S_ISCHR(mode) ? NF3CHR : NF3BLK;
        node->what.mknoddata3_u.chr_device =
            (devicedata3){first_attr(call), {major(call->rdev), minor(call->rdev)}};
    } else if (S_ISSOCK(mode) || S_ISFIFO(mode)) {
        node->what.type = S_ISSOCK(mode) ? NF3SOCK : NF3FIFO;
        node->what.mknoddata3_u.pipe_attributes = first_attr(call);
    } else {
        return EINVAL;
    }
    return 0;
}

static int rename_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    *(RENAME3args *)arguments = (RENAME3args){wire_place(call->handle, call->name),
                                              wire_place(call->to_dir, call->to_name)};
    return 0;
}

static int link_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    *(LINK3args *)arguments =
        (LINK3args){wire_handle(call->handle), wire_place(call->to_dir, call->to_name)};
    return 0;
}

static int readdir_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    READDIR3args *list = arguments;
    list->dir = wire_handle(call->handle);
    list->cookie = call->listing.cookie;
    memcpy(list->cookieverf, &call->listing.verifier, NFS3_COOKIEVERFSIZE);
    list->count = listing_bytes(rpc);
    return 0;
}

static int readdirplus_arguments(const struct rpc_call *rpc, void *arguments)
{
    const struct call *call = call_of(rpc);
    READDIRPLUS3args *list = arguments;
    list->dir = wire_handle(call->handle);
    list->cookie = call->listing.cookie;
    memcpy(list->cookieverf, &call->listing.verifier, NFS3_COOKIEVERFSIZE);
    list->dircount = listing_bytes(rpc);
    list->maxcount = listing_bytes(rpc);
    return 0;
}

#define START(name, NAME) DEFINE_START(nfs3_##name, NAME##3args, NAME##3res)
START(getattr, GETATTR)
START(setattr, SETATTR)
START(lookup, LOOKUP)
START(access, ACCESS)
START(readlink, READLINK)
START(create, CREATE)
START(mkdir, MKDIR)
START(symlink, SYMLINK)
START(mknod, MKNOD)
START(remove, REMOVE)
START(rmdir, RMDIR)
START(rename, RENAME)
START(link, LINK)
START(readdir, READDIR)
START(readdirplus, READDIRPLUS)
START(fsstat, FSSTAT)
START(fsinfo, FSINFO)
START(pathconf, PATHCONF)
START(commit, COMMIT)
#define start_nfs3_read libnfs_start_read3
#define start_nfs3_write libnfs_start_write3

#define ROW(name, NAME, marshal)                                                                   \
    [PROC_##                                                                                       \
        NAME] = {NFS3_##NAME,        marshal,          nfs3_##name##_results, start_nfs3_##name,   \
                 CODEC(NAME##3args), CODEC(NAME##3res)}

static const struct rpc_procedure procedures[] = {
    ROW(getattr, GETATTR, handle_arguments),
    ROW(setattr, SETATTR, setattr_arguments),
    ROW(lookup, LOOKUP, place_arguments),
    ROW(access, ACCESS, access_arguments),
    ROW(readlink, READLINK, handle_arguments),
    ROW(read, READ, read_arguments),
    ROW(write, WRITE, write_arguments),
    ROW(create, CREATE, create_arguments),
    ROW(mkdir, MKDIR, mkdir_arguments),
    ROW(symlink, SYMLINK, symlink_arguments),
    ROW(mknod, MKNOD, mknod_arguments),
    ROW(remove, REMOVE, place_arguments),
    ROW(rmdir, RMDIR, place_arguments),
    ROW(rename, RENAME, rename_arguments),
    ROW(link, LINK, link_arguments),
    ROW(readdir, READDIR, readdir_arguments),
    ROW(readdirplus, READDIRPLUS, readdirplus_arguments),
    ROW(fsstat, FSSTAT, handle_arguments),
    ROW(fsinfo, FSINFO, handle_arguments),
    ROW(pathconf, PATHCONF, handle_arguments),
    ROW(commit, COMMIT, handle_arguments),
};

const struct rpc_program nfs3_program = {NFS_PROGRAM, NFS_V3, procedures, ARRAY_LENGTH(procedures),
                                         NULL};
