#include "ctl/trace/prepare.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/timer.h"
#include "ctl/util/alloc.h"
#include "ctl/util/interrupt.h"

/* A file that was just closed can linger under a temporary name, until the mount hears of it. */
#define REMOVE_PATIENCE (5 * SECOND)
/* Writes return before they are sent, and Ctrl-C has to wait for those. */
#define SYNC_EVERY (8 * MIB)

/* Null unless the trace found just this in `folder`. */
static const struct trace_found *match(const struct trace_index *index,
                                       const struct trace_found *folder, const char *name,
                                       const struct stat *status)
{
    uint64_t number;
    const struct trace_found *found =
        folder && parse_count(name, &number) ? trace_found_named(index, number) : NULL;
    if (!found || found == index->found || &index->found[found->parent] != folder)
        return NULL;
    /* A symbolic link is made anew, so that none leads anywhere. */
    bool same = found->type == TRACE_FOLDER
                    ? S_ISDIR(status->st_mode)
                    : found->type == TRACE_FILE && S_ISREG(status->st_mode) &&
                          status->st_nlink == 1 && (uint64_t)status->st_size == found->size;
    return same ? found : NULL;
}

static bool remove_name(int parent, const char *name, bool is_folder)
{
    nanos deadline = monotonic_now() + REMOVE_PATIENCE;
    while (unlinkat(parent, name, is_folder ? AT_REMOVEDIR : 0) != 0 && errno != ENOENT) {
        if ((errno != ENOTEMPTY && errno != EBUSY) || monotonic_now() > deadline)
            return false;
        usleep(10000);
    }
    return true;
}

/* Removes from a folder what does not belong there, which is all if `found` is null. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree. */
static bool prune(const struct trace_index *index, int parent, const char *name,
                  const struct trace_found *found, bool *present)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return false;
    bool ok = true;
    for (const struct dirent *entry; ok && !interrupted() && (entry = readdir(listing));) {
        struct stat status;
        if (entry->d_name[0] == '.' || fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        const struct trace_found *child = match(index, found, entry->d_name, &status);
        if (S_ISDIR(status.st_mode))
            ok = prune(index, fd, entry->d_name, child, present);
        if (child)
            present[child - index->found] = true;
        else if (ok && !interrupted())
            ok = remove_name(fd, entry->d_name, S_ISDIR(status.st_mode));
    }
    int cause = errno;
    closedir(listing);
    errno = cause;
    return ok;
}

static bool make_file(const struct trace_site *site, const char *path,
                      const struct trace_found *found)
{
    int fd = openat(site->root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = fd >= 0;
    for (uint64_t at = 0; ok && at < found->filled && !interrupted(); at += TRACE_TRANSFER_MAX)
        ok = (at == 0 || at % SYNC_EVERY || fsync(fd) == 0) &&
             trace_write_noise(site, fd, at, min_u64(found->filled - at, TRACE_TRANSFER_MAX));
    if (ok && found->size > found->filled && !interrupted())
        ok = ftruncate(fd, (off_t)found->size) == 0;
    int cause = errno;
    if (fd >= 0 && close(fd) != 0)
        return false;
    errno = cause;
    return ok;
}

static bool make(const struct trace_site *site, const struct trace_found *found,
                 struct error *error)
{
    struct trace_path_text buffer;
    const char *path = trace_found_text(site->index, found, &buffer);
    bool ok = found->type == TRACE_FILE     ? make_file(site, path, found)
              : found->type == TRACE_FOLDER ? mkdirat(site->root, path, 0700) == 0
                                            : symlinkat(TRACE_LINK_TEXT, site->root, path) == 0;
    return ok || error_set(error, "cannot make %s/%s: %s", site->path, path, strerror(errno));
}

bool trace_prepare(struct trace_site *site, struct error *error)
{
    const struct trace_index *index = site->index;
    bool *present = allocate(index->found_count);
    bool ok = prune(index, site->root, ".", index->found, present) ||
              error_set(error, "cannot clear %s: %s", site->path, strerror(errno));
    for (size_t i = 1; ok && i < index->found_count && !interrupted(); i++)
        ok = present[i] || make(site, &index->found[i], error);
    free(present);
    return ok && (!interrupted() || error_set(error, "interrupted"));
}
