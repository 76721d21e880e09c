#include "fs/operation.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "fs/open_file.h"
#include "fs/open_retry.h"
#include "fs/revalidate.h"
#include "meta/access_cache.h"

/*
 * Waiting callers are looked at this often. An interrupt would not do: it comes for harmless
 * signals, only once, and never for a process that closes its files as it dies.
 */
#define WATCHDOG_PERIOD (400 * MILLISECOND)
/* Such a process closes them one after another, and must not wait that long for each. */
#define VIGILANCE SECOND

/* Whoever reads the statistics opens the root and looks at it, which is no use of the mount. */
static void end_wait(struct fs_op *op, const struct fs_reply *reply)
{
    struct fs *fs = op->fs;
    nanos now = fs_now(fs);
    bool use = op->node != fs->meta.root || op->name || reply->kind == REPLY_LISTING;
    op->timed = false;
    timing_request_ended(&fs->stats->timing, use, now);
    if (use)
        activity_note(&fs->activity, op->node, op->caller, reply, op->started, now);
}

bool op_reply(struct fs_op *op, const struct fs_reply *reply)
{
    if (op->timed)
        end_wait(op, reply);
    struct kernel *kernel = op->fs->kernel;
    void *request = op->request;
    op->request = NULL;
    return request && kernel->reply(kernel, request, reply);
}

static void abandon(struct fs_op *op, int error)
{
    op_reply(op, &(struct fs_reply){.error = error});
    if (op->when_abandoned)
        op->when_abandoned(op);
}

void fs_abandon_callers(struct fs *fs)
{
    struct fs_op *op;
    struct fs_op *next;
    TAILQ_FOREACH_SAFE(op, &fs->ops, link, next)
        if (op->request)
            abandon(op, ENOTCONN);
}

bool fs_has_waiting_process(const struct fs *fs)
{
    const struct fs_op *op;
    TAILQ_FOREACH(op, &fs->ops, link)
        if (op->request && !op->background)
            return true;
    return false;
}

bool fs_notice_would_wait(const struct notice *notice)
{
    const struct fs_op *op;
    TAILQ_FOREACH(op, &fs_of(notice->node)->ops, link)
        if (op->node == notice->node && op->request && op->started <= notice->issued &&
            !range_empty(range_intersect(op->locked_pages, notice->range)))
            return true;
    return false;
}

void fs_interrupt(struct fs *fs, const void *request)
{
    struct fs_op *op;
    TAILQ_FOREACH(op, &fs->ops, link)
        if (op->request == request && op->when_interrupted)
            op->when_interrupted(op);
}

static bool release_dying_caller(struct fs_op *op)
{
    struct kernel *kernel = op->fs->kernel;
    bool dying = kernel->caller_state(kernel, op->caller) == CALLER_DYING;
    if (dying)
        abandon(op, EINTR);
    return dying;
}

static void watch_callers(struct timer *timer)
{
    struct fs *fs = CONTAINER_OF(timer, struct fs, watchdog);
    nanos now = fs_now(fs);
    bool vigilant = now < fs->vigilant_until;
    bool round_due = now >= fs->next_round;
    if (round_due)
        fs->next_round = now + WATCHDOG_PERIOD;
    bool waiting = false;
    struct fs_op *op;
    struct fs_op *next;
    TAILQ_FOREACH_SAFE(op, &fs->ops, link, next) {
        bool stalled = round_due && now - op->started >= WATCHDOG_PERIOD / 2;
        waiting |= op->request != NULL;
        if (!op->request || !(stalled || (vigilant && !op->watched)))
            continue;
        op->watched = true;
        if (stalled && op->when_stalled)
            op->when_stalled(op);
        if (op->request && (op->release_dying ? op->release_dying(op) : release_dying_caller(op)))
            fs->vigilant_until = now + VIGILANCE;
    }
    if (waiting)
        timer_arm(fs->timers, timer, fs->next_round);
}

static void watch(struct fs_op *op)
{
    struct fs *fs = op->fs;
    fs->watchdog.fire = watch_callers;
    if (!timer_armed(&fs->watchdog))
        timer_arm(fs->timers, &fs->watchdog, fs->next_round = op->started + WATCHDOG_PERIOD);
    if (op->started < fs->vigilant_until && fs->watchdog.due > op->started + MILLISECOND)
        timer_arm(fs->timers, &fs->watchdog, op->started + MILLISECOND);
}

static void *refuse(const struct fs_caller *caller, const struct node *node, int error)
{
    struct kernel *kernel = fs_of(node)->kernel;
    if (caller)
        kernel->reply(kernel, caller->request, &(struct fs_reply){.error = error});
    return NULL;
}

void *op_start_as(const struct fs_caller *caller, struct node *node, const struct cred *cred,
                  size_t size)
{
    struct fs *fs = fs_of(node);
    struct fs_op *op = calloc(1, size);
    if (!op)
        return refuse(caller, node, ENOMEM);
    op->fs = fs;
    op->started = fs_now(fs);
    op->cred = *cred;
    op->node = node_hold(node);
    op->housekeeping = !caller;
    op->news = KERNEL_IS_UNAWARE;
    TAILQ_INSERT_TAIL(&fs->ops, op, link);
    if (caller) {
        op->request = caller->request;
        op->caller = caller->thread;
        op->by_descriptor = cred != &caller->cred;
        op->timed = true;
        timing_request_began(&fs->stats->timing, op->started);
        watch(op);
    }
    return op;
}

bool name_too_long(const struct fs *fs, const char *name)
{
    return strlen(name) > min_u64(fs->tuning->limits.name_max, NAME_MAX);
}

void *op_start_lookup(const struct fs_caller *caller, struct node *dir, const char *name,
                      size_t size)
{
    if (name_too_long(fs_of(dir), name))
        return refuse(caller, dir, ENAMETOOLONG);
    struct fs_op *op = op_start_as(caller, dir, &caller->cred, size + strlen(name) + 1);
    if (op)
        op->name = memcpy((char *)op + size, name, strlen(name) + 1);
    return op;
}

void *op_start_open(const struct fs_caller *caller, struct open_file *open, size_t size)
{
    struct fs_op *op = op_start_as(caller, open->node, &open->cred, size);
    if (op)
        op->open = open_hold(open);
    return op;
}

void op_finish(struct fs_op *op, int error)
{
    if (op->request && error == ESTALE && !op->by_descriptor)
        retry_expect(op->fs, op->caller);
    op_reply(op, &(struct fs_reply){.error = error});
    TAILQ_REMOVE(&op->fs->ops, op, link);
    if (op->open)
        open_release(op->open);
    if (op->other)
        node_release(op->other);
    node_release(op->node);
    free(op);
}

void op_finish_call(struct fs_op *op)
{
    op_finish(op, op->call.error);
}

static void take_in(struct fs_op *op, struct node *node, const struct change_info *change)
{
    const struct call *call = &op->call;
    if (op_properties[call->op].changes)
        node_end_change(node, change, call->submitted);
    else if (change->has_after)
        node_observe(node, &change->after, call->submitted, op->news);
    if (call->error == ESTALE)
        node_went_stale(node);
    if (call->error == EOPNOTSUPP && op_properties[call->op].extension &&
        node_on_own_filesystem(node))
        op->fs->lacks[call->op] = true;
}

/* Whatever its error, the call may have made the name, or met it. */
static void note_name(const struct fs_op *op)
{
    const struct call *call = &op->call;
    if (op_properties[call->op].creates || (call->op == OP_LOOKUP && !call->error))
        dir_cache_note_name(op->subject, call->name);
    else if (call->op == OP_LINK || call->op == OP_RENAME)
        dir_cache_note_name(op->second_subject ? op->second_subject : op->subject, call->to_name);
}

static void call_done(struct call *call)
{
    struct fs_op *op = call->context;
    take_in(op, op->subject, &call->object);
    if (op->second_subject)
        take_in(op, op->second_subject, &call->other);
    note_name(op);
    op->next(op);
}

static void await_attr(struct fs_op *op, struct node *node, op_step *next)
{
    op->subject = node;
    waiter_enqueue(&node_deferred_attr(node)->awaiting, op_wait(op, next));
    node_hurry_attr(node);
}

static void call_again(struct fs_op *op)
{
    op_call(op, op->subject, NULL, op->after_attr);
}

static bool is_judged_by_mode(const struct call *call)
{
    return (call->op == OP_OPEN && !call->open.trusted) || call->op == OP_ACCESS ||
           op_properties[call->op].extension;
}

void op_call(struct fs_op *op, struct node *node, struct node *to_dir, op_step *next)
{
    struct call *call = &op->call;
    if (node_deferred_attr(node) && is_judged_by_mode(call) && !call->state) {
        op->after_attr = next;
        await_attr(op, node, call_again);
        return;
    }
    call->submitted = fs_now(op->fs);
    if (!op->request && !op->housekeeping) {
        call->error = EINTR;
        next(op);
        return;
    }
    call->cred = &op->cred;
    call->handle = &node->handle;
    if (to_dir)
        call->to_dir = &to_dir->handle;
    call->done = call_done;
    call->context = op;
    op->next = next;
    op->subject = node;
    op->second_subject = to_dir == node ? NULL : to_dir;
    if (op_properties[call->op].changes)
        attrs_begin_change(&node->attrs);
    if (op->second_subject)
        attrs_begin_change(&to_dir->attrs);
    op->fs->backend->submit(op->fs->backend, call);
}

static void wait_over(struct waiter *waiter)
{
    struct fs_op *op = CONTAINER_OF(waiter, struct fs_op, waiter);
    op->next(op);
}

struct waiter *op_wait(struct fs_op *op, op_step *next)
{
    op->next = next;
    op->waiter.done = wait_over;
    return &op->waiter;
}

static void notice_over(struct notice *notice)
{
    struct fs_op *op = CONTAINER_OF(notice, struct fs_op, notice);
    op->next(op);
}

struct notice *op_notice(struct fs_op *op, op_step *next)
{
    op->next = next;
    op->notice.done = notice_over;
    return &op->notice;
}

void op_sleep(struct fs_op *op, nanos until, op_step *next)
{
    waiter_wake_at(op->fs->timers, op_wait(op, next), until);
}

static void flush_data_again(struct fs_op *op)
{
    op_flush_data(op, op->subject, op->then);
}

void op_flush_data(struct fs_op *op, struct node *node, op_step *next)
{
    if (node->open && node->open->mapped_deferred) {
        op->subject = node;
        op->then = next;
        waiter_enqueue(&node->open->awaiting_write, op_wait(op, flush_data_again));
    } else if (node->file && !file_settled(node->file)) {
        file_flush(node->file, op_wait(op, next));
    } else {
        next(op);
    }
}

static void flush_again(struct fs_op *op)
{
    op_flush(op, op->subject, op->after_attr);
}

static void flush_attr(struct fs_op *op)
{
    if (node_deferred_attr(op->subject))
        await_attr(op, op->subject, flush_again);
    else
        op->after_attr(op);
}

void op_flush(struct fs_op *op, struct node *node, op_step *next)
{
    op->subject = node;
    op->after_attr = next;
    op_flush_data(op, node, flush_attr);
}

void op_await_locks(struct fs_op *op, op_step *next)
{
    struct file_locks *locks = &op->node->open->locks;
    if (locks->paused)
        waiter_enqueue(&locks->awaiting_recovery, op_wait(op, next));
    else
        next(op);
}

void op_revalidate(struct fs_op *op, op_step *next)
{
    struct node *node = op->node;
    struct counters *count = &op->fs->stats->count;
    op->call = (struct call){.op = OP_GETATTR};
    /* While our changes are in flight, their replies are the only attributes worth having. */
    if (node_time_left(node) > 0 || (node->attrs.changing > 0 && !node_is_dir(node))) {
        count->attr_hits++;
        next(op);
    } else {
        count->attr_misses++;
        op_call(op, node, NULL, next);
    }
}

static void rights_known(struct fs_op *op)
{
    struct call *call = &op->call;
    if (!call->error && !attrs_changed_since(&op->node->attrs, call->submitted))
        access_set(op->node, &op->cred, call->rights);
    if (!call->error && call->open.rights & ~call->rights)
        call->error = EACCES;
    op->then(op);
}

void op_check_rights(struct fs_op *op, unsigned rights, op_step *next)
{
    op->call = (struct call){.op = OP_ACCESS, .open.rights = rights};
    op->then = next;
    if (access_granted(op->node, &op->cred, rights))
        next(op);
    else
        op_call(op, op->node, NULL, rights_known);
}
