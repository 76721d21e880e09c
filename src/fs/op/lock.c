#include "fs/op/lock.h"

#include <errno.h>

#include "base/log.h"
#include "fs/open_file.h"
#include "fs/revalidate.h"

struct lock_op {
    struct fs_op op;
    struct lock_change change;
    int close_error; /* What the close that it is part of has to report. */
};

static struct fs_op *op_of(struct lock_change *change)
{
    return &CONTAINER_OF(change, struct lock_op, change)->op;
}

static struct lock_change *change_of(struct fs_op *op)
{
    return &((struct lock_op *)op)->change;
}

static struct node *locked_node(struct file_locks *locks)
{
    return CONTAINER_OF(locks, struct open_node, locks)->node;
}

static void go_on(struct fs_op *op)
{
    lock_change_continue(change_of(op));
}

static void commit(struct fs_op *op)
{
    op_flush(op, op->node, go_on);
}

static void write_back(struct lock_change *change)
{
    struct fs_op *op = op_of(change);
    if (kernel_may_dirty_pages(op->node))
        kernel_drop_pages(op->node, WHOLE_FILE, op_notice(op, commit));
    else
        commit(op);
}

static void forget_attributes(struct fs_op *op)
{
    kernel_expire_attrs(op->node);
    go_on(op);
}

static void correct_size(struct fs_op *op)
{
    kernel_correct_size(op->node, op->caller, op_notice(op, forget_attributes));
}

/* Times are too coarse to show a same-size overwrite, so nothing cached is trusted. */
static void forget_contents(struct fs_op *op)
{
    op->node->attrs.expired |= op->call.error != 0;
    file_invalidate(op->node->file);
    kernel_drop_pages(op->node, WHOLE_FILE, op_notice(op, correct_size));
}

static void revalidate(struct fs_op *op)
{
    op->call = (struct call){.op = OP_GETATTR};
    op_call(op, op->node, NULL, forget_contents);
}

static void refresh(struct lock_change *change)
{
    op_flush(op_of(change), op_of(change)->node, revalidate);
}

static bool abandoned(struct lock_change *change)
{
    return !op_of(change)->request;
}

static void done(struct lock_change *change, int error)
{
    struct fs_op *op = op_of(change);
    int close_error = ((struct lock_op *)op)->close_error;
    if (change->action == LOCK_TEST && (!error || error == EAGAIN)) {
        const struct lock *lock = &change->lock;
        struct fs_lock holder = {.type = lock->exclusive ? FS_EXCLUSIVE : FS_SHARED,
                                 .range = lock->range,
                                 .pid = lock->pid};
        op_reply(op, &(struct fs_reply){.kind = REPLY_LOCK,
                                        .holder = error ? holder : (struct fs_lock){0}});
    }
    if (error == ESTALE)
        node_went_stale(op->node);
    op_finish(op, close_error ? close_error : error);
}

static void pause_io(struct file_locks *locks)
{
    file_pause(locked_node(locks)->file);
}

static void resume_io(struct file_locks *locks)
{
    file_resume(locked_node(locks)->file);
}

static void lost(struct file_locks *locks, const struct lock *lock)
{
    struct node *node = locked_node(locks);
    const struct fs *fs = fs_of(node);
    struct open_file *open = lock->open;
    if (fs->state == FS_SERVING)
        log_error("%s%s: the server may have lost the lock of process %d, which gets EIO until it "
                  "unlocks",
                  fs->options.mountpoint, node_path(node).text, lock->pid);
    if (lock->exclusive)
        file_abandon(node->file, lock->range, EIO); /* It could land on the next holder's data. */
    open->sync_error = EIO;                         /* In case it unlocks before any I/O. */
    kernel_outdate(node);                           /* So that reads come here. */
}

const struct lock_hooks fs_lock_hooks = {write_back, refresh,   abandoned, done,
                                         pause_io,   resume_io, lost};

static void interrupt(struct fs_op *op)
{
    lock_change_interrupt(change_of(op));
}

/* False if memory ran out. */
static bool start(const struct fs_caller *caller, struct open_file *open, struct lock_change change,
                  int close_error)
{
    struct lock_op *lock_op = op_start_open(caller, open, sizeof *lock_op);
    if (!lock_op)
        return false;
    lock_op->op.when_interrupted = interrupt;
    lock_op->close_error = close_error;
    lock_op->change = change;
    lock_op->change.lock.open = open;
    lock_op->change.lock.state = open->state;
    lock_change_start(&lock_op->change, &open->node->open->locks);
    return true;
}

static struct lock_change change_to(const struct fs_lock *lock, bool blocking)
{
    return (struct lock_change){.action = lock->type == FS_UNLOCKED ? LOCK_RELEASE : LOCK_TAKE,
                                .lock = {.owner = lock->owner,
                                         .range = lock->range,
                                         .exclusive = lock->type == FS_EXCLUSIVE,
                                         .pid = lock->pid},
                                .blocking = blocking};
}

void fs_getlk(const struct fs_caller *caller, struct open_file *open, const struct fs_lock *lock)
{
    struct lock_change change = change_to(lock, false);
    change.action = LOCK_TEST;
    start(caller, open, change, 0);
}

void fs_setlk(const struct fs_caller *caller, struct open_file *open, const struct fs_lock *lock,
              bool blocking)
{
    start(caller, open, change_to(lock, blocking), 0);
}

void fs_flock(const struct fs_caller *caller, struct open_file *open, const struct fs_lock *lock,
              bool blocking)
{
    struct lock_change change = change_to(lock, blocking);
    change.lock.is_flock = true;
    start(caller, open, change, 0);
}

void locks_close_owner(struct fs_op *op, uint64_t owner, int error)
{
    if (!file_locks_idle(&op->node->open->locks)) {
        struct fs_caller caller = {.request = op->request, .thread = op->caller};
        op->request = NULL;
        start(caller.request ? &caller : NULL, op->open,
              change_to(&(struct fs_lock){.range = WHOLE_FILE, .owner = owner}, false), error);
    }
    op_finish(op, error);
}

void locks_close_file(struct open_file *open)
{
    struct lock_change change = {.action = LOCK_RELEASE_OPEN, .lock.range = WHOLE_FILE};
    if (!file_locks_idle(&open->node->open->locks) && !start(NULL, open, change, 0))
        open_hold(open); /* Out of memory: its locks stay, and they refer to it. */
}
