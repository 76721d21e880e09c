/* The calls in flight: counts them, feeds the controllers, and says when more may go. */
#include "cache/internal.h"

/* With rdepth=auto, this many READs that someone waits for may always be in flight. They
 * cover the kernel's largest request at rsize=4096. */
enum { DEMAND_DEPTH = 256 };
/* What all layers keep for a call. So many of them fit in the memory beside the budget. */
enum { CALL_BYTES = 4096, FREE_CALLS = 512 };
#define STALLED_AFTER SECOND
#define SMALL_WRITES_EXTRA (2 * MIB)

void file_submit(struct cached_file *file, struct call *call)
{
    struct cache *cache = file->cache;
    file_hold(file);
    call->cred = &call->state->cred;
    call->handle = file->handle;
    call->submitted = timers_now(cache->timers);
    cache->store.calls++;
    cache->backend->submit(cache->backend, call);
}

void file_call_over(struct cached_file *file)
{
    struct cache *cache = file->cache;
    cache->store.calls--;
    cache_wake(cache);
    file_release(file);
}

static enum direction direction_of(const struct transfer *transfer)
{
    return transfer->call.op == OP_READ ? READING : WRITING;
}

static struct flight *flight_of(const struct transfer *transfer)
{
    return &transfer->file->cache->store.flights[direction_of(transfer)];
}

static void stop_counting(struct transfer *transfer)
{
    struct cached_file *file = transfer->file;
    struct flight *flight = flight_of(transfer);
    struct traffic *traffic = &file->store.traffic[direction_of(transfer)];
    transfer->counted = false;
    TAILQ_REMOVE(&flight->transfers, transfer, link);
    flight->bytes -= transfer->call.io.length;
    traffic->calls--;
    traffic->bytes -= transfer->call.io.length;
    pool_refund(file->cache->store.pool, transfer->charge);
}

static bool worth_sending(struct call *call)
{
    struct transfer *transfer = CONTAINER_OF(call, struct transfer, call);
    struct flight *flight = flight_of(transfer);
    if (!flight->auto_size)
        return true;
    if (call->io.losses > transfer->losses) {
        transfer->losses = call->io.losses;
        size_control_lost(&flight->size, call->io.length, call->io.losses);
        cache_wake(transfer->file->cache);
    }
    if (!size_control_blocks(&flight->size, call->io.length))
        return true;
    /* It may be long in coming back, and smaller calls can have its place meanwhile. */
    if (transfer->counted) {
        stop_counting(transfer);
        depth_abandon(&flight->depth);
        cache_wake(transfer->file->cache);
    }
    return false;
}

void transfer_submit(struct transfer *transfer, enum short_reason reason)
{
    struct cached_file *file = transfer->file;
    struct cache *cache = file->cache;
    enum direction direction = direction_of(transfer);
    struct flight *flight = flight_of(transfer);
    uint64_t length = transfer->call.io.length;
    transfer->observed = depth_start(&flight->depth, length, timers_now(cache->timers));
    transfer->counted = true;
    transfer->losses = 0;
    if (flight->auto_size)
        transfer->call.io.worth_sending = worth_sending;
    TAILQ_INSERT_TAIL(&flight->transfers, transfer, link);
    flight->bytes += length;
    file->store.traffic[direction].calls++;
    file->store.traffic[direction].bytes += length;

    struct direction_stats *io = &cache->stats->count.io[direction];
    io->short_rpcs[reason]++;
    io->most_in_flight = max_u64(io->most_in_flight, flight->depth.in_flight);
    /* The transport has its own copy of a WRITE's data. */
    transfer->charge = (direction == WRITING ? length : 0) +
                       (flight->depth.in_flight > FREE_CALLS ? CALL_BYTES : 0);
    pool_charge(cache->store.pool, transfer->charge);
    if (direction == WRITING) {
        evict_for(cache, 0, EVICT_SPENT);
        attrs_begin_change(file->attrs);
    }
    file_submit(file, &transfer->call);
}

static void learn_from(struct transfer *transfer)
{
    const struct cache *cache = transfer->file->cache;
    struct flight *flight = flight_of(transfer);
    uint64_t depth = depth_asked(cache, direction_of(transfer));
    transfer->observed.sent = max_i64(transfer->call.io.sent_at, transfer->observed.submitted);
    transfer->observed.losses = transfer->call.io.losses;
    bool growing = depth_finish(&flight->depth, &transfer->observed, timers_now(cache->timers));
    if (flight->auto_size && transfer->call.io.worth_sending)
        size_control_finished(&flight->size, &transfer->observed, growing && depth == AUTO);
}

void transfer_over(struct transfer *transfer)
{
    struct call *call = &transfer->call;
    if (transfer->counted) {
        stop_counting(transfer);
        if (call->error)
            depth_abandon(&flight_of(transfer)->depth);
        else
            learn_from(transfer);
    } else if (!call->error) {
        size_control_passed(&flight_of(transfer)->size, call->io.length);
    }
    if (call->error == EMSGSIZE && call->io.worth_sending) {
        call->error = 0;
        call->io.count = 0;
        call->io.eof = false;
    }
    file_call_over(transfer->file);
}

enum authorship transfer_account_write(struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    struct cache *cache = transfer->file->cache;
    struct attr_cache *attrs = transfer->file->attrs;
    /* Of what another client may have written just before, such a WRITE leaves nothing. */
    bool replaces_all = !call->error && call->io.offset == 0 && call->object.has_after &&
                        call->object.after.size == call->io.count &&
                        attrs->server.size <= call->io.count;
    enum authorship author =
        attrs_end_change(attrs, &call->object, call->submitted, timers_now(cache->timers));
    if (author == UNPROVEN && replaces_all)
        author = OURS;
    if (!call->error && call->io.count)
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
    const struct flight *flight = &cache->store.flights[direction];
    struct traffic traffic = {flight->depth.in_flight, flight->bytes};
    const struct transfer *oldest = TAILQ_FIRST(&flight->transfers);
    if (!oldest || oldest->file == file)
        return traffic;
    nanos stalls = oldest->call.submitted + STALLED_AFTER;
    if (stalls <= timers_now(cache->timers)) {
        traffic.calls -= oldest->file->store.traffic[direction].calls;
        traffic.bytes -= oldest->file->store.traffic[direction].bytes;
    } else if (!timer_armed(&cache->store.stall_timer) || stalls < cache->store.stall_timer.due) {
        timer_arm(cache->timers, &cache->store.stall_timer, stalls);
    }
    return traffic;
}

bool transfer_allows_readahead(const struct cached_file *file)
{
    const struct cache *cache = file->cache;
    return traffic_before(file, READING).calls < depth_limit(&cache->store.flights[READING].depth,
                                                             cache->tunables->rdepth,
                                                             timers_now(cache->timers));
}

bool transfer_allows_read(const struct cached_file *file, bool streaming)
{
    if (transfer_allows_readahead(file))
        return true;
    return file->cache->tunables->rdepth == AUTO &&
           (!file->store.traffic[READING].calls ||
            (!streaming && traffic_before(file, READING).calls < DEMAND_DEPTH));
}

bool transfer_allows_write(const struct cached_file *file, bool small_and_awaited)
{
    const struct cache *cache = file->cache;
    uint64_t wdepth = cache->tunables->wdepth;
    uint64_t most_bytes = budget_for_writes_in_flight(cache);
    struct traffic traffic = traffic_before(file, WRITING);
    if (small_and_awaited && wdepth == AUTO && !file->store.traffic[WRITING].calls)
        return traffic.bytes < most_bytes + SMALL_WRITES_EXTRA;
    return traffic.bytes < min_u64(most_bytes, budget_window(cache, WRITING)) &&
           traffic.calls <
               depth_limit(&cache->store.flights[WRITING].depth, wdepth, timers_now(cache->timers));
}
