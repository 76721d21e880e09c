/* The kernel's requests, in the filesystem's terms. */
#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "fuse/caller.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): the kernel hands back what reply.c gave it. */

static struct node *node_of(fuse_req_t req, fuse_ino_t ino)
{
    const struct kernel_mount *mount = fuse_req_userdata(req);
    return ino == FUSE_ROOT_ID ? fs_root(mount->fs) : (struct node *)(uintptr_t)ino;
}

/* An open file or directory. */
static void *handle_of(const struct fuse_file_info *info)
{
    return info ? (void *)(uintptr_t)info->fh : NULL;
}

/* NOLINTEND(performance-no-int-to-ptr) */

/* Finding a caller's groups is dear, so a request through a descriptor does without. */
#define BY_DESCRIPTOR(req) (&(struct fs_caller){.request = (req), .thread = fuse_req_ctx(req)->pid})
#define BY_PATH(req) (&(struct fs_caller){(req), fuse_req_ctx(req)->pid, caller_cred(req)})

static struct recorder *recorder_of(fuse_req_t req)
{
    return ((struct kernel_mount *)fuse_req_userdata(req))->recorder;
}

/* The kind and further fields of a recorded_call follow. They cost nothing while nobody records. */
#define RECORD(req, ino, ...)                                                                      \
    (recorder_of(req) ? recorder_begin(recorder_of(req), (req), fuse_req_ctx(req)->pid,            \
                                       &(struct recorded_call){.node = node_of((req), (ino)),      \
                                                               .kind = __VA_ARGS__})               \
                      : (void)0)

static void record_release(fuse_req_t req, const struct fuse_file_info *info)
{
    if (recorder_of(req))
        recorder_begin(
            recorder_of(req), NULL, 0,
            &(struct recorded_call){.kind = OBSERVED_RELEASE, .handle = handle_of(info)});
}

/* Requests through a descriptor have no use for their node id. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static void on_lookup(fuse_req_t req, fuse_ino_t dir, const char *name)
{
    RECORD(req, dir, OBSERVED_LOOKUP, .name = name);
    fs_lookup(BY_PATH(req), node_of(req, dir), name);
}

static void on_forget(fuse_req_t req, fuse_ino_t ino, uint64_t lookups)
{
    fs_forget(node_of(req, ino), lookups);
    fuse_reply_none(req);
}

/* The kernel passes a descriptor only for a regular file. */
static void on_getattr(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_GETATTR, .handle = handle_of(info));
    fs_getattr(info ? BY_DESCRIPTOR(req) : BY_PATH(req), node_of(req, ino), handle_of(info));
}

static nanos nanos_of(struct timespec time)
{
    return min_i64(max_i64(time.tv_sec, INT64_MIN / SECOND + 1), INT64_MAX / SECOND - 1) * SECOND +
           time.tv_nsec;
}

static struct new_attr new_attr_of(const struct kernel_mount *mount, const struct stat *values,
                                   int to_set)
{
    static const struct {
        int fuse;
        unsigned ours;
    } fields[] = {
        {FUSE_SET_ATTR_MODE, SET_MODE},
        {FUSE_SET_ATTR_UID, SET_UID},
        {FUSE_SET_ATTR_GID, SET_GID},
        {FUSE_SET_ATTR_SIZE, SET_SIZE},
        {FUSE_SET_ATTR_ATIME, SET_ATIME},
        {FUSE_SET_ATTR_MTIME, SET_MTIME},
        {FUSE_SET_ATTR_ATIME_NOW, SET_ATIME_NOW},
        {FUSE_SET_ATTR_MTIME_NOW, SET_MTIME_NOW},
    };
    struct new_attr set = {.mode = values->st_mode & ALLPERMS,
                           .uid = idmap_to_server(&mount->uids, values->st_uid),
                           .gid = idmap_to_server(&mount->gids, values->st_gid),
                           .size = (uint64_t)values->st_size,
                           .atime = nanos_of(values->st_atim),
                           .mtime = nanos_of(values->st_mtim)};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        if (to_set & fields[i].fuse)
            set.fields |= fields[i].ours;
    if (set.fields & SET_ATIME_NOW)
        set.fields &= ~(unsigned)SET_ATIME;
    /* A truncation stamps the time itself, and needs no right to set it. */
    if (set.fields & SET_MTIME_NOW)
        set.fields &= ~(unsigned)(set.fields & SET_SIZE ? SET_MTIME | SET_MTIME_NOW : SET_MTIME);
    return set;
}

/* Each system call sets one of these, and the others only as a side effect. */
static enum observation_kind kind_of_setattr(const struct new_attr *set)
{
    if (!set->fields)
        return OBSERVED_GETATTR;
    if (set->fields & SET_SIZE)
        return OBSERVED_TRUNCATE;
    if (set->fields & (SET_UID | SET_GID))
        return OBSERVED_CHOWN;
    if (set->fields & SET_MODE)
        return OBSERVED_CHMOD;
    return set->fields & (SET_ATIME | SET_MTIME) ? OBSERVED_UTIME : OBSERVED_TOUCH;
}

static void on_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *values, int to_set,
                       struct fuse_file_info *info)
{
    struct new_attr set = new_attr_of(fuse_req_userdata(req), values, to_set);
    struct open_file *open = set.fields & SET_SIZE ? handle_of(info) : NULL;
    if (open && caller_is_writing(req))
        set.fields = 0; /* See kernel_rolls_back. */
    RECORD(req, ino, kind_of_setattr(&set), .handle = open, .offset = set.size);
    fs_setattr(open ? BY_DESCRIPTOR(req) : BY_PATH(req), node_of(req, ino), open, &set);
}

static void on_readlink(fuse_req_t req, fuse_ino_t ino)
{
    RECORD(req, ino, OBSERVED_READLINK);
    fs_readlink(BY_PATH(req), node_of(req, ino));
}

static void on_access(fuse_req_t req, fuse_ino_t ino, int mask)
{
    RECORD(req, ino, OBSERVED_ACCESS);
    fs_access(BY_PATH(req), node_of(req, ino), mask);
}

static void on_statfs(fuse_req_t req, fuse_ino_t ino)
{
    RECORD(req, ino, OBSERVED_STATFS);
    fs_statfs(BY_PATH(req), node_of(req, ino));
}

static void on_create(fuse_req_t req, fuse_ino_t dir, const char *name, mode_t mode,
                      struct fuse_file_info *info)
{
    RECORD(req, dir, OBSERVED_CREATE, .name = name, .flags = info->flags);
    fs_create(BY_PATH(req), node_of(req, dir), name, mode, info->flags);
}

static void on_mknod(fuse_req_t req, fuse_ino_t dir, const char *name, mode_t mode, dev_t rdev)
{
    RECORD(req, dir, OBSERVED_MKNOD, .name = name);
    fs_mknod(BY_PATH(req), node_of(req, dir), name, mode, rdev);
}

static void on_mkdir(fuse_req_t req, fuse_ino_t dir, const char *name, mode_t mode)
{
    RECORD(req, dir, OBSERVED_MKDIR, .name = name);
    fs_mkdir(BY_PATH(req), node_of(req, dir), name, mode);
}

static void on_symlink(fuse_req_t req, const char *text, fuse_ino_t dir, const char *name)
{
    RECORD(req, dir, OBSERVED_SYMLINK, .name = name);
    fs_symlink(BY_PATH(req), node_of(req, dir), name, text);
}

static void on_link(fuse_req_t req, fuse_ino_t ino, fuse_ino_t dir, const char *name)
{
    RECORD(req, dir, OBSERVED_LINK, .name = name, .other = node_of(req, ino));
    fs_link(BY_PATH(req), node_of(req, dir), name, node_of(req, ino));
}

static void on_unlink(fuse_req_t req, fuse_ino_t dir, const char *name)
{
    RECORD(req, dir, OBSERVED_UNLINK, .name = name);
    fs_unlink(BY_PATH(req), node_of(req, dir), name);
}

static void on_rmdir(fuse_req_t req, fuse_ino_t dir, const char *name)
{
    RECORD(req, dir, OBSERVED_RMDIR, .name = name);
    fs_rmdir(BY_PATH(req), node_of(req, dir), name);
}

static void on_rename(fuse_req_t req, fuse_ino_t dir, const char *name, fuse_ino_t to_dir,
                      const char *to_name, unsigned flags)
{
    if (flags) { /* NFS can neither exchange names nor refuse to replace one. */
        fuse_reply_err(req, EINVAL);
        return;
    }
    RECORD(req, dir, OBSERVED_RENAME, .name = name, .other = node_of(req, to_dir),
           .other_name = to_name);
    fs_rename(BY_PATH(req), node_of(req, dir), name, node_of(req, to_dir), to_name);
}

static void on_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_OPEN, .flags = info->flags);
    fs_open(BY_PATH(req), node_of(req, ino), info->flags);
}

static void on_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    record_release(req, info);
    fs_release(handle_of(info));
    fuse_reply_err(req, 0);
}

static struct range range_of(off_t offset, uint64_t size)
{
    return (struct range){(uint64_t)offset, (uint64_t)offset + size};
}

static void on_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_READ, .handle = handle_of(info), .flags = info->flags,
           .offset = (uint64_t)offset, .length = size);
    fs_read(BY_DESCRIPTOR(req), handle_of(info), range_of(offset, size), info->flags);
}

static void on_write(fuse_req_t req, fuse_ino_t ino, const char *data, size_t size, off_t offset,
                     struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_WRITE, .handle = handle_of(info), .flags = info->flags,
           .offset = (uint64_t)offset, .length = size);
    const struct kernel_mount *mount = fuse_req_userdata(req);
    fs_write(BY_DESCRIPTOR(req), handle_of(info),
             &(struct fs_write){range_of(offset, size), mount->receiver.write_data, info->flags,
                                info->writepage});
}

static void on_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_FLUSH, .handle = handle_of(info));
    fs_flush(BY_DESCRIPTOR(req), handle_of(info), info->lock_owner);
}

static void on_fsync(fuse_req_t req, fuse_ino_t ino, int data_only, struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_FSYNC, .handle = handle_of(info));
    fs_fsync(BY_DESCRIPTOR(req), handle_of(info));
}

/* After ENOSYS the kernel never asks again, and does what it can by itself. */
static bool refuse_extension(fuse_req_t req)
{
    bool refused = !fs_has_extensions(((struct kernel_mount *)fuse_req_userdata(req))->fs);
    if (refused)
        fuse_reply_err(req, ENOSYS);
    return refused;
}

/* To a trace, this and a copy are a truncation: a flush, one call, and a new size. */
static void on_fallocate(fuse_req_t req, fuse_ino_t ino, int mode, off_t offset, off_t length,
                         struct fuse_file_info *info)
{
    if (refuse_extension(req))
        return;
    RECORD(req, ino, OBSERVED_TRUNCATE, .handle = handle_of(info), .to_new_size = true);
    fs_fallocate(BY_DESCRIPTOR(req), handle_of(info), mode, range_of(offset, (uint64_t)length));
}

static void on_copy_file_range(fuse_req_t req, fuse_ino_t source, off_t source_offset,
                               struct fuse_file_info *source_info, fuse_ino_t ino, off_t offset,
                               struct fuse_file_info *info, size_t length, int flags)
{
    if (refuse_extension(req))
        return;
    RECORD(req, ino, OBSERVED_TRUNCATE, .handle = handle_of(info), .to_new_size = true);
    fs_copy(BY_DESCRIPTOR(req), handle_of(source_info), (uint64_t)source_offset, handle_of(info),
            range_of(offset, length));
}

/* The kernel passes on only SEEK_HOLE and SEEK_DATA. */
static void on_lseek(fuse_req_t req, fuse_ino_t ino, off_t offset, int whence,
                     struct fuse_file_info *info)
{
    if (!refuse_extension(req))
        fs_seek(BY_DESCRIPTOR(req), handle_of(info), (uint64_t)offset, whence == SEEK_HOLE);
}

static void on_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name, size_t size)
{
    if (fs_may_keep_xattr(node_of(req, ino), name))
        fs_getxattr(BY_PATH(req), node_of(req, ino), name, size);
    else
        control_getxattr(req, ino, name, size);
}

static void on_listxattr(fuse_req_t req, fuse_ino_t ino, size_t size)
{
    if (fs_may_keep_xattr(node_of(req, ino), NULL))
        fs_listxattr(BY_PATH(req), node_of(req, ino), size);
    else
        control_listxattr(req, ino, size);
}

static void on_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name, const char *value,
                        size_t size, int flags)
{
    if (fs_may_keep_xattr(node_of(req, ino), name))
        fs_setxattr(BY_PATH(req), node_of(req, ino), name, value, size, flags);
    else
        control_setxattr(req, ino, name, value, size, flags);
}

static void on_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name)
{
    if (fs_may_keep_xattr(node_of(req, ino), name))
        fs_removexattr(BY_PATH(req), node_of(req, ino), name);
    else
        control_removexattr(req, ino, name);
}

static void on_opendir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_OPENDIR);
    fs_opendir(BY_PATH(req), node_of(req, ino));
}

static void on_readdir(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                       struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_READDIR, .handle = handle_of(info), .offset = (uint64_t)offset);
    fs_readdir(BY_DESCRIPTOR(req), handle_of(info), (uint64_t)offset, size, false);
}

static void on_readdirplus(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                           struct fuse_file_info *info)
{
    RECORD(req, ino, OBSERVED_READDIR, .handle = handle_of(info), .offset = (uint64_t)offset);
    fs_readdir(BY_DESCRIPTOR(req), handle_of(info), (uint64_t)offset, size, true);
}

static void on_releasedir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    control_release(fuse_req_userdata(req), info);
    record_release(req, info);
    fs_releasedir(handle_of(info));
    fuse_reply_err(req, 0);
}

/* The server makes each change to a directory durable before it answers. */
static void on_fsyncdir(fuse_req_t req, fuse_ino_t ino, int data_only, struct fuse_file_info *info)
{
    fuse_reply_err(req, 0);
}

/* libfuse 3.14 calls this holding the request's mutex, so the reply has to come from the loop. */
static void on_interrupt(fuse_req_t req, void *mount)
{
    fs_interrupt(((struct kernel_mount *)mount)->fs, req);
}

static struct fs_lock lock_of(fuse_req_t req, const struct fuse_file_info *info,
                              const struct flock *lock)
{
    fuse_req_interrupt_func(req, on_interrupt, fuse_req_userdata(req));
    uint64_t start = (uint64_t)lock->l_start;
    return (struct fs_lock){
        .type = lock->l_type == F_UNLCK   ? FS_UNLOCKED
                : lock->l_type == F_WRLCK ? FS_EXCLUSIVE
                                          : FS_SHARED,
        .range = {start, lock->l_len ? start + (uint64_t)lock->l_len : UINT64_MAX},
        .owner = info->lock_owner,
        .pid = lock->l_pid};
}

static void on_getlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info,
                     struct flock *asked)
{
    struct fs_lock lock = lock_of(req, info, asked);
    RECORD(req, ino, OBSERVED_GETLK, .handle = handle_of(info), .flags = asked->l_type,
           .offset = (uint64_t)asked->l_start, .length = (uint64_t)asked->l_len);
    fs_getlk(BY_DESCRIPTOR(req), handle_of(info), &lock);
}

static void on_setlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info,
                     struct flock *asked, int blocking)
{
    struct fs_lock lock = lock_of(req, info, asked);
    RECORD(req, ino, OBSERVED_SETLK, .handle = handle_of(info), .flags = asked->l_type,
           .offset = (uint64_t)asked->l_start, .length = (uint64_t)asked->l_len);
    fs_setlk(BY_DESCRIPTOR(req), handle_of(info), &lock, blocking);
}

static void on_flock(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, int operation)
{
    short type = operation & LOCK_UN ? F_UNLCK : operation & LOCK_EX ? F_WRLCK : F_RDLCK;
    struct fs_lock lock =
        lock_of(req, info, &(struct flock){.l_type = type, .l_pid = fuse_req_ctx(req)->pid});
    RECORD(req, ino, OBSERVED_FLOCK, .handle = handle_of(info), .flags = type);
    fs_flock(BY_DESCRIPTOR(req), handle_of(info), &lock, !(operation & LOCK_NB));
}

/* NOLINTEND(misc-unused-parameters) */

const struct fuse_lowlevel_ops dispatch_operations = {
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .readlink = on_readlink,
    .mknod = on_mknod,
    .mkdir = on_mkdir,
    .unlink = on_unlink,
    .rmdir = on_rmdir,
    .symlink = on_symlink,
    .rename = on_rename,
    .link = on_link,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .flush = on_flush,
    .release = on_release,
    .fsync = on_fsync,
    .fallocate = on_fallocate,
    .copy_file_range = on_copy_file_range,
    .lseek = on_lseek,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
    .releasedir = on_releasedir,
    .fsyncdir = on_fsyncdir,
    .statfs = on_statfs,
    .setxattr = on_setxattr,
    .getxattr = on_getxattr,
    .listxattr = on_listxattr,
    .removexattr = on_removexattr,
    .access = on_access,
    .create = on_create,
    .getlk = on_getlk,
    .setlk = on_setlk,
    .flock = on_flock,
    .ioctl = control_ioctl,
};
