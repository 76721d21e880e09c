#include "ctl/trace/perform.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/random.h"
#include "ctl/util/alloc.h"

#define NOISE_SIZE (4 * MIB)
#define ALIGNMENT (4 * KIB)
/* That of readdir(3). */
#define LISTING_BUFFER (32 * KIB)
#define FILE_MODE 0600
#define FOLDER_MODE 0700

void trace_site_init(struct trace_site *site, const struct trace_index *index)
{
    site->index = index;
    site->memory = allocate(ALIGNMENT + NOISE_SIZE + TRACE_TRANSFER_MAX);
    site->noise = site->memory + (ALIGNMENT - (uintptr_t)site->memory % ALIGNMENT);
    site->sink = site->noise + NOISE_SIZE;
    uint64_t state = random_u64();
    for (size_t i = 0; i < NOISE_SIZE; i += sizeof state)
        memcpy(site->noise + i, &(uint64_t){random_next(&state)}, sizeof state);
    for (size_t i = 0; i <= TRACE_HANDLES; i++) {
        pthread_rwlock_init(&site->handles[i].lock, NULL);
        site->handles[i].fd = -1;
    }
}

void trace_site_free(struct trace_site *site)
{
    for (size_t i = 0; i <= TRACE_HANDLES; i++)
        pthread_rwlock_destroy(&site->handles[i].lock);
    free(site->memory);
}

bool trace_site_enter(struct trace_site *site, const char *folder, struct error *error)
{
    static const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    if (snprintf(site->path, sizeof site->path, "%s/replay", folder) >= PATH_MAX)
        return error_set(error, "the path of the directory is too long");
    site->root = open(site->path, flags);
    if (site->root < 0 && errno == ENOENT && mkdir(site->path, FOLDER_MODE) == 0)
        site->root = open(site->path, flags);
    if (site->root < 0)
        return error_set(error, "cannot make %s: %s", site->path, strerror(errno));
    struct statx status = {0};
    statx(site->root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_UID | STATX_GID, &status);
    site->uid = status.stx_uid;
    site->gid = status.stx_gid;
    return true;
}

static int close_handle(struct trace_handle *handle)
{
    int fd = handle->fd;
    handle->fd = -1;
    handle->listed = 0;
    return fd < 0 ? 0 : close(fd);
}

void trace_site_leave(struct trace_site *site)
{
    for (size_t i = 0; i <= TRACE_HANDLES; i++)
        close_handle(&site->handles[i]);
    close(site->root);
}

bool trace_write_noise(const struct trace_site *site, int fd, uint64_t offset, size_t length)
{
    const unsigned char *data = site->noise + offset % (NOISE_SIZE - TRACE_TRANSFER_MAX);
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(fd, data + done, length - done, (off_t)(offset + done));
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

/* O_APPEND is left out: each write has the offset at which it landed. */
static int open_flags(const struct trace_record *event)
{
    unsigned flags = event->flags;
    if (event->op == TRACE_OPENDIR)
        return O_RDONLY | O_DIRECTORY;
    int access = flags & TRACE_READS ? O_RDWR : O_WRONLY;
    return (flags & TRACE_WRITES ? access : O_RDONLY) | (flags & TRACE_CREATES ? O_CREAT : 0) |
           (flags & TRACE_EXCLUSIVELY ? O_EXCL : 0) | (flags & TRACE_DIRECTLY ? O_DIRECT : 0) |
           (flags & TRACE_SYNCS_DATA ? O_DSYNC : 0) | (flags & TRACE_SYNCS_ALL ? O_SYNC : 0);
}

static int open_handle(const struct trace_site *site, struct trace_handle *handle,
                       const struct trace_record *event)
{
    struct trace_path_text buffer;
    close_handle(handle);
    handle->fd = openat(site->root, trace_path_text(site->index, event->path, &buffer),
                        open_flags(event) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, FILE_MODE);
    /* The recorded reads hold the kernel's readahead already. */
    if (handle->fd >= 0)
        posix_fadvise(handle->fd, 0, 0, POSIX_FADV_RANDOM);
    return handle->fd;
}

/* The names have other lengths than the real ones, so it goes by their number. */
static int list(struct trace_handle *handle, const struct trace_record *event)
{
    _Alignas(struct dirent64) char buffer[LISTING_BUFFER];
    if (event->offset == 0) {
        handle->listed = 0;
        lseek(handle->fd, 0, SEEK_SET);
    }
    handle->listed -= (int64_t)min_u64(event->length, INT32_MAX);
    while (handle->listed < 0 || event->length == 0) {
        ssize_t size = getdents64(handle->fd, buffer, sizeof buffer);
        if (size <= 0)
            return (int)size;
        for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(void *)(buffer + at))->d_reclen)
            handle->listed++;
    }
    return 0;
}

/* It never waits, as the order of the events has done that. The locks belong to the open file,
 * since all that were processes are now threads of one. */
static int lock(int fd, const struct trace_record *event)
{
    bool shared = event->flags & TRACE_LOCK_SHARED;
    bool exclusive = event->flags & TRACE_LOCK_EXCLUSIVE;
    struct flock range = {.l_type = exclusive ? F_WRLCK
                                    : shared  ? F_RDLCK
                                              : F_UNLCK,
                          .l_start = (off_t)event->offset,
                          .l_len = (off_t)event->length};
    int result =
        event->flags & TRACE_LOCK_FLOCK
            ? flock(fd, LOCK_NB | (exclusive ? LOCK_EX
                                   : shared  ? LOCK_SH
                                             : LOCK_UN))
            : fcntl(fd, event->flags & TRACE_LOCK_TEST ? F_OFD_GETLK : F_OFD_SETLK, &range);
    return result < 0 && errno == EAGAIN ? 0 : result;
}

static const struct timespec *times_of(const struct trace_record *event)
{
    static const struct timespec given[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = 1000000000}};
    return event->flags & TRACE_NOW ? NULL : given;
}

static int use_handle(const struct trace_site *site, struct trace_handle *handle,
                      const struct trace_record *event)
{
    struct stat status;
    int fd = handle->fd;
    switch (event->op) {
    case TRACE_STAT:
        if (event->flags & TRACE_SIZE_ONLY)
            return lseek(fd, 0, SEEK_END) < 0 ? -1 : 0;
        return fstat(fd, &status);
    case TRACE_CHMOD:
        return fchmod(fd, FOLDER_MODE);
    case TRACE_CHOWN:
        return fchown(fd, site->uid, site->gid);
    case TRACE_UTIME:
        return futimens(fd, times_of(event));
    case TRACE_TRUNCATE:
        return ftruncate(fd, (off_t)event->offset);
    case TRACE_FLUSH:
        return (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0 ? -1 : close(fd);
    case TRACE_READ:
        return (int)pread(fd, site->sink, event->length, (off_t)event->offset);
    case TRACE_WRITE:
        return trace_write_noise(site, fd, event->offset, event->length) ? 0 : -1;
    case TRACE_FSYNC:
        return fsync(fd);
    case TRACE_LIST:
        return list(handle, event);
    case TRACE_LOCK:
        return lock(fd, event);
    default:
        return 0;
    }
}

static int truncate_path(const struct trace_site *site, const char *path, uint64_t size)
{
    char whole[sizeof site->path + sizeof(struct trace_path_text)];
    snprintf(whole, sizeof whole, "%s/%s", site->path, path);
    return truncate(whole, (off_t)size);
}

static int use_path(const struct trace_site *site, const struct trace_record *event)
{
    struct trace_path_text buffers[2];
    const char *path = trace_path_text(site->index, event->path, &buffers[0]);
    const char *other = trace_path_text(site->index, event->other, &buffers[1]);
    int root = site->root;
    struct stat status;
    struct statfs space;
    char text[sizeof TRACE_LINK_TEXT];
    switch (event->op) {
    case TRACE_STAT:
        if (fstatat(root, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
            return 0;
        return event->flags & TRACE_MISSING && errno == ENOENT ? 0 : -1;
    case TRACE_ACCESS:
        return faccessat(root, path, R_OK, 0);
    case TRACE_READLINK:
        return (int)readlinkat(root, path, text, sizeof text);
    case TRACE_STATFS:
        return fstatfs(root, &space);
    case TRACE_CHMOD:
        return fchmodat(root, path, FOLDER_MODE, 0);
    case TRACE_CHOWN:
        return fchownat(root, path, site->uid, site->gid, AT_SYMLINK_NOFOLLOW);
    case TRACE_UTIME:
        return utimensat(root, path, times_of(event), AT_SYMLINK_NOFOLLOW);
    case TRACE_TRUNCATE:
        return truncate_path(site, path, event->offset);
    case TRACE_MKNOD:
        return mknodat(root, path, S_IFREG | FILE_MODE, 0);
    case TRACE_MKDIR:
        return mkdirat(root, path, FOLDER_MODE);
    case TRACE_SYMLINK:
        return symlinkat(TRACE_LINK_TEXT, root, path);
    case TRACE_LINK:
        return linkat(root, path, root, other, 0);
    case TRACE_UNLINK:
        return unlinkat(root, path, 0);
    case TRACE_RMDIR:
        return unlinkat(root, path, AT_REMOVEDIR);
    case TRACE_RENAME:
        return renameat(root, path, root, other);
    default:
        return 0;
    }
}

int trace_perform(struct trace_site *site, const struct trace_record *event)
{
    if (!event->handle)
        return use_path(site, event) < 0 ? errno : 0;
    struct trace_handle *handle = &site->handles[event->handle];
    int result;
    if (event->op == TRACE_OPEN || event->op == TRACE_OPENDIR || event->op == TRACE_CLOSE) {
        pthread_rwlock_wrlock(&handle->lock);
        result = event->op == TRACE_CLOSE ? close_handle(handle) : open_handle(site, handle, event);
    } else {
        pthread_rwlock_rdlock(&handle->lock);
        result = use_handle(site, handle, event);
    }
    int cause = result < 0 ? errno : 0;
    pthread_rwlock_unlock(&handle->lock);
    return cause;
}
