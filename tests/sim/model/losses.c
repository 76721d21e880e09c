/* A file whose WRITEs the server refuses now and then. Somebody must hear of each loss. */
#include "model.h"

static struct full_file {
    char path[PATH_BYTES];
    const struct object *object;
    struct rwlock turn;
} files[CLIENTS];

void losses_start(struct object *dir)
{
    for (size_t i = 0; i < CLIENTS; i++) {
        sprintf(files[i].path, "dir/full%zu", i);
        struct object *object = server_make(dir, strchr(files[i].path, '/') + 1, S_IFREG);
        object->refusal_odds = 2 << draw(3);
        files[i].object = object;
    }
}

static bool reports_loss(int result, const char *call, const struct full_file *full)
{
    if (result != -ENOSPC)
        succeeded(result, call, full->path);
    return result == -ENOSPC;
}

/* Through a descriptor that may be younger than the loss. */
static void sync_later(struct process *process, const struct full_file *full, struct range range)
{
    struct file *file;
    int flags = one_in(2) ? O_RDONLY : O_RDWR;
    if (!succeeded(sys_open(process->kernel, full->path, flags, &file), "open", full->path))
        return;
    if (!reports_loss(sys_fsync(file), "fsync", full) && !halted &&
        memcmp(full->object->disk.bytes + range.start, process->buffer, range_length(range)) != 0)
        fail_seed("thread %d: fsync of %s succeeds, and nobody has heard of its loss", current->id,
                  full->path);
    reports_loss(sys_close(file), "close", full);
}

/* The writer keeps the file open, closes it, exits or is killed. Only a close tells it anything. */
static void write_and_sync(struct process *process, const struct full_file *full, struct file *file)
{
    uint64_t offset = draw(extent / 2);
    struct range range = {offset, offset + 1 + draw_scaled(extent / 4)};
    fill(process->buffer, range_length(range), draw(UINT64_MAX));
    int result = sys_write(file, offset, process->buffer, range_length(range));
    bool owed = !reports_loss(result, "write", full) && result > 0;
    bool closes_first = one_in(2);
    current->exiting = closes_first && one_in(2);
    if (closes_first && reports_loss(sys_close(file), "close", full))
        owed &= current->exiting;
    process->mortal = false;
    thread_renew();
    if (one_in(2))
        thread_sleep((nanos)draw(10 * SECOND));
    if (owed)
        sync_later(process, full, range);
    if (!closes_first)
        reports_loss(sys_close(file), "close", full);
}

void write_to_full_disk(struct process *process)
{
    struct full_file *full = &files[process->mount->index];
    struct file *file;
    int flags = one_in(2) ? O_WRONLY : O_RDWR;
    flags |= one_in(8) ? O_DIRECT : 0;
    rwlock_take(&full->turn, true);
    if (succeeded(sys_open(process->kernel, full->path, flags, &file), "open", full->path))
        write_and_sync(process, full, file);
    rwlock_release(&full->turn);
}
