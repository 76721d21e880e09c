/* The files of a mount, and what the backend's recovery means for them. */
#include "lock/queue.h"

static struct lock_queue *queue_of(struct backend_events *events)
{
    return CONTAINER_OF(events, struct lock_queue, events);
}

/* A file that has no lock and no call in flight gains none before the recovery ends. */
static void recovery_began(struct backend_events *events)
{
    struct lock_queue *queue = queue_of(events);
    queue->in_force = LOCKING_SERVER;
    struct file_locks *file;
    LIST_FOREACH(file, &queue->files, link) {
        file->paused = file->calling || !TAILQ_EMPTY(&file->held);
        if (file->paused)
            queue->hooks->pause(file);
    }
}

static void resume(struct file_locks *file)
{
    if (!file->paused)
        return;
    file->paused = false;
    file->queue->hooks->resume(file);
    waiters_wake(file->queue->timers, &file->awaiting_recovery);
}

static void recovery_ended(struct backend_events *events)
{
    struct file_locks *file;
    LIST_FOREACH(file, &queue_of(events)->files, link)
        resume(file);
}

static bool is_meant(const struct lock *lock, const struct open_state *state,
                     const struct lock_request *lost)
{
    return lock->state == state && lock_backend_owner(lock) == lost->owner &&
           lock_overlaps(lock, lost->range);
}

static void state_lost(struct backend_events *events, struct open_state *state,
                       const struct lock_request *lost)
{
    struct lock_queue *queue = queue_of(events);
    struct file_locks *file;
    LIST_FOREACH(file, &queue->files, link) {
        struct lock *lock;
        TAILQ_FOREACH(lock, &file->held, link) {
            if (!lock->lost && is_meant(lock, state, lost)) {
                lock->lost = true;
                queue->hooks->lost(file, lock);
            }
        }
        /* A filter may be delaying the very grant that is lost. */
        if (file->calling && is_meant(&file->calling->lock, state, lost))
            file->calling->lock.lost = true;
    }
}

void lock_queue_init(struct lock_queue *queue, struct backend *backend, struct timers *timers,
                     const struct lock_hooks *hooks, enum locking asked, const char *source)
{
    *queue = (struct lock_queue){
        .events = {recovery_began, recovery_ended, state_lost},
        .backend = backend,
        .timers = timers,
        .hooks = hooks,
        .source = source,
        .in_force = asked,
    };
    backend->listen(backend, &queue->events);
}

void lock_queue_destroy(struct lock_queue *queue)
{
    queue->backend->listen(queue->backend, NULL);
}

void file_locks_init(struct file_locks *file, struct lock_queue *queue, const struct handle *handle)
{
    *file = (struct file_locks){.queue = queue, .handle = handle};
    TAILQ_INIT(&file->held);
    TAILQ_INIT(&file->awaiting_turn);
    TAILQ_INIT(&file->awaiting_retry);
    TAILQ_INIT(&file->awaiting_recovery);
    LIST_INSERT_HEAD(&queue->files, file, link);
}

void file_locks_destroy(struct file_locks *file)
{
    resume(file);
    LIST_REMOVE(file, link);
}

bool file_locks_lost(const struct file_locks *file, const void *open)
{
    const struct lock *lock;
    TAILQ_FOREACH(lock, &file->held, link)
        if (lock->lost && lock->open == open)
            return true;
    return false;
}
