/* The pump, which starts whatever has become possible, and the calls that it makes. */
#include <stdlib.h>

#include "cache/internal.h"

/* With rdepth=auto, this many READs that someone waits for may always be in flight. */
enum { DEMAND_DEPTH = 64 };
#define STALLED_AFTER SECOND
#define SMALL_WRITES_EXTRA (2 * MIB)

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

static enum direction direction_of(const struct transfer *transfer)
{
    return transfer->call.op == OP_READ ? READING : WRITING;
}

void transfer_submit(struct transfer *transfer, enum short_reason reason)
{
    struct cached_file *file = transfer->file;
    struct cache *cache = file->cache;
    enum direction direction = direction_of(transfer);
    struct flight *flight = &cache->flights[direction];
    uint64_t length = transfer->call.io.length;
    transfer->went_alone = depth_start(&flight->depth);
    transfer->full_size = reason == SHORT_NONE;
    TAILQ_INSERT_TAIL(&flight->transfers, transfer, link);
    flight->bytes += length;
    file->traffic[direction].calls++;
    file->traffic[direction].bytes += length;

    struct direction_stats *io = &cache->stats->count.io[direction];
    io->short_rpcs[reason]++;
    io->most_in_flight = max_u64(io->most_in_flight, flight->depth.in_flight);
    if (direction == WRITING) {
        pool_charge(cache->pool, length); /* The transport's copy. */
        budget_make_room(cache, 0, EVICT_SPENT);
        attrs_begin_change(file->attrs);
    }
    file_submit(file, &transfer->call);
}

void transfer_over(struct transfer *transfer)
{
    struct cached_file *file = transfer->file;
    struct cache *cache = file->cache;
    enum direction direction = direction_of(transfer);
    struct flight *flight = &cache->flights[direction];
    uint64_t length = transfer->call.io.length;
    depth_finish(&flight->depth, timers_now(cache->timers) - transfer->call.submitted,
                 transfer->went_alone, transfer->full_size);
    TAILQ_REMOVE(&flight->transfers, transfer, link);
    flight->bytes -= length;
    file->traffic[direction].calls--;
    file->traffic[direction].bytes -= length;
    if (direction == WRITING)
        pool_refund(cache->pool, length);
    file_call_over(file);
}

enum authorship transfer_account_write(struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    struct cache *cache = transfer->file->cache;
    struct attr_cache *attrs = transfer->file->attrs;
    enum authorship author =
        attrs_end_change(attrs, &call->object, call->submitted, timers_now(cache->timers));
    if (!call->error)
        attrs->server.size = max_u64(attrs->server.size, call->io.offset + call->io.count);
    return author;
}

/*
 * What is in flight, less the calls of another file that has stalled. That is one file at most, or
 * a link that is merely slow would be given ever more.
 */
static struct traffic traffic_before(const struct cached_file *file, enum direction direction)
{
    struct cache *cache = file->cache;
    const struct flight *flight = &cache->flights[direction];
    struct traffic traffic = {flight->depth.in_flight, flight->bytes};
    const struct transfer *oldest = TAILQ_FIRST(&flight->transfers);
    if (!oldest || oldest->file == file)
        return traffic;
    nanos stalls = oldest->call.submitted + STALLED_AFTER;
    if (stalls <= timers_now(cache->timers)) {
        traffic.calls -= oldest->file->traffic[direction].calls;
        traffic.bytes -= oldest->file->traffic[direction].bytes;
    } else if (!timer_armed(&cache->stall_timer) || stalls < cache->stall_timer.due) {
        timer_arm(cache->timers, &cache->stall_timer, stalls);
    }
    return traffic;
}

bool transfer_allows_readahead(const struct cached_file *file)
{
    const struct cache *cache = file->cache;
    return traffic_before(file, READING).calls <
           depth_limit(&cache->flights[READING].depth, cache->tunables->rdepth);
}

bool transfer_allows_read(const struct cached_file *file)
{
    if (transfer_allows_readahead(file))
        return true;
    return file->cache->tunables->rdepth == AUTO &&
           (!file->traffic[READING].calls || traffic_before(file, READING).calls < DEMAND_DEPTH);
}

bool transfer_allows_write(const struct cached_file *file, bool small_and_awaited)
{
    const struct cache *cache = file->cache;
    uint64_t wdepth = cache->tunables->wdepth;
    uint64_t most_bytes = budget_for_writes_in_flight(cache);
    struct traffic traffic = traffic_before(file, WRITING);
    if (small_and_awaited && wdepth == AUTO && !file->traffic[WRITING].calls)
        return traffic.bytes < most_bytes + SMALL_WRITES_EXTRA;
    return traffic.bytes < most_bytes &&
           traffic.calls < depth_limit(&cache->flights[WRITING].depth, wdepth);
}

static void stalled(struct timer *timer)
{
    cache_wake(CONTAINER_OF(timer, struct cache, stall_timer));
}

static void retuned(struct tuning_listener *listener)
{
    struct cache *cache = CONTAINER_OF(listener, struct cache, listener);
    /* What was learned of the link no longer holds. */
    for (size_t i = 0; i < DIRECTIONS; i++)
        cache->flights[i].depth = (struct depth){.in_flight = cache->flights[i].depth.in_flight};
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
                            .pump.fire = pump,
                            .stall_timer.fire = stalled};
    TAILQ_INIT(&cache->idle);
    TAILQ_INIT(&cache->clean);
    TAILQ_INIT(&cache->unread);
    TAILQ_INIT(&cache->starved);
    TAILQ_INIT(&cache->readers);
    TAILQ_INIT(&cache->hungry);
    TAILQ_INIT(&cache->written);
    TAILQ_INIT(&cache->senders);
    TAILQ_INIT(&cache->held);
    TAILQ_INIT(&cache->holding);
    for (size_t i = 0; i < DIRECTIONS; i++)
        TAILQ_INIT(&cache->flights[i].transfers);
    TAILQ_INIT(&cache->direct);
    tuning_listen(tuning, &cache->listener);
    return cache;
}

void cache_destroy(struct cache *cache)
{
    timer_cancel(cache->timers, &cache->pump);
    timer_cancel(cache->timers, &cache->stall_timer);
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
