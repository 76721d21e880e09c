#include "ctl/tune/search.h"

#include <math.h>

#include "ctl/tune/final_round.h"
#include "ctl/util/format.h"

/* The least that the kernel's client takes, and one that fits an Ethernet frame. */
#define SMALLEST_SIZE KIB

/* Shares of the best rate. Below NEAR a second run is not worth its time. */
#define AS_GOOD 0.97
#define NEAR 0.85

enum { SINGLE_SIZE_STEP = 4, SINGLE_RPCS = 3, SINGLE_RPCS_MAX = 16, AUTOMATIC_REPEATS = 3 };

static bool screen(const struct search *search, struct measurement *cell, size_t runs,
                   struct error *error)
{
    struct run_plan plan = {
        .repeats = runs, .run_time = search->run_time, .deadline = search->screening_deadline};
    return runner_measure(search->runner, &cell, 1, &plan, error);
}

/* The next size to time, or 0 if one RPC of any larger size would outlast a run. */
static uint64_t next_single_size(const struct search *search, uint64_t size, double growth)
{
    uint64_t most = settings_size_max(search->mounted, direction_size_name(search->direction));
    uint64_t next = min_u64(SINGLE_SIZE_STEP * size, most);
    while (next > size && growth * (double)next / (double)size > to_seconds(search->run_time))
        next /= 2;
    return next > size ? next : 0;
}

static bool time_single_rpcs(struct search *search, struct error *error)
{
    struct scan *scan = &search->single;
    double budget = to_seconds(search->run_time);
    double seconds = budget / 2 / SINGLE_RPCS; /* For one RPC: a guess, until one is timed. */
    uint64_t size = min_u64(
        SMALLEST_SIZE, settings_size_max(search->mounted, direction_size_name(search->direction)));
    while (size) {
        struct measurement *cell =
            candidate_add(search, "single", (struct candidate){size, 1, 0}, (double)size / seconds);
        double rpcs = fmin(fmax(budget / 6 / seconds, SINGLE_RPCS), budget / seconds);
        cell->run_bytes = size * (uint64_t)fmin(fmax(rpcs, 1), SINGLE_RPCS_MAX);
        if (!screen(search, cell, 1, error))
            return false;
        if (!cell->run_count)
            break;
        scan->cells[scan->count++] = cell;
        double measured = search_rpc_seconds(search, cell);
        double growth = fmax(0, measured - search_rpc_seconds(search, scan->cells[0]));
        uint64_t next = next_single_size(search, size, growth);
        seconds = measured + growth * ((double)next / (double)size - 1);
        if (measurement_is_lossy(cell)) /* Larger RPCs will fare worse: time only a few. */
            seconds = fmax(seconds, budget / SINGLE_RPCS);
        size = next;
    }
    return true;
}

static double quickest_rpc(const struct search *search)
{
    double seconds = INFINITY;
    for (size_t i = 0; i < search->single.count; i++)
        seconds = fmin(seconds, search_rpc_seconds(search, search->single.cells[i]));
    return seconds;
}

/* Measures a cell, and once more if it just misses `best`, which it raises if it beats it. */
static bool try_cell(const struct search *search, struct measurement *cell, double *best,
                     struct error *error)
{
    if (!screen(search, cell, 1, error))
        return false;
    double share = search_peak_rate(cell) / fmax(*best, 1);
    if (share >= NEAR && share < AS_GOOD && !screen(search, cell, 2, error))
        return false;
    *best = fmax(*best, search_peak_rate(cell));
    return true;
}

/*
 * Downward, since halving the size can hardly more than halve the rate, so the last rate is a safe
 * guess. A fall does not end the scan: a server that is slow above some size recovers below it.
 */
static bool scan_sizes(struct search *search, double *best, struct error *error)
{
    struct scan *scan = &search->deep;
    uint64_t size = measurement_rpc_size(search->single.cells[search->single.count - 1]);
    double expected = search_safe_rate(search, size);
    double previous = 0;
    while (size >= measurement_rpc_size(search->single.cells[0])) {
        struct candidate candidate = candidate_roomy(search, size, DEEPEST);
        if ((double)(size * candidate.depth) / quickest_rpc(search) < NEAR * *best)
            break;
        struct measurement *cell = candidate_add(search, "size", candidate, expected);
        bool contender = previous >= AS_GOOD * *best; /* Else the rates are just tailing off. */
        if (!(contender ? try_cell(search, cell, best, error) : screen(search, cell, 1, error)))
            return false;
        search->cut_short = !cell->run_count;
        if (search->cut_short || measurement_is_lossy(cell))
            break;
        for (size_t i = scan->count++; i > 0; i--)
            scan->cells[i] = scan->cells[i - 1];
        scan->cells[0] = cell;
        double rate = search_peak_rate(cell);
        *best = fmax(*best, rate);
        expected = rate < previous ? rate * fmax(0.5, rate / previous) : rate;
        previous = rate;
        size = UINT64_C(1) << (uint64_t)(ceil(log2((double)size)) - 1);
    }
    return true;
}

/*
 * Halves `*knob`, a field of `*choice`, as often as the rate allows and no lower than `least`.
 * Fewer in flight than the rate times the time of one RPC cannot do, so none such is tried.
 */
static bool cut_down(const struct search *search, const char *stage, struct candidate *candidate,
                     uint64_t *knob, uint64_t least, double *best, struct error *error)
{
    uint64_t start = *knob;
    int good = 0;
    int bad = 1;
    while (start >> bad >= least && start >> bad)
        bad++;
    while (bad - good > 1) {
        int middle = (good + bad + 1) / 2;
        *knob = start >> middle;
        struct measurement *cell = candidate_add(
            search, stage, *candidate, fmin(*best, candidate_latency_bound(search, *candidate)));
        if (!try_cell(search, cell, best, error))
            return false;
        *(search_peak_rate(cell) >= AS_GOOD * *best ? &good : &bad) = middle;
    }
    *knob = start >> good;
    return true;
}

static bool find_smallest(const struct search *search, struct candidate *candidate, double *best,
                          struct error *error)
{
    size_t i = 0;
    while (search_peak_rate(search->deep.cells[i]) < AS_GOOD * *best)
        i++;
    *candidate = candidate_roomy(search, measurement_rpc_size(search->deep.cells[i]), DEEPEST);
    uint64_t window = (uint64_t)(NEAR * *best * quickest_rpc(search));
    if (!cut_down(search, "depth", candidate, &candidate->depth, window / candidate->size, best,
                  error))
        return false;
    candidate->readahead = candidate_roomy(search, candidate->size, candidate->depth).readahead;
    return search->direction != READING ||
           cut_down(search, "readahead", candidate, &candidate->readahead,
                    candidate->size * candidate->depth, best, error);
}

static bool saw_loss(const struct search *search)
{
    for (size_t i = 0; i < search->cells->count; i++)
        if (measurement_is_lossy(search->cells->items[i]))
            return true;
    return false;
}

bool search_run(struct search *search, struct error *error)
{
    double best = 0;
    search->window_max = min_u64(settings_number(search->mounted, "cache_size") / 4, GIB / 2);
    if (!time_single_rpcs(search, error))
        return false;
    if (search->single.count && !saw_loss(search) && !scan_sizes(search, &best, error))
        return false;
    if (search->single.count && saw_loss(search))
        return final_round_sizes(search, error);
    if (!search->deep.count)
        return true;
    /* A window that holds a whole run was measured as well as any larger one. */
    search->window_max =
        min_u64(search->window_max, (uint64_t)(2 * best * to_seconds(search->run_time)));
    struct candidate mounted = candidate_as_mounted(search);
    search->as_mounted =
        candidate_add(search, "as mounted", mounted, search_safe_rate(search, mounted.size));
    struct run_plan plan = {
        .repeats = 1, .run_time = search->run_time, .deadline = search->deadline};
    if (!runner_measure(search->runner, &search->as_mounted, 1, &plan, error))
        return false;
    if (search_peak_rate(search->as_mounted) >= AS_GOOD * best)
        return final_round_fastest(search, best, error);
    struct candidate smallest;
    return find_smallest(search, &smallest, &best, error) &&
           final_round_neighbours(search, smallest, best, error);
}

bool search_try_automatic(struct search *search, nanos deadline, struct error *error)
{
    struct candidate mounted = candidate_as_mounted(search);
    if (mounted.size == AUTO && mounted.depth == AUTO &&
        (search->direction != READING || mounted.readahead == AUTO))
        return true;
    double slowest = search_peak_rate(search->chosen); /* It may start at any size. */
    for (size_t i = 0; i < search->deep.count; i++)
        slowest = fmin(slowest, search_peak_rate(search->deep.cells[i]));
    search->automatic =
        candidate_add(search, "automatic", (struct candidate){AUTO, AUTO, AUTO}, slowest);
    struct run_plan plan = {
        .repeats = AUTOMATIC_REPEATS, .run_time = search->run_time, .deadline = deadline};
    return runner_measure(search->runner, &search->automatic, 1, &plan, error);
}
