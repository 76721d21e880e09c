#include "stats/counters.h"

#include <inttypes.h>

/* No histogram of latencies begins beyond this, so that all else still fits in an attribute. It
 * takes billions of calls to every procedure to get there. */
enum { HISTOGRAMS_END = 40 * 1024 };

void stats_init(struct stats *stats, nanos now)
{
    *stats = (struct stats){.mounted_at = now, .reset_at = now};
    timing_reset(&stats->timing, now);
}

void stats_reset(struct stats *stats, nanos now)
{
    stats->count = (struct counters){0};
    stats->reset_at = now;
    timing_reset(&stats->timing, now);
}

static uint64_t configured_size(const struct stats *stats, enum direction direction)
{
    if (!stats->tunables)
        return 0;
    return direction == READING ? stats->tunables->rsize : stats->tunables->wsize;
}

void stats_app_request(struct stats *stats, enum direction direction, uint64_t size)
{
    struct direction_stats *io = &stats->count.io[direction];
    io->app_calls++;
    io->app_bytes += size;
    size_histogram_add(&io->app_sizes, size, configured_size(stats, direction));
}

void stats_rpc_sent(struct stats *stats, enum proc proc, uint64_t size, nanos queued)
{
    stats->count.procs[proc].calls++;
    stats->count.procs[proc].queued += queued;
    if (proc == PROC_READ || proc == PROC_WRITE) {
        enum direction direction = proc == PROC_READ ? READING : WRITING;
        size_histogram_add(&stats->count.io[direction].rpc_sizes, size,
                           configured_size(stats, direction));
    }
}

void stats_rpc_latency(struct stats *stats, enum proc proc, nanos latency)
{
    struct proc_stats *counts = &stats->count.procs[proc];
    counts->latency += latency;
    counts->latency_max = max_i64(counts->latency_max, latency);
    latency_histogram_add(&counts->latencies, latency);
}

static void print(FILE *out, const char *prefix, const char *key, uint64_t value)
{
    fprintf(out, "%s.%s %" PRIu64 "\n", prefix, key, value);
}

static uint64_t microseconds(nanos duration)
{
    return (uint64_t)(duration / MICROSECOND);
}

static void print_proc(const struct proc_stats *counts, enum proc proc, FILE *out)
{
    char prefix[32];
    snprintf(prefix, sizeof prefix, "rpc.%s", proc_name(proc));
    print(out, prefix, "calls", counts->calls);
    print(out, prefix, "retrans", counts->retrans);
    print(out, prefix, "timeouts", counts->timeouts);
    print(out, prefix, "errors", counts->errors);
    if (proc_negative_answer(proc))
        print(out, prefix, "negative", counts->negative);
    print(out, prefix, "bytes", counts->bytes);
    print(out, prefix, "queue_us", microseconds(counts->queued));
    print(out, prefix, "latency_us", microseconds(counts->latency));
    print(out, prefix, "latency_max_us", microseconds(counts->latency_max));
    if (ftell(out) < HISTOGRAMS_END)
        latency_histogram_print(&counts->latencies, prefix, out);
}

static void print_direction(const struct stats *stats, enum direction direction, FILE *out)
{
    static const char *const reasons[SHORT_REASONS] = {
        [SHORT_EOF] = "short.eof",           [SHORT_FLUSH] = "short.flush",
        [SHORT_GAP] = "short.gap",           [SHORT_AGE] = "short.age",
        [SHORT_PRESSURE] = "short.pressure", [SHORT_REPLY] = "short.reply",
        [SHORT_MODE] = "short.mode",
    };
    const struct direction_stats *io = &stats->count.io[direction];
    const char *rpc = direction == READING ? "rpc.read" : "rpc.write";
    const char *app = direction == READING ? "app.read" : "app.write";
    size_histogram_print(&io->rpc_sizes, rpc, configured_size(stats, direction), out);
    for (size_t reason = SHORT_EOF; reason < SHORT_REASONS; reason++)
        print(out, rpc, reasons[reason], io->short_rpcs[reason]);
    print(out, rpc, "most_in_flight", io->most_in_flight);
    print(out, app, "calls", io->app_calls);
    print(out, app, "bytes", io->app_bytes);
    size_histogram_print(&io->app_sizes, app, 0, out);
}

static void print_prefetch(const struct prefetch_stats *counts, const char *prefix, FILE *out)
{
    print(out, prefix, "fetched", counts->fetched);
    print(out, prefix, "used", counts->used);
    print(out, prefix, "wasted", counts->wasted);
}

static void print_clock(const struct stats *stats, nanos now, FILE *out)
{
    print(out, "time", "mounted_us", microseconds(now - stats->mounted_at));
    print(out, "time", "counted_us", microseconds(now - stats->reset_at));
}

void stats_print_timing(const struct stats *stats, nanos now, FILE *out)
{
    print_clock(stats, now, out);
    timing_print(&stats->timing, now, out);
}

void stats_print(const struct stats *stats, nanos now, FILE *out)
{
    const struct counters *count = &stats->count;
    print_clock(stats, now, out);
    print(out, "auto", "rsize", configured_size(stats, READING));
    print(out, "auto", "wsize", configured_size(stats, WRITING));
    print(out, "auto", "rsize_on_trial", stats->now.size_on_trial[READING]);
    print(out, "auto", "wsize_on_trial", stats->now.size_on_trial[WRITING]);
    print(out, "model", "on", stats->now.model_on);
    print(out, "model", "calls", count->model_calls);
    print(out, "model", "retrans", count->model_retrans);
    print(out, "model", "lost_fragments", count->model_lost_fragments);
    print(out, "model", "forced", count->model_forced);
    print(out, "model", "overrun_us", microseconds(count->model_overrun));
    print(out, "server", "down", stats->now.server_down);
    print(out, "server", "outages", count->outages);
    print(out, "server", "connects", count->connects);
    print(out, "server", "bad_replies", count->bad_replies);
    print(out, "server", "stray_replies", count->stray_replies);
    print(out, "server", "in_flight", stats->now.rpcs_in_flight);
    print(out, "server", "sessions", count->sessions);
    print(out, "server", "slots", stats->now.slots);
    print(out, "server", "slot_waits", count->slot_waits);
    print(out, "server", "slot_wait_us", microseconds(count->slot_wait));
    print(out, "server", "protection_us", microseconds(count->protection));
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++)
        print_proc(&count->procs[proc], proc, out);
    print_direction(stats, READING, out);
    print_direction(stats, WRITING, out);
    print(out, "app", "write.sync_calls", count->app_sync_writes);
    print(out, "app", "open.calls", count->app_opens);
    print(out, "app", "fsync.calls", count->app_fsyncs);
    print(out, "cache", "read.hits", count->read_hits);
    print(out, "cache", "read.misses", count->read_misses);
    print(out, "cache", "readahead.bytes", count->readahead_bytes);
    print(out, "cache", "readahead.wasted_bytes", count->readahead_wasted_bytes);
    print(out, "cache", "attr.hits", count->attr_hits);
    print(out, "cache", "attr.misses", count->attr_misses);
    print(out, "cache", "name.hits", count->name_hits);
    print(out, "cache", "name.misses", count->name_misses);
    print(out, "cache", "listing.hits", count->listing_hits);
    print(out, "cache", "listing.misses", count->listing_misses);
    print(out, "cache", "setattr.deferred", count->setattrs_deferred);
    print(out, "cache", "setattr.skipped", count->setattrs_skipped);
    print(out, "cache", "writers_held", count->writers_held);
    print(out, "cache", "rewritten_bytes", count->rewritten_bytes);
    print(out, "cache", "lost_bytes", count->lost_bytes);
    print(out, "cache", "bytes", stats->now.cache_bytes);
    print(out, "cache", "dirty_bytes", stats->now.dirty_bytes);
    print(out, "cache", "unstable_bytes", stats->now.unstable_bytes);
    print(out, "cache", "nodes", stats->now.nodes);
    print_prefetch(&count->prefetch_files, "prefetch.files", out);
    print_prefetch(&count->prefetch_bytes, "prefetch.bytes", out);
    print_prefetch(&count->prefetch_listings, "prefetch.listings", out);
}
