#include "fs/op/lock.h"

#include <errno.h>
#include <sys/file.h>

#include "base/log.h"
#include "fs/operations.h"
#include "fs/pages.h"

struct locking_op {
    struct request request;
    struct lock_change change;
    int close_error; /* What the close that it is part of has to report. */
};

static struct locking_op *op_of(struct lock_change *change)
{
    return CONTAINER_OF(change, struct locking_op, change);
}

static struct node *locked_node(struct file_locks *locks)
{
    return CONTAINER_OF(locks, struct open_node, locks)->node;
}

static void go_on(struct request *request)
{
    lock_change_continue(&((struct locking_op *)request)->change);
}

static void commit(struct request *request)
{
    request_flush(request, go_on);
}

static void write_back(struct lock_change *change)
{
    struct request *request = &op_of(change)->request;
    if (usage_may_be_dirtied(request->node->usage))
        pages_drop(request, WHOLE_FILE, commit); /* Which writes mapped pages back. */
    else
        commit(request);
}

static void forget_attributes(struct request *request)
{
    pages_expire_attrs(request->node);
    go_on(request);
}

/* Times are too coarse to show a same-size overwrite, so nothing cached is trusted. */
static void forget_contents(struct request *request)
{
    struct node *node = request->node;
    node->attrs.expired |= request->call.error != 0;
    file_invalidate(node->file);
    pages_drop(request, WHOLE_FILE, forget_attributes);
}

static void revalidate(struct request *request)
{
    request->call = (struct call){.op = OP_GETATTR};
    request_call(request, request->node, NULL, forget_contents);
}

static void refresh(struct lock_change *change)
{
    request_flush(&op_of(change)->request, revalidate);
}

static bool abandoned(struct lock_change *change)
{
    return !op_of(change)->request.req;
}

static void answer_test(fuse_req_t req, const struct lock *holder)
{
    struct flock answer = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
    if (holder) {
        answer.l_type = holder->exclusive ? F_WRLCK : F_RDLCK;
        answer.l_start = (off_t)min_u64(holder->range.start, INT64_MAX);
        answer.l_len = holder->range.end > INT64_MAX ? 0 : (off_t)range_length(holder->range);
        answer.l_pid = holder->pid;
    }
    fuse_reply_lock(req, &answer);
}

static void done(struct lock_change *change, int error)
{
    struct locking_op *op = op_of(change);
    if (change->action == LOCK_TEST && op->request.req && (!error || error == EAGAIN))
        answer_test(request_take(&op->request), error ? &change->lock : NULL);
    if (error == ESTALE)
        node_went_stale(op->request.node);
    request_finish(&op->request, op->close_error ? op->close_error : error);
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
    struct open_file *open = lock->open;
    if (node->fs->state == FS_SERVING)
        log_error("%s%s: the server may have lost the lock of process %d, which gets EIO until it "
                  "unlocks",
                  node->fs->options.mountpoint, node_path(node).text, lock->pid);
    if (lock->exclusive)
        file_abandon(node->file, lock->range, EIO); /* It could land on the next holder's data. */
    open->sync_error = EIO;                         /* In case it unlocks before any I/O. */
    pages_outdate(node);                            /* So that reads come here. */
}

static void print_setting(struct tuning_listener *listener, FILE *out)
{
    static const char *const names[] = {
        [LOCKING_AUTO] = "auto", [LOCKING_SERVER] = "server", [LOCKING_LOCAL] = "local"};
    const struct fs *fs = CONTAINER_OF(listener, struct fs, lock_setting);
    fprintf(out, "lock=%s\n", names[fs->locks.in_force]);
}

void locks_start(struct fs *fs)
{
    static const struct lock_hooks hooks = {write_back, refresh,   abandoned, done,
                                            pause_io,   resume_io, lost};
    lock_queue_init(&fs->locks, fs->backend, fs->timers, &hooks, fs->options.locking,
                    fs->options.source);
    fs->lock_setting.print_settings = print_setting;
    tuning_listen(fs->tuning, &fs->lock_setting);
}

void locks_stop(struct fs *fs)
{
    tuning_unlisten(fs->tuning, &fs->lock_setting);
    lock_queue_destroy(&fs->locks);
}

void locks_await_certainty(struct request *request, request_step *next)
{
    struct file_locks *locks = &request->node->usage->locks;
    if (locks->paused)
        waiter_enqueue(&locks->awaiting_recovery, request_wait(request, next));
    else
        next(request);
}

bool locks_lost(const struct open_file *open)
{
    return file_locks_lost(&open->node->usage->locks, open);
}

static void interrupt(fuse_req_t req, void *change)
{
    (void)req;
    lock_change_interrupt(change);
}

/* False if memory ran out. */
static bool start(fuse_req_t req, struct open_file *open, struct lock_change change,
                  int close_error)
{
    struct locking_op *op = request_start_open(req, open, sizeof *op);
    if (!op)
        return false;
    op->close_error = close_error;
    op->change = change;
    op->change.lock.open = open;
    op->change.lock.state = open->state;
    if (req)
        fuse_req_interrupt_func(req, interrupt, &op->change);
    lock_change_start(&op->change, &open->node->usage->locks);
    return true;
}

static struct lock_change fcntl_change(const struct fuse_file_info *info, const struct flock *lock)
{
    uint64_t from = (uint64_t)lock->l_start;
    return (struct lock_change){
        .action = lock->l_type == F_UNLCK ? LOCK_RELEASE : LOCK_TAKE,
        .lock = {.owner = info->lock_owner,
                 .range = {from, lock->l_len ? from + (uint64_t)lock->l_len : UINT64_MAX},
                 .exclusive = lock->l_type == F_WRLCK,
                 .pid = lock->l_pid}};
}

void op_getlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, struct flock *lock)
{
    (void)ino;
    struct lock_change change = fcntl_change(info, lock);
    change.action = LOCK_TEST;
    start(req, open_of(info), change, 0);
}

void op_setlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, struct flock *lock,
              int blocking)
{
    (void)ino;
    struct lock_change change = fcntl_change(info, lock);
    change.blocking = blocking;
    start(req, open_of(info), change, 0);
}

void op_flock(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, int operation)
{
    (void)ino;
    struct lock_change change = {.action = operation & LOCK_UN ? LOCK_RELEASE : LOCK_TAKE,
                                 .lock = {.owner = info->lock_owner,
                                          .range = WHOLE_FILE,
                                          .exclusive = operation & LOCK_EX,
                                          .is_flock = true,
                                          .pid = fuse_req_ctx(req)->pid},
                                 .blocking = !(operation & LOCK_NB)};
    start(req, open_of(info), change, 0);
}

void locks_close_owner(struct request *request, uint64_t owner, int error)
{
    struct lock_change change = {.action = LOCK_RELEASE,
                                 .lock = {.owner = owner, .range = WHOLE_FILE}};
    if (!file_locks_idle(&request->node->usage->locks))
        start(request_take(request), request->open, change, error);
    request_finish(request, error);
}

void locks_close_file(struct open_file *open)
{
    struct lock_change change = {.action = LOCK_RELEASE_OPEN, .lock.range = WHOLE_FILE};
    if (!file_locks_idle(&open->node->usage->locks) && !start(NULL, open, change, 0))
        open_hold(open); /* Out of memory: its locks stay, and they refer to it. */
}
