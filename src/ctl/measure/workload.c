#include "ctl/measure/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"
#include "base/timer.h"
#include "ctl/util/alloc.h"
#include "ctl/util/interrupt.h"

/* The descriptors are -1 where the workload has no use for them, and may be the same. */
struct workload_files {
    int in;
    int out;
    void *buffer;
};

bool workload_needs_source(enum workload workload)
{
    return workload != WORKLOAD_WRITE && workload_is_stream(workload);
}

bool workload_needs_target(enum workload workload)
{
    return workload == WORKLOAD_WRITE || workload == WORKLOAD_COPY;
}

bool workload_is_random(enum workload workload)
{
    return workload == WORKLOAD_RANDREAD || workload == WORKLOAD_RANDWRITE;
}

struct shuffle shuffle_start(uint64_t count, uint64_t seed)
{
    uint64_t mask = 0;
    while (mask < count - 1)
        mask = 2 * mask + 1;
    return (struct shuffle){count, mask, seed};
}

/* A congruential generator of full period over the next power of two, skipping what is too high. */
uint64_t shuffle_next(struct shuffle *shuffle)
{
    do
        shuffle->position =
            (shuffle->position * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407)) &
            shuffle->mask;
    while (shuffle->position >= shuffle->count);
    return shuffle->position;
}

static bool open_file(const char *path, int flags, int *fd, struct error *error)
{
    *fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    return *fd >= 0 || error_set(error, "cannot open %s: %s", path, strerror(errno));
}

static bool open_files(const struct workload_job *job, struct workload_files *files,
                       struct error *error)
{
    enum workload workload = job->cell->workload;
    if (workload == WORKLOAD_RANDWRITE)
        return open_file(job->source, O_WRONLY, &files->out, error);
    if (workload == WORKLOAD_REWRITE) {
        bool ok = open_file(job->source, O_RDWR, &files->in, error);
        files->out = files->in;
        return ok;
    }
    return (!workload_needs_source(workload) ||
            open_file(job->source, O_RDONLY, &files->in, error)) &&
           (!workload_needs_target(workload) ||
            open_file(job->target, O_WRONLY | O_CREAT | O_TRUNC, &files->out, error));
}

static bool move_block(const struct workload_job *job, const struct workload_files *files,
                       uint64_t offset, size_t length)
{
    if (files->in >= 0 && !read_fully(files->in, files->buffer, length, job->from + offset))
        return false;
    if (files->out < 0)
        return true;
    const void *data = files->in >= 0 ? files->buffer : payload_next(job->payload, length);
    uint64_t start = workload_needs_target(job->cell->workload) ? 0 : job->from;
    return write_fully(files->out, data, length, start + offset);
}

static enum run_outcome move_blocks(const struct workload_job *job,
                                    const struct workload_files *files)
{
    const struct measurement *cell = job->cell;
    uint64_t blocks = max_u64((job->to - job->from) / cell->block_size, 1);
    struct shuffle shuffle = shuffle_start(blocks, random_u64());
    for (uint64_t done = 0; done < job->bytes; done += cell->block_size) {
        if (interrupted() || monotonic_now() > job->deadline)
            return RUN_CUT_SHORT;
        uint64_t offset =
            workload_is_random(cell->workload) ? shuffle_next(&shuffle) * cell->block_size : done;
        if (!move_block(job, files, offset, (size_t)min_u64(cell->block_size, job->bytes - done)))
            return RUN_FAILED;
        if (cell->think_time)
            sleep_until(monotonic_now() + cell->think_time);
    }
    return files->out < 0 || fsync(files->out) == 0 ? RUN_COMPLETE : RUN_FAILED;
}

static enum run_outcome run_alone(const struct workload_job *job, struct run *run,
                                  struct error *error)
{
    *run = (struct run){.bytes = job->bytes};
    struct workload_files files = {-1, -1, allocate((size_t)job->cell->block_size)};
    enum run_outcome outcome = RUN_FAILED;
    bool opened = open_files(job, &files, error);
    run->began = monotonic_now();
    if (opened && (outcome = move_blocks(job, &files)) == RUN_FAILED)
        error_set(error, "the %s workload failed: %s", workload_name(job->cell->workload),
                  strerror(errno));
    if (files.out >= 0)
        close(files.out);
    if (files.in >= 0 && files.in != files.out)
        close(files.in);
    run->elapsed = max_i64(monotonic_now() - run->began, 1);
    free(files.buffer);
    return outcome;
}

struct second_stream {
    const struct workload_job *job;
    struct run run;
    enum run_outcome outcome;
    struct error error;
};

static void *run_second(void *context)
{
    struct second_stream *second = context;
    second->outcome = run_alone(second->job, &second->run, &second->error);
    return NULL;
}

enum run_outcome workload_run(const struct workload_job *job, struct run *run, struct error *error)
{
    if (!job->beside)
        return run_alone(job, run, error);
    struct second_stream second = {.job = job->beside};
    pthread_t thread;
    int cause = thread_start(&thread, run_second, &second);
    if (cause) {
        error_set(error, "cannot start a thread: %s", strerror(cause));
        return RUN_FAILED;
    }
    enum run_outcome outcome = run_alone(job, run, error);
    pthread_join(thread, NULL);
    run->bytes += second.run.bytes;
    run->elapsed = max_i64(run->elapsed, second.run.elapsed);
    if (second.outcome == RUN_FAILED)
        *error = second.error;
    return second.outcome > outcome ? second.outcome : outcome;
}
