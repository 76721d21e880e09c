/* Decides when a file's written data is sent and committed, and tells those who wait for that. */
#include <time.h>

#include "cache/internal.h"

/* Keeps dirty_age=0 from spinning. */
#define SHORTEST_TICK (10 * MILLISECOND)

static void age_tick(struct timer *timer)
{
    struct cached_file *file = CONTAINER_OF(timer, struct cached_file, write.age_timer);
    struct cache *cache = file->cache;
    clusters_seal(&file->write.clusters, timers_now(cache->timers) - cache->tunables->dirty_age,
                  SHORT_AGE);
    file->write.commit_now = file->store.unstable_bytes > 0;
    file->write.commit_when_sent = true;
    file->write.retrying = false;
    write_watch_age(file);
    write_step(file);
}

/* The timer ticks each dirty_age to commit, and sooner for a partial cluster that comes of age. */
void write_watch_age(struct cached_file *file)
{
    struct cache *cache = file->cache;
    nanos age = cache->tunables->dirty_age;
    nanos due = timers_now(cache->timers) + max_i64(age, SHORTEST_TICK);
    nanos oldest = clusters_oldest(&file->write.clusters);
    if (oldest != INT64_MAX)
        due = min_i64(due, oldest + age);
    file->write.age_timer.fire = age_tick;
    if (!timer_armed(&file->write.age_timer) || due < file->write.age_timer.due)
        timer_arm(cache->timers, &file->write.age_timer, due);
}

void write_retry_soon(struct cached_file *file)
{
    struct cache *cache = file->cache;
    cache_drop_clean(cache);
    file->write.retrying = true;
    timer_arm(cache->timers, &file->write.age_timer, timers_now(cache->timers) + SHORTEST_TICK);
}

static void try_ticket(struct timer *timer)
{
    write_step(CONTAINER_OF(timer, struct cached_file, write.ticket_timer));
}

bool file_awaits_ticket(const struct cached_file *file)
{
    return file->write.awaits_ticket;
}

static void finish_writing(struct cached_file *file)
{
    struct cache *cache = file->cache;
    cache_wake_all(cache, &file->write.flushers);
    if (!file->write.written_link.queued)
        return;
    file_queue_remove(&cache->write.written, &file->write.written_link);
    file_queue_remove(&cache->write.senders, &file->write.sender_link);
    timer_cancel(cache->timers, &file->write.age_timer);
    timer_cancel(cache->timers, &file->write.ticket_timer);
    budget_repay(file, file->store.advance);
    file->store.written_end = 0;
    file->write.commit_now = file->write.commit_when_sent = file->write.commit_refused =
        file->write.retrying = file->write.awaits_ticket = false;
    file->write.verifier_changes = 0;
    file_release(file);
}

bool write_flushing(const struct cached_file *file)
{
    return !TAILQ_EMPTY(&file->write.flushers) ||
           (file->write.direct_waiting && file->store.unsettled_bytes);
}

void write_step(struct cached_file *file)
{
    struct cache *cache = file->cache;
    if (!file->store.unsettled_bytes && spans_empty(&file->write.in_flight) &&
        !file->write.commit_in_flight && !file->write.direct_writes) {
        finish_writing(file);
        return;
    }
    bool flushing = write_flushing(file);
    bool sendable = !TAILQ_EMPTY(&file->write.clusters.ready) ||
                    (flushing && file->write.clusters.partial_count);
    if (sendable && !timer_armed(&file->write.ticket_timer)) {
        file_queue_add(&cache->write.senders, &file->write.sender_link);
        cache_wake(cache);
    }
    if (!file->store.unstable_bytes || file->write.commit_in_flight)
        return;
    bool all_sent = !sendable && spans_empty(&file->write.in_flight);
    if (file->write.commit_now || budget_wants_commit(file) ||
        (all_sent &&
         (flushing || file->write.commit_when_sent || !TAILQ_EMPTY(&file->write.held)))) {
        file->write.commit_now = false;
        file->write.commit_when_sent &= !all_sent;
        if (!commit_start(file, write_step))
            write_retry_soon(file);
    }
}

void write_begin(struct cached_file *file)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* The clock that a Linux server stamps with. */
    file->write.written_at = now.tv_sec * SECOND + now.tv_nsec;
    if (!file->write.written_link.queued) {
        file_queue_add(&file->cache->write.written, &file->write.written_link);
        file_hold(file);
        file->write.ticket_timer.fire = try_ticket;
        write_watch_age(file);
    }
}

void file_flush(struct cached_file *file, struct waiter *waiter)
{
    waiter_enqueue(&file->write.flushers, waiter);
    write_step(file);
}

void writes_retune(struct cache *cache)
{
    struct file_link *link;
    struct file_link *next;
    TAILQ_FOREACH_SAFE(link, &cache->write.written, link, next) {
        struct cached_file *file = written_file(link);
        clusters_retune(&file->write.clusters);
        write_watch_age(file);
        write_step(file);
    }
}

void file_pause(struct cached_file *file)
{
    file->write.pauses++;
}

void file_resume(struct cached_file *file)
{
    file->write.pauses--;
    file->write.resumed = timers_now(file->cache->timers);
    write_step(file);
    cache_wake(file->cache);
}
