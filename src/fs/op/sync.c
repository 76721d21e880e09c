/* fsync, and the flush at each close. */
#include <errno.h>

#include "fs/loss.h"
#include "fs/op/lock.h"
#include "fs/open_file.h"

struct flushing {
    struct fs_op op;
    bool closing;
    uint64_t lock_owner;
};

static void flushed(struct fs_op *op)
{
    const struct flushing *flushing = (struct flushing *)op;
    struct open_file *open = op->open;
    int error = 0;
    if (op->request)
        error = flushing->closing ? loss_tell_close(open, op->caller) : loss_tell_fsync(open);
    if (!error && open_lost_lock(open))
        error = EIO;
    if (flushing->closing)
        locks_close_owner(op, flushing->lock_owner, error);
    else
        op_finish(op, error);
}

static void flush(struct fs_op *op)
{
    if (op->open->writable || op->open->created || !((struct flushing *)op)->closing)
        op_flush(op, op->node, flushed);
    else
        flushed(op);
}

static void start(const struct fs_caller *caller, struct open_file *open, bool closing,
                  uint64_t lock_owner)
{
    struct flushing *flushing = op_start_open(caller, open, sizeof *flushing);
    if (!flushing)
        return;
    kernel_note_use(open);
    flushing->closing = closing;
    flushing->lock_owner = lock_owner;
    op_await_locks(&flushing->op, flush);
}

void fs_flush(const struct fs_caller *caller, struct open_file *open, uint64_t lock_owner)
{
    start(caller, open, true, lock_owner);
}

void fs_fsync(const struct fs_caller *caller, struct open_file *open)
{
    fs_of(open->node)->stats->count.app_fsyncs++;
    start(caller, open, false, 0);
}
