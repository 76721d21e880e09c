#include "thread.h"

#include <sys/mman.h>

enum { STACK_BYTES = 128 * 1024 };

struct thread *current;
static struct thread *threads; /* They are reused, with their stacks. */
static ucontext_t loop;
static pid_t last_id;

void threads_start(void)
{
    last_id = 0;
}

struct thread *thread_next(struct thread *thread)
{
    for (thread = thread ? thread->next : threads; thread && !thread->body;)
        thread = thread->next;
    return thread;
}

static void resume(struct timer *timer)
{
    current = CONTAINER_OF(timer, struct thread, timer);
    swapcontext(&loop, &current->context);
    current = NULL;
}

void thread_suspend(void)
{
    swapcontext(&current->context, &loop);
}

static void run_bodies(void)
{
    for (;;) {
        current->body(current->argument);
        current->body = NULL;
        thread_suspend();
    }
}

static struct thread *create(void)
{
    struct thread *thread = calloc(1, sizeof *thread);
    thread->timer.fire = resume;
    getcontext(&thread->context);
    thread->context.uc_stack = (stack_t){.ss_sp = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                                         .ss_size = STACK_BYTES};
    makecontext(&thread->context, run_bodies, 0);
    return thread;
}

static void renew(struct thread *thread)
{
    thread->id = ++last_id;
    thread->exiting = false;
    thread->killed_at = thread->waited_dying = 0;
}

void thread_renew(void)
{
    renew(current);
}

struct thread *thread_start(void (*body)(void *argument), void *argument)
{
    struct thread **link = &threads;
    while (*link && (*link)->body)
        link = &(*link)->next;
    struct thread *thread = *link = *link ? *link : create();
    thread->body = body;
    thread->argument = argument;
    renew(thread);
    thread_wake(thread);
    return thread;
}

void thread_sleep(nanos duration)
{
    arm_after(&current->timer, duration);
    thread_suspend();
}

/* Now and then it is as long as a round trip, which lets replies and notices cross. */
nanos scheduling_delay(void)
{
    return 1 + (nanos)draw(one_in(16) ? 10 * MILLISECOND : 50 * MICROSECOND);
}

void thread_wake(struct thread *thread)
{
    arm_after(&thread->timer, scheduling_delay());
}

void condition_wait(struct condition *condition)
{
    current->next_waiting = condition->waiting;
    condition->waiting = current;
    thread_suspend();
}

void condition_signal(struct condition *condition)
{
    for (; condition->waiting; condition->waiting = condition->waiting->next_waiting)
        thread_wake(condition->waiting);
}

void rwlock_take(struct rwlock *lock, bool exclusive)
{
    while (lock->writer || (exclusive && lock->readers))
        condition_wait(&lock->released);
    lock->writer = exclusive;
    lock->readers += !exclusive;
}

void rwlock_release(struct rwlock *lock)
{
    lock->readers -= !lock->writer;
    lock->writer = false;
    condition_signal(&lock->released);
}
