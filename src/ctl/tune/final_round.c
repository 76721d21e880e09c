#include "ctl/tune/final_round.h"

#include "base/timer.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"

/* However noisy the runs, a finalist below this share of the best is not called equal. */
#define NOISE_FLOOR 0.975
/* Below this share, the mount's own settings have lost already. */
#define CONTENDER 0.6

enum { FINALISTS_MAX = 5, REPEATS = 9, FIRST_STAGE_RUNS = 2 };

/* From the smallest settings up, and then the mount's own. */
struct finalists {
    struct measurement *cells[FINALISTS_MAX];
    size_t count;
};

/* In a new cell: the runs that picked it were not interleaved, and some of them were lucky. */
static void enter(const struct search *search, struct finalists *finalists,
                  struct candidate candidate, double rate)
{
    for (size_t i = 0; i < finalists->count; i++) {
        struct candidate other = candidate_of(finalists->cells[i]);
        if (other.size == candidate.size && other.depth == candidate.depth &&
            (search->direction != READING || other.readahead == candidate.readahead))
            return;
    }
    finalists->cells[finalists->count++] = candidate_add(search, "final", candidate, rate);
}

static bool try_as_mounted(struct search *search, struct finalists *finalists, double best_rate,
                           struct error *error)
{
    struct candidate mounted = candidate_as_mounted(search);
    search->as_mounted =
        candidate_add(search, "as mounted", mounted, search_safe_rate(search, mounted.size));
    struct run_plan plan = {
        .repeats = 1, .run_time = search->run_time, .deadline = search->deadline};
    if (!runner_measure(search->runner, &search->as_mounted, 1, &plan, error))
        return false;
    double rate = search_peak_rate(search->as_mounted);
    if (rate >= CONTENDER * best_rate) {
        search->as_mounted = candidate_add(search, "final, as mounted", mounted, rate);
        finalists->cells[finalists->count++] = search->as_mounted;
    }
    return true;
}

/* Runs of the same bytes pay the same for their ends, which on a long link is much. */
static void level(const struct finalists *finalists, double bytes)
{
    uint64_t unit = 1;
    for (size_t i = 0; i < finalists->count; i++)
        unit = max_u64(unit, candidate_of(finalists->cells[i]).size);
    for (size_t i = 0; i < finalists->count; i++)
        finalists->cells[i]->run_bytes = max_u64((uint64_t)(bytes / (double)unit + 0.5), 1) * unit;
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
    enter(search, &finalists, candidate_roomy(search, fastest_size, DEEPEST), best_rate);
    if (!try_as_mounted(search, &finalists, best_rate, error))
        return false;
    level(&finalists, best_rate * to_seconds(search->run_time));
    struct run_plan plan = {
        .repeats = REPEATS, .run_time = search->run_time, .deadline = search->deadline};
    if (!runner_measure(search->runner, finalists.cells, finalists.count, &plan, error))
        return false;
    judge(search, &finalists);
    return true;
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

bool final_round_sizes(struct search *search, struct error *error)
{
    struct scan *scan = &search->deep;
    uint64_t most = settings_size_max(search->mounted, direction_size_name(search->direction));
    struct candidate mounted = candidate_as_mounted(search);
    search->as_mounted = candidate_add(search, "as mounted", mounted, 0);
    bool stands_in = false;
    scan->count = 0;
    for (uint64_t size = measurement_rpc_size(search->single.cells[0]); size <= most; size *= 2) {
        bool same = size == mounted.size && mounted.depth == AUTO;
        scan->cells[scan->count++] =
            same ? search->as_mounted
                 : candidate_add(search, "heats", candidate_roomy(search, size, DEEPEST), 0);
        stands_in |= same;
    }
    struct scan finalists = *scan;
    if (!stands_in)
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
