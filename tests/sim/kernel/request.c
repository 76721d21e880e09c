/* The way of a request to the filesystem and back, and what that asks about the caller. */
#include "internal.h"

/* What is promised to a killed process: for each answer, and for all of them. */
#define ANSWER_TIME SECOND
#define DYING_TIME (2 * SECOND)

struct request request_for(struct fake_kernel *kernel)
{
    return (struct request){.caller = {.thread = current->id, .cred = kernel->cred},
                            .kernel = kernel,
                            .attr_version = kernel->attr_version,
                            .thread = current};
}

bool request_travel(struct fake_kernel *kernel)
{
    kernel->last_delivery = max_i64(kernel->last_delivery, timers.fake_now + scheduling_delay());
    thread_sleep(kernel->last_delivery - timers.fake_now);
    totals->requests++;
    return kernel->fs != NULL;
}

bool request_begin(struct request *request, const char *call)
{
    if (!request_travel(request->kernel))
        return false;
    request->caller.request = current->request = request;
    request->call = call;
    request->sent = timers.fake_now;
    trace("thread %d of user %u: %s", current->id, request->caller.cred.uid, call);
    return true;
}

int request_await(struct request *request)
{
    thread_suspend();
    return request->error;
}

static void check_dying_time(const struct request *request)
{
    struct thread *thread = request->thread;
    if (!thread->killed_at || request->in_background)
        return;
    nanos waited = timers.fake_now - max_i64(thread->killed_at, request->sent);
    thread->waited_dying += waited;
    if (waited > ANSWER_TIME || thread->waited_dying > DYING_TIME)
        fail_seed("killed thread %d has waited %.3f s for %s, and %.3f s in all", thread->id,
                  (double)waited / SECOND, request->call, (double)thread->waited_dying / SECOND);
}

static bool reply(struct kernel *kernel, void *token, const struct fs_reply *answer)
{
    (void)kernel;
    struct request *request = token;
    if (request->answered)
        fail_seed("%s is answered twice", request->call);
    request->answered = true;
    request->reply = *answer;
    request->error = answer->kind == REPLY_STATUS ? answer->error : 0;
    for (size_t i = 0; answer->kind == REPLY_DATA && i < answer->data.count; i++) {
        const struct iovec *piece = &answer->data.pieces[i];
        memcpy(request->data + request->count, piece->iov_base, piece->iov_len);
        request->count += piece->iov_len;
    }
    for (size_t i = 0; answer->kind == REPLY_LISTING && i < answer->listing.count; i++) {
        request->entries[i] = answer->listing.entries[i];
        request->entries[i].name =
            strcpy(request->data + i * ENTRY_NAME_BYTES, answer->listing.entries[i].name);
    }
    trace("thread %d: %s gives %d", request->thread->id, request->call, request->error);
    check_dying_time(request);
    request->thread->request = NULL;
    thread_wake(request->thread);
    return true;
}

static size_t entry_size(const char *name, bool plus)
{
    (void)name;
    (void)plus;
    return 1;
}

static const struct thread *find_thread(pid_t id)
{
    struct thread *thread = NULL;
    while ((thread = thread_next(thread)) && thread->id != id)
        continue;
    return thread;
}

static enum caller_state caller_state(struct kernel *kernel, pid_t id)
{
    (void)kernel;
    const struct thread *thread = find_thread(id);
    if (thread && thread->killed_at)
        return CALLER_DYING;
    return thread && thread->exiting ? CALLER_EXITING : CALLER_ALIVE;
}

static bool caller_may_create(struct kernel *kernel, pid_t id)
{
    return !CONTAINER_OF(kernel, struct fake_kernel, kernel)->shows_calls ||
           find_thread(id)->may_create;
}

static bool caller_needs_name(struct kernel *kernel, pid_t id, bool may_make)
{
    (void)may_make; /* This kernel checks no modes. */
    return !CONTAINER_OF(kernel, struct fake_kernel, kernel)->shows_calls ||
           !find_thread(id)->can_do_without;
}

void requests_init(struct fake_kernel *kernel)
{
    kernel->kernel.reply = reply;
    kernel->kernel.entry_size = entry_size;
    kernel->kernel.caller_state = caller_state;
    kernel->kernel.caller_may_create = caller_may_create;
    kernel->kernel.caller_needs_name = caller_needs_name;
}

void thread_signal(struct thread *thread, bool fatal)
{
    trace("thread %d %s", thread->id, fatal ? "is killed" : "gets a signal");
    if (fatal && !thread->killed_at) {
        thread->killed_at = timers.fake_now;
        totals->kills++;
    }
    if (thread->request)
        fs_interrupt(thread->request->kernel->fs, thread->request);
}
