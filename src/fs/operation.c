#include "fs/operation.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "fs/open_file.h"
#include "fuse/caller.h"

/*
 * Waiting callers are looked at this often. INTERRUPT would not do: it comes for harmless signals,
 * only once, and never for a process that closes its files as it dies.
 */
#define WATCHDOG_PERIOD (400 * MILLISECOND)

static void abandon(struct request *request, int error)
{
    fuse_req_t req = request_take(request);
    if (req)
        fuse_reply_err(req, error);
    struct fs *fs = request->fs;
    if (req && error == ESTALE)
        fs->retriers[fs->next_retrier++ % RETRIERS] = request->caller;
}

bool request_is_retry(const struct request *request)
{
    bool found = request->caller == 0; /* Out of sight, so it may be. */
    for (pid_t *slot = request->fs->retriers; slot < request->fs->retriers + RETRIERS; slot++) {
        found |= *slot == request->caller;
        *slot = *slot == request->caller ? 0 : *slot;
    }
    return found;
}

void requests_abandon(struct fs *fs, int error)
{
    struct request *request;
    TAILQ_FOREACH(request, &fs->requests, link)
        abandon(request, error);
}

static void watch_callers(struct timer *timer)
{
    struct fs *fs = CONTAINER_OF(timer, struct fs, watchdog);
    nanos now = fs_now(fs);
    bool waiting = false;
    struct request *request;
    TAILQ_FOREACH(request, &fs->requests, link) {
        if (request->req && now - request->started >= WATCHDOG_PERIOD / 2) {
            if (request->when_stalled)
                request->when_stalled(request);
            if (request->req && caller_is_dying(request->caller))
                abandon(request, EINTR);
        }
        waiting |= request->req != NULL;
    }
    if (waiting)
        timer_arm(fs->timers, timer, now + WATCHDOG_PERIOD);
}

static struct request *start(fuse_req_t req, struct node *node, const struct cred *cred,
                             size_t size)
{
    struct fs *fs = node->fs;
    struct request *request = calloc(1, size);
    if (!request) {
        if (req)
            fuse_reply_err(req, ENOMEM);
        return NULL;
    }
    request->fs = fs;
    request->req = req;
    request->caller = req ? fuse_req_ctx(req)->pid : 0;
    request->started = fs_now(fs);
    request->cred = *cred;
    request->node = node_hold(node);
    request->housekeeping = !req;
    request->kernel = KERNEL_IS_UNAWARE;
    TAILQ_INSERT_TAIL(&fs->requests, request, link);
    if (req && !timer_armed(&fs->watchdog)) {
        fs->watchdog.fire = watch_callers;
        timer_arm(fs->timers, &fs->watchdog, request->started + WATCHDOG_PERIOD);
    }
    return request;
}

void *request_start(fuse_req_t req, fuse_ino_t ino, size_t size)
{
    struct cred cred = caller_cred(req);
    return request_start_as(req, ino, &cred, size);
}

void *request_start_as(fuse_req_t req, fuse_ino_t ino, const struct cred *cred, size_t size)
{
    return start(req, node_of(fs_of(req), ino), cred, size);
}

bool name_too_long(const struct fs *fs, const char *name)
{
    return strlen(name) > min_u64(fs->tuning->limits.name_max, NAME_MAX);
}

void *request_start_named(fuse_req_t req, fuse_ino_t dir, const char *name, size_t size)
{
    if (name_too_long(fs_of(req), name)) {
        fuse_reply_err(req, ENAMETOOLONG);
        return NULL;
    }
    struct request *request = request_start(req, dir, size + strlen(name) + 1);
    if (request)
        request->name = memcpy((char *)request + size, name, strlen(name) + 1);
    return request;
}

void *request_start_open(fuse_req_t req, struct open_file *open, size_t size)
{
    struct request *request = start(req, open->node, open->cred, size);
    if (request)
        request->open = open_hold(open);
    return request;
}

void *request_start_housekeeping(struct node *node, const struct cred *cred, size_t size)
{
    return start(NULL, node, cred, size);
}

fuse_req_t request_take(struct request *request)
{
    fuse_req_t req = request->req;
    request->req = NULL;
    return req;
}

void request_finish(struct request *request, int error)
{
    abandon(request, error);
    TAILQ_REMOVE(&request->fs->requests, request, link);
    if (request->open)
        open_release(request->open);
    if (request->other)
        node_release(request->other);
    node_release(request->node);
    free(request);
}

static void take_report(struct request *request, struct node *node,
                        const struct change_info *report)
{
    const struct call *call = &request->call;
    if (op_properties[call->op].changes)
        node_end_change(node, report, call->submitted);
    else if (report->has_after)
        node_observe(node, &report->after, call->submitted, request->kernel);
    if (report->has_after && report->after.nlink > 0 &&
        !attrs_overtaken(&node->attrs, call->submitted))
        node->name_removed = false;
    if (call->error == ESTALE)
        node_went_stale(node);
}

static void call_done(struct call *call)
{
    struct request *request = call->context;
    take_report(request, request->subject, &call->object);
    if (request->second_subject)
        take_report(request, request->second_subject, &call->other);
    request->next(request);
}

void request_call(struct request *request, struct node *node, struct node *to_dir,
                  request_step *next)
{
    struct call *call = &request->call;
    if (!request->req && !request->housekeeping) {
        call->error = EINTR;
        call->submitted = fs_now(request->fs);
        next(request);
        return;
    }
    call->cred = &request->cred;
    call->handle = &node->handle;
    if (to_dir)
        call->to_dir = &to_dir->handle;
    call->done = call_done;
    call->context = request;
    call->submitted = fs_now(request->fs);
    request->next = next;
    request->subject = node;
    request->second_subject = to_dir == node ? NULL : to_dir;
    if (op_properties[call->op].changes)
        attrs_begin_change(&node->attrs);
    if (request->second_subject)
        attrs_begin_change(&to_dir->attrs);
    request->fs->backend->submit(request->fs->backend, call);
}

static void wait_over(struct waiter *waiter)
{
    struct request *request = CONTAINER_OF(waiter, struct request, waiter);
    timer_cancel(request->fs->timers, &request->timer);
    request->next(request);
}

struct waiter *request_wait(struct request *request, request_step *next)
{
    request->next = next;
    request->waiter.done = wait_over;
    return &request->waiter;
}

static void sleep_over(struct timer *timer)
{
    struct request *request = CONTAINER_OF(timer, struct request, timer);
    waiter_cancel(request->fs->timers, &request->waiter);
    request->next(request);
}

void request_sleep(struct request *request, nanos until, request_step *next)
{
    request->next = next;
    request->timer.fire = sleep_over;
    timer_arm(request->fs->timers, &request->timer, until);
}

void request_flush(struct request *request, request_step *next)
{
    request_flush_node(request, request->node, next);
}

void request_flush_node(struct request *request, struct node *node, request_step *next)
{
    struct cached_file *file = node->file;
    if (file && !file_settled(file))
        file_flush(file, request_wait(request, next));
    else
        next(request);
}

void request_revalidate(struct request *request, request_step *next)
{
    struct node *node = request->node;
    struct counters *count = &request->fs->stats->count;
    request->call = (struct call){.op = OP_GETATTR};
    /* While our changes are in flight, their replies are the only attributes worth having. */
    if (node_time_left(node) > 0 || (node->attrs.changing > 0 && !node_is_dir(node))) {
        count->attr_hits++;
        next(request);
    } else {
        count->attr_misses++;
        request_call(request, node, NULL, next);
    }
}
