#include "ctl/measure/small_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/timer.h"
#include "ctl/util/interrupt.h"

/* The files have from one to SMALL_FILES times this size. */
enum { SIZE_STEP = 200 };

static const char originals[] = "originals";
static const char copies[] = "copies";

struct small_path {
    char text[PATH_MAX + NAME_MAX + 32];
};

static struct small_path path_of(const struct workload_job *job, const char *part, const char *name)
{
    struct small_path path;
    snprintf(path.text, sizeof path.text, "%s/%s/%s", job->folder, part, name);
    return path;
}

/* Keeps the errno of the first failure. */
static bool close_after(int fd, bool ok)
{
    int cause = errno;
    bool closed = close(fd) == 0;
    if (!ok)
        errno = cause;
    return ok && closed;
}

static bool write_file(const char *path, const void *data, size_t length)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && close_after(fd, write_fully(fd, data, length, 0));
}

static bool write_originals(const struct workload_job *job)
{
    bool ok = true;
    for (size_t i = 1; ok && i <= SMALL_FILES && !interrupted(); i++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", i);
        ok = write_file(path_of(job, originals, name).text,
                        payload_next(job->payload, i * SIZE_STEP), i * SIZE_STEP);
    }
    return ok;
}

static bool copy_file(const struct workload_job *job, const char *name)
{
    char data[SMALL_FILES * SIZE_STEP];
    struct small_path path = path_of(job, originals, name);
    struct stat status;
    if (lstat(path.text, &status) != 0)
        return false;
    size_t length = (size_t)min_u64((uint64_t)status.st_size, sizeof data);
    int fd = open(path.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && close_after(fd, read_fully(fd, data, length, 0)) &&
           write_file(path_of(job, copies, name).text, data, length);
}

static bool remove_copy(const struct workload_job *job, const char *name)
{
    return unlink(path_of(job, copies, name).text) == 0;
}

static enum run_outcome for_each_file(const struct workload_job *job, const char *part,
                                      bool (*act)(const struct workload_job *, const char *))
{
    DIR *listing = opendir(path_of(job, part, "").text);
    if (!listing)
        return RUN_FAILED;
    enum run_outcome outcome = RUN_COMPLETE;
    while (outcome == RUN_COMPLETE) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry && !errno)
            break;
        if (interrupted() || monotonic_now() > job->deadline)
            outcome = RUN_CUT_SHORT;
        else if (!entry || (entry->d_name[0] != '.' && !act(job, entry->d_name)))
            outcome = RUN_FAILED;
    }
    int cause = errno;
    closedir(listing);
    errno = cause;
    return outcome;
}

bool small_files_prepare(const struct workload_job *job, struct error *error)
{
    bool ok = mkdir(path_of(job, originals, "").text, 0700) == 0;
    if (!ok && errno == EEXIST) /* A run that was cut short has left copies. */
        ok = for_each_file(job, copies, remove_copy) != RUN_FAILED;
    else
        ok = ok && mkdir(path_of(job, copies, "").text, 0700) == 0 && write_originals(job);
    return ok || error_set(error, "cannot write in %s: %s", job->folder, strerror(errno));
}

enum run_outcome small_files_run(const struct workload_job *job, struct error *error)
{
    enum run_outcome outcome = for_each_file(job, originals, copy_file);
    if (outcome == RUN_COMPLETE)
        outcome = for_each_file(job, copies, remove_copy);
    if (outcome == RUN_FAILED)
        error_set(error, "the smallfiles workload failed: %s", strerror(errno));
    return outcome;
}
