/* The filesystem's answers, in FUSE's terms. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "fuse/internal.h"

#define UNKNOWN_INODE UINT32_MAX

enum { STAT_BLOCK = 512, STATFS_BLOCK = 4096 };

static struct timespec timespec_of(nanos time)
{
    bool borrows = time % SECOND < 0; /* Before 1970. */
    return (struct timespec){.tv_sec = time / SECOND - borrows,
                             .tv_nsec = time % SECOND + borrows * SECOND};
}

static double seconds_of(nanos time)
{
    return (double)time / SECOND;
}

static struct stat stat_of(const struct kernel_mount *mount, const struct attr *attr)
{
    return (struct stat){.st_ino = attr->fileid,
                         .st_mode = attr->mode,
                         .st_nlink = attr->nlink,
                         .st_uid = idmap_from_server(&mount->uids, attr->uid),
                         .st_gid = idmap_from_server(&mount->gids, attr->gid),
                         .st_rdev = attr->rdev,
                         .st_size = (off_t)attr->size,
                         .st_blksize = (blksize_t)mount->parts.tuning->values.blksize,
                         .st_blocks =
                             (blkcnt_t)(attr->used / STAT_BLOCK + (attr->used % STAT_BLOCK > 0)),
                         .st_atim = timespec_of(attr->atime),
                         .st_mtim = timespec_of(attr->mtime),
                         .st_ctim = timespec_of(attr->ctime)};
}

static struct fuse_entry_param entry_of(const struct kernel_mount *mount,
                                        const struct kernel_entry *entry)
{
    return (struct fuse_entry_param){.ino = node_id(mount, entry->node),
                                     .attr = stat_of(mount, &entry->attr.attr),
                                     .attr_timeout = seconds_of(entry->attr.timeout),
                                     .entry_timeout = seconds_of(entry->timeout)};
}

static int send_attr(const struct kernel_mount *mount, fuse_req_t req,
                     const struct kernel_attr *attr)
{
    struct stat stat = stat_of(mount, &attr->attr);
    return fuse_reply_attr(req, &stat, seconds_of(attr->timeout));
}

static int send_entry(const struct kernel_mount *mount, fuse_req_t req,
                      const struct fs_reply *reply)
{
    const struct fuse_file_info info = {.fh = (uintptr_t)reply->open.file,
                                        .direct_io = !reply->open.uses_pages,
                                        .keep_cache = reply->open.keeps_pages};
    if (reply->kind == REPLY_OPEN)
        return fuse_reply_open(req, &info);
    struct fuse_entry_param entry = entry_of(mount, &reply->entry);
    return reply->kind == REPLY_CREATED ? fuse_reply_create(req, &entry, &info)
                                        : fuse_reply_entry(req, &entry);
}

size_t reply_entry_size(const char *name, bool plus)
{
    return plus ? fuse_add_direntry_plus(NULL, NULL, 0, name, NULL, 0)
                : fuse_add_direntry(NULL, NULL, 0, name, NULL, 0);
}

/* Null once it has answered ENOMEM. */
static char *allocate(fuse_req_t req, size_t size)
{
    char *buffer = malloc(size + 1);
    if (!buffer)
        fuse_reply_err(req, ENOMEM);
    return buffer;
}

static int send_and_free(fuse_req_t req, char *buffer, size_t size)
{
    int result = buffer ? fuse_reply_buf(req, buffer, size) : -ENOMEM;
    free(buffer);
    return result;
}

static int send_listing(const struct kernel_mount *mount, fuse_req_t req,
                        const struct kernel_dir_entry *entries, size_t count, bool plus)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += reply_entry_size(entries[i].name, plus);
    char *buffer = allocate(req, size);
    for (size_t i = 0, used = 0; buffer && i < count; i++) {
        const char *name = entries[i].name;
        off_t next = (off_t)entries[i].position;
        struct fuse_entry_param entry = entry_of(mount, &entries[i].entry);
        if (entry.attr.st_ino == 0)
            entry.attr.st_ino = UNKNOWN_INODE; /* readdir(3) hides an entry with 0. */
        used += plus ? fuse_add_direntry_plus(req, buffer + used, size - used, name, &entry, next)
                     : fuse_add_direntry(req, buffer + used, size - used, name, &entry.attr, next);
    }
    return send_and_free(req, buffer, size);
}

static int send_data(fuse_req_t req, const struct iovec *pieces, size_t count)
{
    if (count == 0)
        return fuse_reply_buf(req, NULL, 0);
    if (count < IOV_MAX)
        return fuse_reply_iov(req, pieces, (int)count);
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].iov_len;
    char *whole = allocate(req, size);
    if (whole)
        pieces_copy(&(struct pieces){.vectors = (struct iovec *)pieces, .count = count}, whole);
    return send_and_free(req, whole, size);
}

static int send_space(const struct kernel_mount *mount, fuse_req_t req, const struct space *space)
{
    return fuse_reply_statfs(
        req,
        &(struct statvfs){.f_bsize = STATFS_BLOCK,
                          .f_frsize = STATFS_BLOCK,
                          .f_blocks = space->total_bytes / STATFS_BLOCK,
                          .f_bfree = space->free_bytes / STATFS_BLOCK,
                          .f_bavail = space->available_bytes / STATFS_BLOCK,
                          .f_files = space->total_files,
                          .f_ffree = space->available_files,
                          .f_namemax = min_u64(mount->parts.tuning->limits.name_max, NAME_MAX)});
}

static int send_holder(fuse_req_t req, const struct fs_lock *holder)
{
    static const short types[] = {
        [FS_UNLOCKED] = F_UNLCK, [FS_SHARED] = F_RDLCK, [FS_EXCLUSIVE] = F_WRLCK};
    struct range range = holder->range;
    return fuse_reply_lock(
        req, &(struct flock){.l_type = types[holder->type],
                             .l_whence = SEEK_SET,
                             .l_start = (off_t)min_u64(range.start, INT64_MAX),
                             .l_len = range.end > INT64_MAX ? 0 : (off_t)range_length(range),
                             .l_pid = holder->pid});
}

static int send_reply(const struct kernel_mount *mount, fuse_req_t req,
                      const struct fs_reply *reply)
{
    switch (reply->kind) {
    case REPLY_STATUS:
        break;
    case REPLY_ATTR:
        return send_attr(mount, req, &reply->attr);
    case REPLY_ENTRY:
    case REPLY_OPEN:
    case REPLY_CREATED:
        return send_entry(mount, req, reply);
    case REPLY_DIRECTORY:
        return fuse_reply_open(req, &(struct fuse_file_info){.fh = (uintptr_t)reply->directory});
    case REPLY_LISTING:
        return send_listing(mount, req, reply->listing.entries, reply->listing.count,
                            reply->listing.plus);
    case REPLY_TEXT:
        return fuse_reply_readlink(req, reply->text);
    case REPLY_DATA:
        return send_data(req, reply->data.pieces, reply->data.count);
    case REPLY_WRITTEN:
        return fuse_reply_write(req, reply->written);
    case REPLY_SPACE:
        return send_space(mount, req, &reply->space);
    case REPLY_LOCK:
        return send_holder(req, &reply->holder);
    case REPLY_OFFSET:
        return fuse_reply_lseek(req, (off_t)reply->offset);
    case REPLY_XATTR:
        return reply->xattr.bytes ? fuse_reply_buf(req, reply->xattr.bytes, reply->xattr.size)
                                  : fuse_reply_xattr(req, reply->xattr.size);
    }
    return fuse_reply_err(req, reply->error);
}

bool reply_send(struct kernel *kernel, void *request, const struct fs_reply *reply)
{
    const struct kernel_mount *mount = mount_of(kernel);
    if (mount->recorder)
        recorder_end(mount->recorder, request, reply);
    return send_reply(mount, request, reply) == 0;
}
