#include "stats/timing.h"

#include <inttypes.h>

/* No request for this long, and the mount counts as unused. */
#define LONG_PAUSE SECOND
/* The link may have changed during a pause in the calls, or in this long a time without one. */
#define DOUBT_AFTER_PAUSE (200 * MILLISECOND)
#define DOUBT_AFTER (10 * SECOND)
/* A silence this long, and so many times what such a transfer takes, is not its transfer. */
#define STALL_MIN (250 * MILLISECOND)
enum { STALL_FACTOR = 8, STALL_SAMPLES = 4 };
/* A round trip varies by this fraction of the quickest, with nothing in its way. */
enum { JITTER_DIVISOR = 8 };

static void advance(struct timing *timing, nanos now)
{
    nanos passed = max_i64(now - timing->counted_until, 0);
    timing->counted_until += passed;
    if (!timing->waiting) {
        timing->count.since_use += passed;
        return;
    }
    timing->count.waited += passed;
    if (timing->in_flight)
        timing->uncharged += passed;
    else
        timing->count.local += passed;
}

void timing_reset(struct timing *timing, nanos now)
{
    timing->count = (struct timing_counts){0};
    timing->counted_until = now;
    timing->uncharged = 0;
    timing->renewed_at = 0;
}

void timing_request_began(struct timing *timing, nanos now)
{
    advance(timing, now);
    timing->waiting++;
}

void timing_request_ended(struct timing *timing, bool use, nanos now)
{
    struct timing_counts *count = &timing->count;
    advance(timing, now);
    timing->waiting--;
    if (!use)
        return;
    if (!count->requests++ || count->since_use > LONG_PAUSE)
        count->unused += count->since_use;
    count->since_use = 0;
}

void timing_call_began(struct timing *timing, nanos now)
{
    advance(timing, now);
    if (!timing->in_flight++ && now - timing->last_progress > DOUBT_AFTER_PAUSE)
        timing->renewed_at = 0;
}

void timing_call_resent(struct timing *timing, nanos now)
{
    advance(timing, now);
    *(timing->interrupted ? &timing->count.stalled : &timing->count.lost) += timing->uncharged;
    timing->uncharged = 0;
    timing->last_progress = now;
}

void timing_interrupted(struct timing *timing)
{
    timing->interrupted = timing->in_flight > 0;
}

/*
 * Gives the round trip to judge the call by. A server answers GETATTR and ACCESS from memory, so
 * one that has the link to itself measures it afresh. A LOOKUP may need the disk, and will do only
 * for want of those. Locks go to another service.
 */
static nanos measure_round_trip(struct timing *timing, const struct timed_call *call, nanos now)
{
    nanos latency = now - call->sent;
    bool usable = call->clean && call->proc != PROC_NULL &&
                  (call->proc <= PROC_COMMIT || call->proc == PROC_OPEN);
    if (!usable || (!timing->round_trip && !timing->uncharged))
        return timing->round_trip ? timing->round_trip : latency;
    bool alone = timing->in_flight == 1 && call->submitted >= timing->last_progress;
    bool in_doubt = !timing->renewed_at || now - timing->renewed_at > DOUBT_AFTER;
    bool renews = alone && (call->proc == PROC_GETATTR || call->proc == PROC_ACCESS ||
                            call->proc == PROC_OPEN || (call->proc == PROC_LOOKUP && in_doubt));
    nanos known = !timing->round_trip || (renews && in_doubt)
                      ? latency
                      : min_i64(timing->round_trip, latency);
    timing->round_trip = renews ? latency : known;
    if (renews)
        timing->renewed_at = now;
    return known;
}

static struct size_timing *size_timing_of(struct timing *timing, const struct timed_call *call)
{
    if (!call->bytes)
        return NULL;
    return &(call->proc == PROC_READ ? timing->count.reads
                                     : timing->count.writes)[size_bucket(call->bytes)];
}

static bool is_stall(const struct size_timing *size, nanos service)
{
    return size && service > STALL_MIN && size->calls >= STALL_SAMPLES &&
           service > STALL_FACTOR * (size->elapsed / (nanos)size->calls);
}

void timing_call_ended(struct timing *timing, const struct timed_call *call, nanos now)
{
    struct timing_counts *count = &timing->count;
    advance(timing, now);
    nanos round_trip = measure_round_trip(timing, call, now);
    nanos start = max_i64(timing->last_progress, call->submitted);
    nanos earliest = min_i64(call->sent + round_trip + round_trip / JITTER_DIVISOR, now);
    nanos travel = max_i64(earliest - max_i64(start, call->sent), 0);
    nanos service = now - start - travel;
    /* What was waited before it was submitted belongs to an older call. */
    bool overtook = timing->in_flight > 1 && call->submitted > timing->last_progress;
    nanos waited = overtook ? min_i64(timing->uncharged, now - start) : timing->uncharged;

    struct kind_timing *kind = &count->kinds[call->stable ? CALL_STABLE_WRITE : call->proc];
    struct size_timing *size = size_timing_of(timing, call);
    kind->calls++;
    kind->bytes += call->bytes;
    count->replies++;
    count->round_trip += round_trip;
    if (timing->interrupted || call->put_off || is_stall(size, service)) {
        count->stalled += waited;
    } else {
        /* An application that joined late has waited for the end. */
        nanos travelled = min_i64(max_i64(waited - service, 0), travel);
        kind->round_trips += travelled;
        kind->service += waited - travelled;
        kind->depth_us += (uint64_t)(waited * timing->in_flight / MICROSECOND);
        if (size) {
            size->calls++;
            size->bytes += call->bytes;
            size->service += service;
            size->elapsed += max_i64(now - start, (now - call->submitted) / timing->in_flight);
            size->queued += !travel;
            size->queued_service += travel ? 0 : service;
        }
    }
    timing->uncharged -= waited;
    timing->interrupted = false;
    timing->last_progress = now;
    timing->in_flight--;
}

const char *call_kind_name(size_t kind)
{
    return kind == CALL_STABLE_WRITE ? "stable_write" : proc_name((enum proc)kind);
}

static void print_count(FILE *out, const char *prefix, const char *key, uint64_t value)
{
    fprintf(out, "%s.%s %" PRIu64 "\n", prefix, key, value);
}

static void print_time(FILE *out, const char *prefix, const char *key, nanos value)
{
    fprintf(out, "%s.%s_us %" PRId64 "\n", prefix, key, value / MICROSECOND);
}

static void print_sizes(const struct size_timing *sizes, enum proc proc, FILE *out)
{
    for (size_t i = 0; i < SIZE_BUCKETS; i++) {
        if (!sizes[i].calls)
            continue;
        char prefix[32];
        snprintf(prefix, sizeof prefix, "transfer.%s.%" PRIu64, proc_name(proc), UINT64_C(1) << i);
        print_count(out, prefix, "calls", sizes[i].calls);
        print_count(out, prefix, "bytes", sizes[i].bytes);
        print_time(out, prefix, "service", sizes[i].service);
        print_time(out, prefix, "elapsed", sizes[i].elapsed);
        print_count(out, prefix, "queued", sizes[i].queued);
        print_time(out, prefix, "queued_service", sizes[i].queued_service);
    }
}

void timing_print(const struct timing *timing, nanos now, FILE *out)
{
    struct timing present = *timing;
    advance(&present, now);
    const struct timing_counts *count = &present.count;
    print_count(out, "wait", "requests", count->requests);
    print_time(out, "wait", "total", count->waited);
    print_time(out, "wait", "local", count->local);
    print_time(out, "wait", "lost", count->lost);
    print_time(out, "wait", "stalled", count->stalled);
    print_time(out, "wait", "unused", count->unused + count->since_use);
    print_count(out, "wait", "replies", count->replies);
    print_time(out, "wait", "round_trip", count->round_trip);
    for (size_t i = 0; i < CALL_KINDS; i++) {
        const struct kind_timing *kind = &count->kinds[i];
        if (!kind->calls)
            continue;
        char prefix[32];
        snprintf(prefix, sizeof prefix, "wait.%s", call_kind_name(i));
        print_count(out, prefix, "calls", kind->calls);
        print_count(out, prefix, "bytes", kind->bytes);
        print_time(out, prefix, "round_trips", kind->round_trips);
        print_time(out, prefix, "service", kind->service);
        print_count(out, prefix, "depth_us", kind->depth_us);
    }
    print_sizes(count->reads, PROC_READ, out);
    print_sizes(count->writes, PROC_WRITE, out);
}
