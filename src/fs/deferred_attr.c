#include "fs/deferred_attr.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "base/log.h"
#include "fs/loss.h"
#include "fs/open_file.h"
#include "meta/access_cache.h"

/* Every filesystem can keep a time up to 2038. */
#define LATEST_TIME (INT32_MAX * SECOND)

struct deferral {
    struct fs_op op;
    struct deferred_attr attr;
};

static struct deferred_attr *attr_of(struct fs_op *op)
{
    return &((struct deferral *)op)->attr;
}

static bool is_owners(const struct node *node, const struct cred *cred)
{
    return node_on_own_filesystem(node) && node->attrs.server.uid == cred->uid;
}

void deferred_attr_note_success(const struct node *node, const struct cred *cred, unsigned fields)
{
    if (is_owners(node, cred))
        fs_of(node)->owner_may_set |= fields;
}

static bool may_wait(const struct node *node, const struct cred *cred, unsigned fields)
{
    const struct fs *fs = fs_of(node);
    return fs->state == FS_SERVING && !fs->options.sync && fs->tuning->values.dirty_age > 0 &&
           is_owners(node, cred) && !(fields & ~fs->owner_may_set);
}

static struct fs_op *start(struct open_file *open)
{
    struct deferral *deferral = op_start_open(NULL, open, sizeof *deferral);
    if (!deferral)
        return NULL;
    TAILQ_INIT(&deferral->attr.awaiting);
    open->node->open->deferred_attr = &deferral->attr;
    deferral->op.fs->deferred_attrs++;
    return &deferral->op;
}

static void finish(struct fs_op *op)
{
    op->node->open->deferred_attr = NULL;
    op->fs->deferred_attrs--;
    waiters_wake(op->fs->timers, &attr_of(op)->awaiting);
    op_finish(op, 0);
}

static void drain(struct fs_op *op);

static void go_on(struct fs_op *op)
{
    struct deferred_attr *attr = attr_of(op);
    if (!attr->due.fields) {
        finish(op);
        return;
    }
    bool hurried = attr->hurried || !TAILQ_EMPTY(&attr->awaiting);
    attr->asleep = &op->waiter;
    op_sleep(op, attr->due_since + (hurried ? 0 : op->fs->tuning->values.dirty_age), drain);
}

/* Nothing is lost with the attributes of a file that has been removed. */
static void answered(struct fs_op *op)
{
    struct node *node = op->node;
    int error = op->call.error;
    attr_of(op)->sent.fields = 0;
    if (op->call.set.fields & SET_MODE)
        access_forget(node);
    kernel_expire_attrs(node);
    if (!error) {
        deferred_attr_note_success(node, &op->cred, op->call.set.fields);
    } else if (error != ESTALE && error != ENOENT) {
        op->fs->owner_may_set = 0;
        log_error("%s%s: its mode or times could not be set: %s", op->fs->options.mountpoint,
                  node_path(node).text, strerror(error));
        loss_note(node, (struct range){0, 0}, error);
    }
    go_on(op);
}

static void send(struct fs_op *op, struct new_attr set, op_step *next)
{
    attr_of(op)->sent = set;
    op->call = (struct call){.op = OP_SETATTR, .state = op->open->state, .set = set};
    op_call(op, op->node, NULL, next);
}

static void resume_writing(struct fs_op *op)
{
    file_resume(op->node->file);
    answered(op);
}

static void drained(struct fs_op *op)
{
    struct new_attr set = attr_of(op)->due;
    attr_of(op)->due.fields = 0;
    if (set.fields) {
        file_pause(op->node->file);
        send(op, set, resume_writing);
    } else {
        finish(op);
    }
}

static void drain(struct fs_op *op)
{
    attr_of(op)->asleep = NULL;
    op_flush_data(op, op->node, drained);
}

/* If a WRITE has overtaken it, the mtime has been put back. And a server that will not take a
 * client's times may still stamp its own. */
static void create_finished(struct fs_op *op)
{
    struct call *call = &op->call;
    struct deferred_attr *attr = attr_of(op);
    const struct attr *after = &call->object.after;
    struct new_attr again = {.mode = call->set.mode};
    if (call->error == EPERM || call->error == EACCES || call->error == EINVAL) {
        again.fields = (call->set.fields & SET_MODE) | SET_ATIME_NOW | SET_MTIME_NOW;
        op->fs->owner_may_set = 0;
        call->error = 0;
        call->set.fields = 0;
    } else if (!call->error && after->size > 0 && after->mtime <= call->set.mtime) {
        again.fields = SET_MTIME_NOW;
    }
    attr->hurried |= again.fields != 0;
    new_attr_merge(&again, &attr->due);
    attr->due = again;
    answered(op);
}

/* The times are those of the creation, so that what the kernel is told now stays true. WRITEs go
 * beside it: an owner may write whatever the mode. */
bool deferred_attr_finish_create(struct open_file *open, unsigned fields, mode_t mode, int flags)
{
    struct node *node = open->node;
    const struct attr *made = &node->attrs.server;
    bool suits = may_wait(node, &open->cred, fields) && !(mode & ~(mode_t)ACCESSPERMS) &&
                 !(flags & (O_DIRECT | O_DSYNC)) && made->size == 0 && !node->open->deferred_attr;
    struct fs_op *op = suits ? start(open) : NULL;
    if (!op)
        return false;
    op->fs->stats->count.setattrs_deferred++;
    send(op,
         (struct new_attr){.fields = (fields & SET_MODE) | SET_ATIME | SET_MTIME,
                           .mode = mode,
                           .atime = made->ctime,
                           .mtime = made->ctime},
         create_finished);
    return true;
}

static struct open_file *creators_file(const struct node *node, const struct cred *cred)
{
    struct open_file *open = NULL;
    if (node->open)
        LIST_FOREACH(open, &node->open->files, link)
            if (open->created && open->kernels && cred_equal(&open->cred, cred))
                break;
    return open;
}

static unsigned fields_that_differ(const struct new_attr *set, const struct attr *attr)
{
    unsigned same = (set->mode == (attr->mode & ALLPERMS) ? SET_MODE : 0U) |
                    (set->uid == attr->uid ? SET_UID : 0U) | (set->gid == attr->gid ? SET_GID : 0U);
    return set->fields & ~same;
}

static bool is_plain_time(nanos time)
{
    return time >= 0 && time <= LATEST_TIME;
}

/* A right that is taken away must be gone before any later data arrives. */
static bool is_harmless(const struct new_attr *set, const struct attr *attr)
{
    mode_t mode = attr->mode & ALLPERMS;
    bool only_grants = !(set->mode & ~(mode_t)ACCESSPERMS) && (set->mode & mode) == mode;
    return !(set->fields & ~(unsigned)(SET_MODE | SET_ATIME | SET_MTIME)) &&
           (!(set->fields & SET_MODE) || only_grants) &&
           (!(set->fields & SET_ATIME) || is_plain_time(set->atime)) &&
           (!(set->fields & SET_MTIME) || is_plain_time(set->mtime));
}

bool deferred_attr_take(struct node *node, const struct cred *cred, const struct new_attr *set)
{
    struct fs *fs = fs_of(node);
    struct open_file *open = creators_file(node, cred);
    struct attr attr = node_attr(node);
    struct new_attr change = *set;
    change.fields = fields_that_differ(set, &attr);
    if (!open || node_time_left(node) == 0 || attr.mode & (S_ISUID | S_ISGID) ||
        !is_harmless(&change, &attr) || !may_wait(node, cred, change.fields))
        return false;
    if (!change.fields) {
        fs->stats->count.setattrs_skipped++;
        return true;
    }
    struct deferred_attr *deferred = node->open->deferred_attr;
    /* Whoever waits for the earlier changes must not be kept waiting by ever new ones. */
    if (deferred && !TAILQ_EMPTY(&deferred->awaiting))
        return false;
    struct fs_op *started = deferred ? NULL : start(open);
    if (!(deferred = node->open->deferred_attr))
        return false;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    deferred->changed_at = now.tv_sec * SECOND + now.tv_nsec;
    if (!deferred->due.fields)
        deferred->due_since = fs_now(fs);
    new_attr_merge(&deferred->due, &change);
    fs->stats->count.setattrs_deferred++;
    if (started)
        go_on(started);
    return true;
}

void deferred_attr_note_write(struct node *node)
{
    struct deferred_attr *deferred = node->open->deferred_attr;
    if (deferred) {
        deferred->due.fields &= ~(unsigned)SET_MTIME;
        deferred->sent.fields &= ~(unsigned)SET_MTIME;
    }
}
