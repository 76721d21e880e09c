#include "ctl/measure/steady.h"

#include <math.h>
#include <string.h>

#include "base/timer.h"
#include "ctl/mount/distribution.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"

/* The share of a run that its ends may take, if it is timed as a whole. */
#define TOLERANCE 0.1
/* Depth and readahead double in each round trip, so a ramp shows as more than this. */
#define STILL_RISING 1.25
/* Each look costs the daemon some of the CPU that a fast stream needs. */
#define INTERVAL_MIN 0.008
#define INTERVAL_MAX 0.05

enum { RAMP_ROUND_TRIPS = 12, FEWEST_ROUND_TRIPS = 16, FEWEST_MARKS = 3, LOOKS = 64 };
enum { FIRST_DEPTH = 4 };

/* The time of a reply against its number. Its slope is 0 if there are too few marks. */
static struct line_fit fit_marks(const struct pace_mark *marks, size_t count)
{
    if (count < FEWEST_MARKS)
        return (struct line_fit){0};
    struct pace_mark mean = {0};
    for (size_t i = 0; i < count; i++) {
        mean.time += marks[i].time / (double)count;
        mean.replies += marks[i].replies / (double)count;
    }
    double squares = 0;
    double products = 0;
    for (size_t i = 0; i < count; i++) {
        squares += (marks[i].time - mean.time) * (marks[i].time - mean.time);
        products += (marks[i].time - mean.time) * (marks[i].replies - mean.replies);
    }
    double slope = squares / products;
    return (struct line_fit){mean.time - slope * mean.replies, slope};
}

static bool still_rises(const struct pace_mark *marks, size_t count)
{
    double early = fit_marks(marks, count / 2).slope;
    double late = fit_marks(marks + count / 2, count - count / 2).slope;
    return late > 0 && early > STILL_RISING * late;
}

/* At most, at the two ends of the run. */
static double idle_round_trips(const struct pace *pace)
{
    if (pace->serial)
        return 0;
    if (pace->reads) /* Readahead grows only when the reader has had to wait. */
        return fmin(pace->replies + 1, RAMP_ROUND_TRIPS);
    return fmin(2 + log2(fmax(pace->replies / FIRST_DEPTH, 1)), RAMP_ROUND_TRIPS);
}

struct steady_state steady_state_of(const struct pace *pace)
{
    double trip = pace->round_trip;
    double ends = idle_round_trips(pace) * trip;
    struct steady_state whole = {pace->elapsed, true, ends <= TOLERANCE * pace->elapsed};
    double ramp = fmin(fmax(RAMP_ROUND_TRIPS * trip, pace->elapsed / 4), pace->elapsed / 2);
    size_t first = 0;
    while (first < pace->count &&
           (pace->marks[first].time < ramp || pace->marks[first].replies < 2))
        first++;
    size_t count = pace->count - first;
    if (count < FEWEST_MARKS || pace->elapsed < FEWEST_ROUND_TRIPS * trip)
        return whole;
    struct line_fit fit = fit_marks(pace->marks + first, count);
    /*
     * After the last reply, a COMMIT's round trip is no cost to a long stream. More than that is a
     * disk or a reader that fell behind the link, and then that sets the rate, from the start.
     */
    double seconds = fit.slope * pace->replies;
    double backlog = pace->elapsed - (fit.intercept + seconds) - 2 * trip - pace->interval;
    if (backlog > TOLERANCE / 2 * pace->elapsed)
        return (struct steady_state){pace->elapsed, true, true};
    return (struct steady_state){seconds + fmax(backlog, 0), false,
                                 whole.reached || !still_rises(pace->marks + first, count)};
}

nanos steady_time_between(struct run shorter, struct run run)
{
    double scale = (double)run.bytes / (double)(run.bytes - shorter.bytes);
    nanos time = (nanos)((double)(run.elapsed - shorter.elapsed) * scale);
    /* Beyond these bounds, something else has slowed one of the two. */
    return min_i64(max_i64(time, run.elapsed / 2), run.elapsed);
}

static void *keep_looking(void *context)
{
    struct pace_watch *watch = context;
    struct pace *pace = &watch->pace;
    uint64_t seen = watch->replies_before;
    double pause = pace->interval;
    for (bool last = false; !last && sleep_until(monotonic_now() + (nanos)(pause * SECOND));) {
        last = watch->stop;
        if (last && pause == pace->interval) /* This look would be too late to tell a time. */
            break;
        struct snapshot stats = {0};
        struct error unused;
        nanos asked = monotonic_now();
        mount_stats(watch->mount, &stats, &unused);
        double time = to_seconds((asked + monotonic_now()) / 2 - watch->started);
        uint64_t replies = latency_replies(&stats, watch->procedure);
        snapshot_free(&stats);
        /* Where replies are few, the time of each counts, and the CPU is idle. */
        pause = replies <= seen ? pace->interval / 3 : pace->interval;
        if (replies <= seen)
            continue;
        *APPEND(pace->marks, pace->count) =
            (struct pace_mark){time, (double)(replies - watch->replies_before)};
        seen = replies;
    }
    return NULL;
}

bool pace_watch_start(struct pace_watch *watch, nanos run_time, struct error *error)
{
    watch->pace.interval = fmin(fmax(to_seconds(run_time) / LOOKS, INTERVAL_MIN), INTERVAL_MAX);
    watch->started = monotonic_now();
    int cause = thread_start(&watch->thread, keep_looking, watch);
    return !cause || error_set(error, "cannot start a thread: %s", strerror(cause));
}

void pace_watch_stop(struct pace_watch *watch)
{
    watch->stop = true;
    pthread_join(watch->thread, NULL);
}
