/* The pump, which starts whatever has become possible, and the calls that it makes. */
#include <stdlib.h>

#include "cache/internal.h"

/* With rdepth=auto, this many READs that someone waits for may always be in flight. */
enum { DEMAND_DEPTH = 64 };

void file_queue_add(struct file_queue *queue, struct file_link *link)
{
    if (!link->queued)
        TAILQ_INSERT_TAIL(queue, link, link);
    link->queued = true;
}

void file_queue_remove(struct file_queue *queue, struct file_link *link)
{
    if (link->queued)
        TAILQ_REMOVE(queue, link, link);
    link->queued = false;
}

void cache_wake(struct cache *cache)
{
    timer_defer(cache->timers, &cache->pump);
}

void cache_wake_all(struct cache *cache, struct waiter_queue *waiters)
{
    if (TAILQ_EMPTY(waiters))
        return;
    waiters_wake(cache->timers, waiters);
    /* The pump goes after them, so that one that pauses its file does so before another WRITE. */
    timer_arm(cache->timers, &cache->pump, 0);
}

static void pump(struct timer *timer)
{
    struct cache *cache = CONTAINER_OF(timer, struct cache, pump);
    budget_make_room(cache, 0, EVICT_SPENT);
    cache->reads_need_memory = false;
    reads_pump(cache);
    direct_pump(cache);
    send_pump(cache);
    writers_pump(cache);
    readahead_pump(cache);
    cache->stats->now.cache_bytes = cache->pool->used;

    struct file_link *link;
    while ((link = TAILQ_FIRST(&cache->idle))) {
        struct cached_file *file = CONTAINER_OF(link, struct cached_file, idle_link);
        file_queue_remove(&cache->idle, link);
        if (!file_held(file))
            cache->events->idle(file->owner, spans_empty(&file->extents));
    }
}

void file_submit(struct cached_file *file, struct call *call)
{
    struct cache *cache = file->cache;
    file_hold(file);
    call->cred = &call->state->cred;
    call->handle = file->handle;
    call->submitted = timers_now(cache->timers);
    if (cache->calls++ == 0)
        cache->last_progress = call->submitted;
    cache->backend->submit(cache->backend, call);
}

void file_call_over(struct cached_file *file)
{
    struct cache *cache = file->cache;
    cache->calls--;
    cache->last_progress = timers_now(cache->timers);
    cache_wake(cache);
    file_release(file);
}

static struct depth *depth_of(const struct transfer *transfer)
{
    struct cache *cache = transfer->file->cache;
    return transfer->call.op == OP_READ ? &cache->read_depth : &cache->write_depth;
}

void transfer_submit(struct transfer *transfer, enum short_reason reason)
{
    struct depth *depth = depth_of(transfer);
    struct direction_stats *io =
        &transfer->file->cache->stats->count.io[transfer->call.op == OP_READ ? READING : WRITING];
    transfer->went_alone = depth_start(depth);
    transfer->full_size = reason == SHORT_NONE;
    io->short_rpcs[reason]++;
    io->most_in_flight = max_u64(io->most_in_flight, depth->in_flight);
    if (transfer->call.op == OP_WRITE) {
        struct cache *cache = transfer->file->cache;
        cache->bytes_in_flight += transfer->call.io.length;
        pool_charge(cache->pool, transfer->call.io.length);
        budget_make_room(cache, 0, EVICT_SPENT);
        attrs_begin_change(transfer->file->attrs);
    }
    file_submit(transfer->file, &transfer->call);
}

void transfer_over(struct transfer *transfer)
{
    nanos latency = timers_now(transfer->file->cache->timers) - transfer->call.submitted;
    depth_finish(depth_of(transfer), latency, transfer->went_alone, transfer->full_size);
    file_call_over(transfer->file);
}

enum authorship transfer_account_write(struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    struct cache *cache = transfer->file->cache;
    struct attr_cache *attrs = transfer->file->attrs;
    cache->bytes_in_flight -= call->io.length;
    pool_refund(cache->pool, call->io.length);
    enum authorship author =
        attrs_end_change(attrs, &call->object, call->submitted, timers_now(cache->timers));
    if (!call->error)
        attrs->server.size = max_u64(attrs->server.size, call->io.offset + call->io.count);
    return author;
}

bool transfer_allows_read(const struct cached_file *file)
{
    const struct cache *cache = file->cache;
    uint64_t rdepth = cache->tunables->rdepth;
    return depth_has_room(&cache->read_depth, rdepth) ||
           (rdepth == AUTO && cache->read_depth.in_flight < DEMAND_DEPTH);
}

bool transfer_allows_write(const struct cached_file *file)
{
    const struct cache *cache = file->cache;
    return budget_allows_write(cache) &&
           depth_has_room(&cache->write_depth, cache->tunables->wdepth);
}

static void retuned(struct tuning_listener *listener)
{
    struct cache *cache = CONTAINER_OF(listener, struct cache, listener);
    /* What was learned of the link no longer holds. */
    cache->read_depth = (struct depth){.in_flight = cache->read_depth.in_flight};
    cache->write_depth = (struct depth){.in_flight = cache->write_depth.in_flight};
    budget_make_room(cache, 0, EVICT_ANY);
    pool_set_limit(cache->pool, cache->tunables->cache_size);
    writes_retune(cache);
    cache_wake(cache);
}

struct cache *cache_create(struct backend *backend, struct timers *timers, struct tuning *tuning,
                           struct stats *stats, const struct file_events *events)
{
    struct cache *cache = malloc(sizeof *cache);
    struct buffer_pool *pool = cache ? pool_create(tuning->values.cache_size) : NULL;
    if (!pool) {
        free(cache);
        return NULL;
    }
    *cache = (struct cache){.backend = backend,
                            .timers = timers,
                            .tuning = tuning,
                            .tunables = &tuning->values,
                            .stats = stats,
                            .pool = pool,
                            .events = events,
                            .listener.changed = retuned,
                            .pump.fire = pump};
    TAILQ_INIT(&cache->idle);
    TAILQ_INIT(&cache->clean);
    TAILQ_INIT(&cache->unread);
    TAILQ_INIT(&cache->starved);
    TAILQ_INIT(&cache->readers);
    TAILQ_INIT(&cache->hungry);
    TAILQ_INIT(&cache->written);
    TAILQ_INIT(&cache->senders);
    TAILQ_INIT(&cache->held);
    TAILQ_INIT(&cache->direct);
    tuning_listen(tuning, &cache->listener);
    return cache;
}

void cache_destroy(struct cache *cache)
{
    timer_cancel(cache->timers, &cache->pump);
    tuning_unlisten(cache->tuning, &cache->listener);
    pool_abandon(cache->pool);
    free(cache);
}

nanos cache_last_progress(const struct cache *cache)
{
    return cache->last_progress;
}

bool cache_settled(const struct cache *cache)
{
    return TAILQ_EMPTY(&cache->written);
}

bool cache_quiet(const struct cache *cache)
{
    return cache->calls == 0 && cache_settled(cache) && TAILQ_EMPTY(&cache->direct) &&
           !timer_armed(&cache->pump);
}
