#include "ctl/measure/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "base/timer.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"
#include "settings/table.h"

#define FIRST_PIECE (16 * KIB)
#define PIECE_BLOCK MIB
/* Short enough that Ctrl-C does not wait long for a piece to drain. */
#define PIECE_SECONDS 0.5
/* Times what the file holds: on a lossy link a short piece may have been lucky. */
#define PIECE_GROWTH 4
/* A file that was just closed can linger under a temporary name, until the mount hears of it. */
#define REMOVE_PATIENCE (5 * SECOND)

enum { OPEN_FOLDERS_MAX = 16 };

bool scratch_init(struct scratch *scratch, const struct mount *mount, struct error *error)
{
    *scratch = (struct scratch){0};
    struct stat status;
    if (stat(mount->path, &status) != 0)
        return error_set(error, "cannot reach %s: %s", mount->path, strerror(errno));
    if (S_ISDIR(status.st_mode)) {
        int length = snprintf(scratch->directory, sizeof scratch->directory,
                              "%s/.nfschunkctl-%016" PRIx64, mount->path, random_u64());
        return length < PATH_MAX || error_set(error, "the path of the directory is too long");
    }
    if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size < TRANSFER_MAX)
        return error_set(error,
                         "%s is nothing to measure with: name a directory, or a file of at least "
                         "%s and better many times that",
                         mount->path, format_size(TRANSFER_MAX).text);
    scratch->existing = mount->path;
    scratch->existing_size = (uint64_t)status.st_size;
    return true;
}

bool scratch_make(struct scratch *scratch, struct error *error)
{
    if (!scratch->made && mkdir(scratch->directory, 0700) != 0)
        return error_set(error,
                         "cannot make the scratch directory %s: %s; name a directory that you "
                         "may write to, or a large file to read",
                         scratch->directory, strerror(errno));
    scratch->made = true;
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    if (place->level && strncmp(path + place->base, ".nfs", 4) != 0)
        remove(path);
    return 0;
}

bool scratch_remove(const char *directory, struct error *error)
{
    if (!*directory || (access(directory, F_OK) != 0 && errno == ENOENT))
        return true;
    for (nanos deadline = 0;; usleep(10000)) {
        nftw(directory, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        if (rmdir(directory) == 0)
            return true;
        if (errno != ENOTEMPTY || (deadline && monotonic_now() > deadline))
            return error_set(error, "cannot remove %s: %s", directory, strerror(errno));
        if (!deadline)
            deadline = monotonic_now() + REMOVE_PATIENCE;
    }
}

struct scratch_path scratch_source(const struct scratch *scratch, uint64_t file_size, size_t stream)
{
    struct scratch_path path;
    if (scratch->existing)
        snprintf(path.text, sizeof path.text, "%s", scratch->existing);
    else
        snprintf(path.text, sizeof path.text, "%s/source%zu-%" PRIu64, scratch->directory, stream,
                 file_size);
    return path;
}

struct scratch_path scratch_target(const struct scratch *scratch, size_t stream)
{
    struct scratch_path path;
    snprintf(path.text, sizeof path.text, "%s/target%zu", scratch->directory, stream);
    return path;
}

struct scratch_path scratch_folder(const struct scratch *scratch, const char *name)
{
    struct scratch_path path;
    snprintf(path.text, sizeof path.text, "%s/%.16s", scratch->directory, name);
    return path;
}

static bool write_piece(int fd, struct payload *payload, uint64_t from, uint64_t to)
{
    for (; from < to; from += PIECE_BLOCK) {
        size_t length = (size_t)min_u64(PIECE_BLOCK, to - from);
        if (!write_fully(fd, payload_next(payload, length), length, from))
            return false;
    }
    return fsync(fd) == 0;
}

/* Writes return before they are sent, so only the rate of the last piece keeps the next in time. */
static uint64_t piece_size(const struct scratch *scratch, uint64_t written, nanos left)
{
    double bytes = fmin(scratch->write_rate * fmin(PIECE_SECONDS, to_seconds(left)),
                        PIECE_GROWTH * (double)written);
    return max_u64((uint64_t)bytes / FIRST_PIECE * FIRST_PIECE, FIRST_PIECE);
}

bool scratch_grow(struct scratch *scratch, const char *path, struct payload *payload,
                  uint64_t wanted, nanos deadline, uint64_t *size, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool ok = fd >= 0;
    for (nanos now; ok && *size < wanted && !interrupted() && (now = monotonic_now()) < deadline;) {
        uint64_t piece = min_u64(wanted - *size, piece_size(scratch, *size, deadline - now));
        ok = write_piece(fd, payload, *size, *size + piece);
        *size += piece;
        /* A short piece is mostly round trips, and says too little of the link. */
        double rate = (double)piece / to_seconds(monotonic_now() - now);
        scratch->write_rate = *size < wanted ? rate : fmax(rate, scratch->write_rate);
    }
    if (!ok)
        error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return ok;
}
