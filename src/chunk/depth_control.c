#include "chunk/depth_control.h"

#include <math.h>
#include <string.h>

/* Enough to hide the server's own time where the round trip is next to nothing. */
#define AUTO_START 8
/* With one, the link would idle for a round trip after each call. */
#define AUTO_FLOOR 2
/* 4 KiB at a time, that fills 300 MB/s over 100 ms. */
#define AUTO_CEILING 8192
/* Calls may always queue this long, since scheduling alone delays them as much. */
#define LEAST_QUEUE (4 * MILLISECOND)
#define LEAST_INTERVAL (50 * MILLISECOND)
/* A loss can hold a call up for seconds, and a drain would wait for it. */
#define LOSS_MEMORY (2 * SECOND)
/* After so short a time at another size, the old depth still fits the old size. */
#define BRIEF_VISIT (2 * SECOND)
/* A fall to this share may be a longer round trip, and not a queue. */
#define SUSPECT_FALL 0.6

/* From this rate in bytes a second, it matters that data is still in the processor's cache. */
#define FAST_LINK 5e8
#define LEAST_WINDOW (4 * MIB)
#define RATE_MEMORY (50 * MILLISECOND)

/* A drain costs about one lone latency. Drains are at least so many of those apart, and further
 * the longer a stream has run: it is its start that disturbs a measurement. */
enum { SOONEST_DRAIN = 20, SPACING_DOUBLINGS = 3 };
#define SOONEST_DRAIN_TIME SECOND
/* One that takes longer is held up by calls that the depth does not govern. */
#define LONGEST_DRAIN (2 * SECOND)

static uint64_t auto_limit(const struct depth *depth)
{
    return depth->limit ? depth->limit : AUTO_START;
}

static uint64_t within_bounds(double calls)
{
    return (uint64_t)fmin(fmax(calls, AUTO_FLOOR), AUTO_CEILING);
}

uint64_t depth_limit(const struct depth *depth, uint64_t configured, nanos now)
{
    if (configured != AUTO)
        return configured;
    return now < depth->drain_until ? 1 : auto_limit(depth);
}

struct observed_call depth_start(struct depth *depth, uint64_t length, nanos now)
{
    if (depth->in_flight++ == 0) {
        /* Unless the link may have changed, an unlucky call must not replace a better one. */
        if (!depth->drain_until || depth->fell || depth->lone_was_late) {
            memset(depth->lone_latency, 0, sizeof depth->lone_latency);
            depth->overshot = false;
        }
        depth->drains = depth->drain_until ? depth->drains + 1 : 0;
        depth->fell = depth->lone_was_late = false;
        depth->alone_at = now;
        depth->most_wanted = 0;
        depth->drain_until = 0;
        depth->interval_ends = 0; /* The last calls of a burst alone would ask for too little. */
    }
    return (struct observed_call){.length = length,
                                  .depth = depth->in_flight,
                                  .submitted = now,
                                  .calls_meanwhile = depth->finished_calls,
                                  .bytes_meanwhile = depth->finished_bytes};
}

/* Only a call that goes out alone can tell a longer round trip from a queue. */
static void drain(struct depth *depth, nanos patience, nanos now)
{
    if (now < depth->lossy_until)
        return;
    depth->drain_until = now + patience;
    depth->alone_at = now;
}

/* A call that overtook others says nothing of their queue. */
static double calls_beside(const struct observed_call *call)
{
    return (double)min_u64(call->depth, call->calls_meanwhile);
}

/* The depth at which calls like this one would queue for two fifths of their lone latency. */
static double depth_wanted(double calls, nanos lone, nanos latency)
{
    double at_once = calls * (double)lone / (double)latency;
    return fmax(1.4 * at_once + 0.5, at_once + calls * (double)LEAST_QUEUE / (double)latency);
}

/* At the start, calls go out in bursts, and so queue a little on a link that is not full. */
static double first_growth(nanos lone, nanos latency)
{
    return latency < lone + lone / 8 ? 3 : latency < lone + lone / 3 ? 2 : 0;
}

/* A call is often late by bad luck, and never early by it. */
static nanos usual_latency(nanos usual, nanos latency)
{
    return usual && latency > usual ? usual + (latency - usual) / 8 : latency;
}

static void end_interval(struct depth *depth, nanos lone, nanos latency, nanos now)
{
    depth->overshot |= within_bounds(depth->wanted) < depth->limit;
    depth->limit = within_bounds(depth->wanted);
    depth->plateau = min_u64(depth->plateau, depth->limit);
    depth->fell = depth->wanted < SUSPECT_FALL * depth->most_wanted;
    bool in_doubt = depth->fell || depth->lone_was_late;
    nanos soonest = depth->rate < FAST_LINK ? SOONEST_DRAIN_TIME : LEAST_INTERVAL;
    nanos spacing = max_i64(SOONEST_DRAIN * lone, soonest)
                    << (in_doubt ? 0 : min_u64(depth->drains + 1, SPACING_DOUBLINGS));
    if (now - depth->alone_at > spacing)
        drain(depth, 2 * latency + LEAST_QUEUE, now);
    depth->wanted = 0;
    depth->interval_ends = now + max_i64(3 * lone, LEAST_INTERVAL);
}

bool depth_finish(struct depth *depth, struct observed_call *call, nanos now)
{
    depth->in_flight--;
    depth->finished_calls++;
    depth->finished_bytes += call->length;
    call->finished = now;
    call->calls_meanwhile = depth->finished_calls - call->calls_meanwhile;
    call->bytes_meanwhile = depth->finished_bytes - call->bytes_meanwhile;
    if (call->losses) {
        depth->lossy_until = now + LOSS_MEMORY;
        depth->drain_until = 0;
        return false;
    }
    if (call->submitted <= depth->resized_at && call->length != depth->size)
        return false;

    nanos latency = max_i64(now - call->submitted, 1);
    nanos *lone = &depth->lone_latency[size_bucket(call->length)];
    *lone = *lone ? min_i64(*lone, latency) : latency;
    depth->lone_was_late |= call->depth == 1 && latency > *lone + *lone / 4 + LEAST_QUEUE / 2;
    double rate = (double)call->bytes_meanwhile * SECOND / (double)latency;
    depth->rate += (rate - depth->rate) / (now - depth->rate_at > RATE_MEMORY ? 1 : 8);
    depth->rate_at = now;
    if (call->depth == 1)
        depth->usual_lone = usual_latency(depth->usual_lone, latency);
    double calls = calls_beside(call);
    double wanted = depth_wanted(calls, *lone, latency);
    depth->most_wanted = fmax(depth->most_wanted, wanted);
    if (!depth->overshot)
        wanted = fmax(wanted, first_growth(*lone, latency) * calls - 1);
    /* A lost call holds its place until it times out, but is in no queue. */
    if (now < depth->lossy_until)
        wanted = fmax(wanted, AUTO_FLOOR) + (double)call->depth - calls;
    /* A call that met no long queue is no reason to go lower, however few were in flight. */
    if (wanted >= calls)
        wanted = fmax(wanted, (double)auto_limit(depth));
    depth->wanted = fmax(depth->wanted, wanted);
    depth->limit = max_u64(auto_limit(depth), within_bounds(wanted));
    if (now >= depth->interval_ends)
        end_interval(depth, *lone, latency, now);

    bool growing = depth->limit > depth->plateau + depth->plateau / 4;
    if (growing)
        depth->plateau = depth->limit;
    return growing;
}

uint64_t depth_window_max(const struct depth *depth, nanos now)
{
    if (depth->rate < FAST_LINK || now - depth->rate_at > RATE_MEMORY)
        return UINT64_MAX;
    return max_u64((uint64_t)(4 * depth->rate * (double)depth->usual_lone / SECOND), LEAST_WINDOW);
}

void depth_abandon(struct depth *depth)
{
    depth->in_flight--;
}

static uint64_t limit_for(const struct depth *depth, uint64_t size, nanos now)
{
    if (size == depth->before.size && now - depth->resized_at < BRIEF_VISIT)
        return depth->before.limit;
    /* A smaller call costs no more than this one, and need not cost less. A larger one may cost
     * any amount more. */
    double same_bytes = ceil((double)(depth->limit * depth->size) / (double)size);
    return within_bounds(
        fmin(same_bytes, size < depth->size ? 2 * (double)depth->limit : AUTO_START / 2.0));
}

void depth_resize(struct depth *depth, uint64_t size, nanos now)
{
    uint64_t limit = depth->limit ? limit_for(depth, size, now) : 0;
    depth->overshot &= size == depth->before.size && limit == depth->before.limit;
    depth->before.size = depth->size;
    depth->before.limit = depth->limit;
    depth->plateau = depth->limit = limit;
    depth->wanted = 0;
    depth->size = size;
    depth->resized_at = now;
    if (depth->in_flight)
        drain(depth, LONGEST_DRAIN, now);
}
