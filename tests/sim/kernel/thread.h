/* Threads that take turns on the fake clock, so that system calls can be written as they run. */
#pragma once

#include <ucontext.h>

#include "../sim.h"

struct thread {
    pid_t id;
    bool may_create;     /* It is in a call that fails when a name exists. */
    bool can_do_without; /* It only asks about the name that it looks up, or is about to make it. */
    bool exiting;
    nanos killed_at;            /* 0 while it lives. */
    nanos waited_dying;         /* For the answers to its requests. */
    nanos waited_for_directory; /* For its lock, in the latest call on a path. */
    struct request *request;

    void (*body)(void *argument); /* Null while the thread is free. */
    void *argument;
    struct timer timer;
    struct thread *next_waiting;
    struct thread *next;
    ucontext_t context;
};

/* All zero is one that nobody waits for, and one that nobody holds. */
struct condition {
    struct thread *waiting;
};

struct rwlock {
    unsigned readers;
    bool writer;
    struct condition released;
};

/* Null in the loop. */
extern struct thread *current;

void threads_start(void);
/* The threads that have not ended in turn: null gives the first, and follows the last. */
struct thread *thread_next(struct thread *thread);
struct thread *thread_start(void (*body)(void *argument), void *argument);
/* The current thread becomes another, which lives. */
void thread_renew(void);

void thread_sleep(nanos duration);
/* Until thread_wake. */
void thread_suspend(void);
/* It runs once the scheduler gets to it. */
void thread_wake(struct thread *thread);
nanos scheduling_delay(void);

void condition_wait(struct condition *condition);
void condition_signal(struct condition *condition);

void rwlock_take(struct rwlock *lock, bool exclusive);
void rwlock_release(struct rwlock *lock);
