#include "ctl/tune/diagnosis.h"

#include "ctl/mount/distribution.h"
#include "ctl/tune/verdict.h"

/* A neighbouring size that gives less than this share of the best rate is far slower. */
#define STEEP 0.7
/* The mount's own settings hold it back if they give less than this share. */
#define HELD_BACK 0.9
/* No disk or journal commits faster; differences below it are the server's CPU. */
#define SYNC_SECONDS_MIN 0.0005

static const struct {
    const char *name;
    const char *explanation;
} limits[] = {
    [LIMIT_LATENCY] = {"latency", "the time goes into RPCs as such, not into their bytes"},
    [LIMIT_BANDWIDTH] =
        {"bandwidth",
         "the link, the server's disks or a CPU is busy, and more in flight gains nothing"},
    [LIMIT_SYNC_WRITES] = {"synchronous writes", "the time goes into waiting for stable storage"},
    [LIMIT_LARGE_RPCS] = {"large RPCs", "the link or the server is slow with RPCs of that size"},
    [LIMIT_LOSS] = {"loss", "RPCs are lost and have to be sent again"},
};

const char *limit_name(enum limit limit)
{
    return limits[limit].name;
}

const char *limit_explanation(enum limit limit)
{
    return limits[limit].explanation;
}

/* Whether the size `step` places from the fastest was measured, and far slower. */
static bool falls_steeply(const struct scan *scan, size_t from, int step, double best)
{
    size_t i = from + (size_t)step;
    return i < scan->count && search_peak_rate(scan->cells[i]) < STEEP * best;
}

static uint64_t find_cliff(const struct scan *scan, double best)
{
    size_t last_good = scan->count - 1;
    while (search_peak_rate(scan->cells[last_good]) < STEEP * best)
        last_good--;
    /* One slow cell at the end may be chance, or a run of too few RPCs; half the rate is not. */
    bool cliff =
        falls_steeply(scan, last_good, 2, best) || falls_steeply(scan, last_good, 1, STEEP * best);
    return cliff ? measurement_rpc_size(scan->cells[last_good]) : 0;
}

/* Whether the rate still rose with the size at its highest, however many RPCs were in flight. */
static bool bound_by_rpcs(const struct scan *scan, double best)
{
    size_t fastest = 0;
    size_t good = 0;
    for (size_t i = 0; i < scan->count; i++) {
        if (scan->cells[i] == scan_fastest(scan))
            fastest = i;
        good += search_peak_rate(scan->cells[i]) >= STEEP * best;
    }
    return good == 1 && (fastest == 0 || falls_steeply(scan, fastest, -1, best));
}

static bool waits_for_storage(const struct measurement *cell, struct line_fit cost,
                              double idle_latency, bool bound_per_rpc)
{
    if (cell->workload != WORKLOAD_WRITE || !cell->run_count)
        return false;
    double commits = (double)snapshot_get(&cell->traffic, "rpc.commit.calls");
    if (commits == 0) /* Every WRITE was stable. */
        return bound_per_rpc && cost.intercept > 1.5 * idle_latency + SYNC_SECONDS_MIN;
    double commit = latency_round_trip(&cell->traffic, "commit") - idle_latency;
    return commits / (double)cell->run_count * commit > measurement_seconds(cell).median / 2;
}

static enum limit limit_of(const struct measurement *cell, const struct diagnosis *diagnosis,
                           double idle_latency, bool bound_per_rpc)
{
    if (measurement_is_lossy(cell))
        return LIMIT_LOSS;
    if (diagnosis->slow_above && measurement_rpc_size(cell) > diagnosis->slow_above)
        return LIMIT_LARGE_RPCS;
    if (waits_for_storage(cell, diagnosis->cost, idle_latency, bound_per_rpc))
        return LIMIT_SYNC_WRITES;
    return bound_per_rpc ? LIMIT_LATENCY : LIMIT_BANDWIDTH;
}

struct diagnosis diagnose(const struct search *search, double idle_latency)
{
    double best = search_peak_rate(scan_fastest(&search->deep));
    struct diagnosis diagnosis = {0};
    if (!measurement_is_lossy(search->chosen))
        diagnosis.slow_above = find_cliff(&search->deep, best);
    for (size_t i = 0; i < search->single.count; i++) {
        const struct measurement *cell = search->single.cells[i];
        if (diagnosis.slow_above && measurement_rpc_size(cell) > diagnosis.slow_above)
            break;
        diagnosis.sizes[diagnosis.count] = (double)measurement_rpc_size(cell);
        diagnosis.seconds[diagnosis.count++] = search_rpc_seconds(search, cell);
    }
    diagnosis.cost = fit_line(diagnosis.sizes, diagnosis.seconds, diagnosis.count);
    bool per_rpc = bound_by_rpcs(&search->deep, best);
    bool held_back = verdict_is_faster(search->chosen, search->as_mounted) &&
                     measurement_rate(search->as_mounted).median <
                         HELD_BACK * measurement_rate(search->chosen).median;
    diagnosis.limit = limit_of(search->chosen, &diagnosis, idle_latency, per_rpc);
    diagnosis.limit_as_mounted =
        search->mounted_is_hopeless
            ? LIMIT_LOSS
            : limit_of(search->as_mounted, &diagnosis, idle_latency, per_rpc || held_back);
    return diagnosis;
}
