#include "ctl/tune/final_round.h"

#include <math.h>

#include "base/timer.h"
#include "ctl/measure/run_length.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"

/* However noisy the runs, a finalist below this share of the best is not called equal. */
#define NOISE_FLOOR 0.975
/* Below this share, the mount's own settings have lost already. */
#define CONTENDER 0.4
/* A size whose one run reached this share may be as fast as any. */
#define GOOD 0.9

enum { FINALISTS_MAX = 6, REPEATS = 7, FEWER_REPEATS = 5, FIRST_STAGE_RUNS = 2 };
/* Lost packets to expect in each transmission. At one, only a third of them get through. */
#define HOPELESS 1.0

enum { AMPLE_DEPTH_MIN = 4, PACKET_BYTES = 1480, TELLING_LOSSES = 3 };

/* From the smallest settings up, and then the mount's own. */
struct finalists {
    struct measurement *cells[FINALISTS_MAX];
    size_t count;
};

/* In a new cell: the runs that picked it were not interleaved, and some of them were lucky. */
static struct measurement *enter(const struct search *search, struct finalists *finalists,
                                 struct candidate candidate, double rate)
{
    for (size_t i = 0; i < finalists->count; i++) {
        struct candidate other = candidate_of(finalists->cells[i]);
        if (other.size == candidate.size && other.depth == candidate.depth &&
            (search->direction != READING || other.readahead == candidate.readahead))
            return finalists->cells[i];
    }
    return finalists->cells[finalists->count++] = candidate_add(search, "final", candidate, rate);
}

static void enter_as_mounted(struct search *search, struct finalists *finalists, double best_rate)
{
    double rate = search_peak_rate(search->as_mounted);
    if (rate >= CONTENDER * best_rate) {
        search->as_mounted =
            candidate_add(search, "final, as mounted", candidate_as_mounted(search), rate);
        finalists->cells[finalists->count++] = search->as_mounted;
    }
}

/* Runs of the same bytes pay the same for their ends, which on a long link is much. */
static void level(const struct finalists *finalists, double bytes)
{
    uint64_t unit = 1;
    for (size_t i = 0; i < finalists->count; i++)
        if (candidate_of(finalists->cells[i]).size != AUTO)
            unit = max_u64(unit, candidate_of(finalists->cells[i]).size);
    for (size_t i = 0; i < finalists->count; i++)
        finalists->cells[i]->run_bytes =
            runs_enough_rpcs(max_u64((uint64_t)(bytes / (double)unit + 0.5), 1)) * unit;
}

static void judge(struct search *search, const struct finalists *finalists)
{
    search->best = measurements_best(finalists->cells, finalists->count);
    if (!search->best) {
        search->best = search->chosen = scan_fastest(&search->deep);
        return;
    }
    struct estimate best = measurement_rate(search->best);
    for (size_t i = 0; !search->chosen; i++) {
        struct estimate rate = measurement_rate(finalists->cells[i]);
        if (rate.median >= NOISE_FLOOR * best.median && !estimate_is_below(&rate, &best))
            search->chosen = finalists->cells[i];
    }
}

/* Twice the depth that `rate` needs at that size. */
static struct candidate ample(const struct search *search, uint64_t size, double rate)
{
    uint64_t depth = AMPLE_DEPTH_MIN;
    while (depth < DEEPEST &&
           candidate_latency_bound(search, (struct candidate){size, depth, 0}) < 2 * rate)
        depth *= 2;
    return candidate_roomy(search, size, depth);
}

static bool run_final(struct search *search, struct finalists *finalists, size_t repeats,
                      double best_rate, struct error *error)
{
    enter_as_mounted(search, finalists, best_rate);
    level(finalists, best_rate * to_seconds(search->run_time));
    struct run_plan plan = {
        .repeats = repeats, .run_time = search->run_time, .deadline = search->deadline};
    if (!runner_measure(search->runner, finalists->cells, finalists->count, &plan, error))
        return false;
    judge(search, finalists);
    return true;
}

bool final_round_fastest(struct search *search, double best_rate, struct error *error)
{
    struct finalists finalists = {0};
    enter(search, &finalists,
          ample(search, measurement_rpc_size(scan_fastest(&search->deep)), best_rate), best_rate);
    return run_final(search, &finalists, FEWER_REPEATS, best_rate, error);
}

static uint64_t largest_good_size(const struct scan *scan)
{
    size_t i = scan->count - 1;
    while (search_peak_rate(scan->cells[i]) < GOOD * search_peak_rate(scan_fastest(scan)))
        i--;
    return measurement_rpc_size(scan->cells[i]);
}

bool final_round_neighbours(struct search *search, struct candidate smallest, double best_rate,
                            struct error *error)
{
    struct finalists finalists = {0};
    uint64_t fastest_size = measurement_rpc_size(scan_fastest(&search->deep));
    uint64_t deeper = min_u64(2 * smallest.depth, DEEPEST);
    enter(search, &finalists, smallest, best_rate);
    enter(search, &finalists, candidate_roomy(search, smallest.size, deeper), best_rate);
    if (2 * smallest.size < fastest_size)
        enter(search, &finalists, candidate_roomy(search, 2 * smallest.size, deeper), best_rate);
    search->largest = enter(search, &finalists,
                            ample(search, largest_good_size(&search->deep), best_rate), best_rate);
    enter(search, &finalists, candidate_roomy(search, fastest_size, DEEPEST), best_rate);
    return run_final(search, &finalists, REPEATS, best_rate, error);
}

/* A lost COMMIT costs a long timeout whatever the size, so it is noise in a comparison of sizes. */
static double standing(const struct measurement *cell)
{
    struct run total = measurement_total(cell);
    if (snapshot_get(&cell->traffic, "rpc.commit.retrans") ||
        snapshot_get(&cell->traffic, "model.retrans"))
        total.elapsed -= (nanos)snapshot_get(&cell->traffic, "rpc.commit.latency_us") * MICROSECOND;
    return total.elapsed > 0 ? (double)total.bytes / to_seconds(total.elapsed)
                             : measurement_overall_rate(cell);
}

/* Keeps the order. */
static void drop_slowest(struct scan *finalists)
{
    size_t slowest = 0;
    for (size_t i = 1; i < finalists->count; i++)
        if (standing(finalists->cells[i]) < standing(finalists->cells[slowest]))
            slowest = i;
    for (finalists->count--; slowest < finalists->count; slowest++)
        finalists->cells[slowest] = finalists->cells[slowest + 1];
}

/* Each stage gets an equal part of the time left, so the sizes that stay get ever more runs. */
static bool eliminate(const struct search *search, struct scan *finalists, struct error *error)
{
    do {
        nanos now = monotonic_now();
        nanos stages = max_i64((nanos)finalists->count - 1, 1);
        struct run_plan plan = {
            .repeats = (size_t)max_u64(finalists->cells[0]->run_count + 1, FIRST_STAGE_RUNS),
            .run_time = search->run_time,
            .deadline = search->deadline};
        nanos due = now + (search->deadline - now) / stages;
        do {
            if (!runner_measure(search->runner, finalists->cells, finalists->count, &plan, error))
                return false;
        } while (++plan.repeats <= RUNS_MAX && monotonic_now() < due && !interrupted());
        if (finalists->count > 1)
            drop_slowest(finalists);
    } while (finalists->count > 1);
    return true;
}

static double packets_in(uint64_t size)
{
    return ceil((double)size / PACKET_BYTES) + 1;
}

/* Whether, by the losses so far, most RPCs of that size would be lost. A run could take minutes,
 * and what it has written cannot be called back. */
static bool is_hopeless(const struct search *search, uint64_t size)
{
    const char *proc = direction_name(search->direction);
    double lost = 0;
    double packets = 0;
    for (size_t i = 0; i < search->cells->count; i++) {
        const struct measurement *cell = search->cells->items[i];
        double losses = (double)snapshot_retransmissions(&cell->traffic);
        double calls = (double)snapshot_get(&cell->traffic, "rpc.%s.calls", proc);
        lost += calls > 0 ? losses : 0;
        packets += calls * packets_in(measurement_rpc_size(cell));
    }
    return size != AUTO && lost >= TELLING_LOSSES && lost / packets * packets_in(size) > HOPELESS;
}

bool final_round_sizes(struct search *search, struct error *error)
{
    struct scan *scan = &search->deep;
    uint64_t most = settings_size_max(search->mounted, direction_size_name(search->direction));
    struct candidate mounted = candidate_as_mounted(search);
    search->as_mounted = candidate_add(search, "as mounted", mounted, 0);
    struct run_plan first = {
        .repeats = 1, .run_time = search->run_time, .deadline = search->deadline};
    bool stands_in = false;
    scan->count = 0;
    for (uint64_t size = measurement_rpc_size(search->single.cells[0]);
         size <= most && (!scan->count || !is_hopeless(search, size)); size *= 2) {
        bool same = size == mounted.size && mounted.depth == AUTO;
        scan->cells[scan->count] =
            same ? search->as_mounted
                 : candidate_add(search, "heats", candidate_roomy(search, size, DEEPEST), 0);
        stands_in |= same;
        if (!runner_measure(search->runner, &scan->cells[scan->count++], 1, &first, error))
            return false;
    }
    search->mounted_is_hopeless = !stands_in && is_hopeless(search, mounted.size);
    struct scan finalists = *scan;
    if (!stands_in && !search->mounted_is_hopeless)
        finalists.cells[finalists.count++] = search->as_mounted;
    if (!eliminate(search, &finalists, error))
        return false;
    size_t measured = 0;
    for (size_t i = 0; i < scan->count; i++)
        if (scan->cells[i]->run_count)
            scan->cells[measured++] = scan->cells[i];
    search->cut_short = measured < scan->count;
    scan->count = measured;
    search->best = search->chosen =
        finalists.cells[0]->run_count ? finalists.cells[0] : scan_fastest(scan);
    return true;
}
