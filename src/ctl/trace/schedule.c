/*
 * The calling thread reads events into a window, which bounds the memory. An event waits only for
 * earlier ones, so the earliest that is unfinished can always run. Events are numbered from 1.
 */
#include "ctl/trace/schedule.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/timer.h"
#include "ctl/util/alloc.h"
#include "ctl/util/interrupt.h"

enum { WINDOW = 16384, BATCH = 256 };

/* A recorded pause includes the way out of the kernel and back, which a replay takes by itself. */
#define TURNAROUND (50 * MICROSECOND)

struct replay_slot {
    struct trace_record event;
    uint64_t next; /* Of the same thread, or 0. */
    bool done;
};

struct replay_thread {
    struct replay_schedule *schedule;
    pthread_t id;
    bool started;
    pthread_cond_t wake;
    uint64_t first; /* Of its unfinished events, or 0. */
    uint64_t last;
    uint64_t awaits; /* The value of `finished` that it sleeps for, or 0. */
};

struct replay_schedule {
    struct trace_site *site;
    pthread_mutex_t mutex;
    pthread_cond_t room;
    uint64_t loaded;
    uint64_t finished; /* All events up to this one are. */
    bool all_loaded;
    atomic_bool stopped;
    int cause; /* The error that stopped it. */
    uint64_t astray;
    struct replay_thread threads[TRACE_THREADS];
    struct replay_slot slots[WINDOW];
    nanos reached[WINDOW]; /* When `finished` got to each of its latest values. */
};

static void wake_all(struct replay_schedule *schedule)
{
    pthread_cond_signal(&schedule->room);
    for (size_t i = 0; i < TRACE_THREADS; i++)
        pthread_cond_signal(&schedule->threads[i].wake);
}

static void stop(struct replay_schedule *schedule, int cause)
{
    schedule->cause = schedule->stopped ? schedule->cause : cause;
    schedule->stopped = true;
    wake_all(schedule);
}

/* What comes of a trace with gaps, of other clients' changes, or of the server's rules. */
static bool is_harmless(int cause)
{
    static const int causes[] = {ENOENT, EEXIST, ENOTDIR, EISDIR, ENOTEMPTY,  ELOOP, EBADF,
                                 EINVAL, EPERM,  EACCES,  EBUSY,  EOPNOTSUPP, ENOLCK};
    for (size_t i = 0; i < ARRAY_LENGTH(causes); i++)
        if (causes[i] == cause)
            return true;
    return false;
}

static void finish(struct replay_thread *thread, int cause, nanos now)
{
    struct replay_schedule *schedule = thread->schedule;
    struct replay_slot *slot = &schedule->slots[thread->first % WINDOW];
    slot->done = true;
    thread->first = slot->next;
    schedule->astray += cause != 0;
    if (interrupted() || (cause && !is_harmless(cause)))
        stop(schedule, cause);
    while (schedule->finished < schedule->loaded &&
           schedule->slots[(schedule->finished + 1) % WINDOW].done)
        schedule->reached[++schedule->finished % WINDOW] = now;
    if (schedule->loaded - schedule->finished <= WINDOW - BATCH)
        pthread_cond_signal(&schedule->room);
    for (size_t i = 0; i < TRACE_THREADS; i++)
        if (schedule->threads[i].awaits && schedule->threads[i].awaits <= schedule->finished)
            pthread_cond_signal(&schedule->threads[i].wake);
}

/* Null once there is no more for it. `ready` is raised to when the event's wait ended. */
static const struct trace_record *await_turn(struct replay_thread *thread, nanos *ready)
{
    struct replay_schedule *schedule = thread->schedule;
    while (!schedule->stopped && (thread->first || !schedule->all_loaded)) {
        const struct trace_record *event = &schedule->slots[thread->first % WINDOW].event;
        uint64_t after = thread->first && event->after ? thread->first - event->after : 0;
        if (thread->first && after <= schedule->finished) {
            if (after && schedule->finished - after < WINDOW)
                *ready = max_i64(*ready, schedule->reached[after % WINDOW]);
            return event;
        }
        thread->awaits = after;
        pthread_cond_wait(&thread->wake, &schedule->mutex);
        thread->awaits = 0;
    }
    return NULL;
}

static bool pause_until(const struct replay_schedule *schedule, nanos due)
{
    for (nanos now; !schedule->stopped && (now = monotonic_now()) < due;)
        if (!sleep_until(min_i64(due, now + LONGEST_NAP)))
            return false;
    return !schedule->stopped;
}

static void *work(void *context)
{
    struct replay_thread *thread = context;
    struct replay_schedule *schedule = thread->schedule;
    prctl(PR_SET_TIMERSLACK, 1UL);
    nanos ready = monotonic_now();
    pthread_mutex_lock(&schedule->mutex);
    for (const struct trace_record *event; (event = await_turn(thread, &ready));) {
        pthread_mutex_unlock(&schedule->mutex);
        int cause = pause_until(schedule, ready + event->pause * MICROSECOND - TURNAROUND)
                        ? trace_perform(schedule->site, event)
                        : 0;
        ready = monotonic_now();
        pthread_mutex_lock(&schedule->mutex);
        finish(thread, cause, ready);
    }
    pthread_mutex_unlock(&schedule->mutex);
    return NULL;
}

static void enqueue(struct replay_schedule *schedule, const struct trace_record *event)
{
    struct replay_thread *thread = &schedule->threads[event->thread];
    uint64_t number = ++schedule->loaded;
    schedule->slots[number % WINDOW] = (struct replay_slot){.event = *event};
    if (thread->first) {
        schedule->slots[thread->last % WINDOW].next = number;
    } else {
        thread->first = number;
        pthread_cond_signal(&thread->wake);
    }
    thread->last = number;
    if (!thread->started) {
        int cause = thread_start(&thread->id, work, thread);
        thread->started = !cause;
        if (cause)
            stop(schedule, cause);
    }
}

/* The events are checked again, as the file may have changed since it was opened. */
static bool load_batch(struct replay_schedule *schedule, struct trace_file *file,
                       struct error *error)
{
    const struct trace_index *index = schedule->site->index;
    struct trace_record batch[BATCH];
    size_t count = 0;
    while (count < BATCH && schedule->loaded + count < index->events) {
        struct trace_record *record = &batch[count];
        if (!trace_read(file, record, error))
            return false;
        if (record->op != TRACE_PATH && record->op != TRACE_FOUND &&
            !trace_event_valid(index, record, schedule->loaded + count++))
            return trace_corrupt(file, "it has changed", error);
    }
    pthread_mutex_lock(&schedule->mutex);
    while (!schedule->stopped && schedule->loaded - schedule->finished > WINDOW - BATCH)
        pthread_cond_wait(&schedule->room, &schedule->mutex);
    for (size_t i = 0; i < count && !schedule->stopped; i++)
        enqueue(schedule, &batch[i]);
    pthread_mutex_unlock(&schedule->mutex);
    return true;
}

bool trace_schedule(struct trace_site *site, struct trace_file *file, uint64_t *astray,
                    struct error *error)
{
    struct replay_schedule *schedule = allocate(sizeof *schedule);
    schedule->site = site;
    pthread_mutex_init(&schedule->mutex, NULL);
    pthread_cond_init(&schedule->room, NULL);
    for (size_t i = 0; i < TRACE_THREADS; i++) {
        schedule->threads[i].schedule = schedule;
        pthread_cond_init(&schedule->threads[i].wake, NULL);
    }

    bool ok = trace_read_header(file, error);
    while (ok && !schedule->stopped && schedule->loaded < site->index->events)
        ok = load_batch(schedule, file, error);
    pthread_mutex_lock(&schedule->mutex);
    schedule->all_loaded = true;
    if (ok)
        wake_all(schedule);
    else
        stop(schedule, 0);
    pthread_mutex_unlock(&schedule->mutex);
    for (size_t i = 0; i < TRACE_THREADS; i++)
        if (schedule->threads[i].started)
            pthread_join(schedule->threads[i].id, NULL);

    if (ok && schedule->cause)
        ok = error_set(error, "the replay in %s failed: %s", site->path, strerror(schedule->cause));
    else if (ok && schedule->stopped)
        ok = error_set(error, "interrupted");
    *astray = schedule->astray;
    for (size_t i = 0; i < TRACE_THREADS; i++)
        pthread_cond_destroy(&schedule->threads[i].wake);
    pthread_cond_destroy(&schedule->room);
    pthread_mutex_destroy(&schedule->mutex);
    free(schedule);
    return ok;
}
