#include "ctl/search.h"

#include <math.h>

#include "ctl/distribution.h"
#include "ctl/figures.h"

/* The least that the kernel's client takes, and one that fits an Ethernet frame. */
#define SMALLEST_SIZE KIB
#define DEEPEST UINT64_C(256)

/* Shares of the best rate. Below NEAR a second run is not worth its time. */
#define AS_GOOD 0.97
#define NEAR 0.85
/* However noisy the race, a finalist below this share is not called equal. */
#define NOISE_FLOOR 0.96

enum { SINGLE_SIZE_STEP = 4, SINGLE_RPCS = 4, RACE_REPEATS = 9 };

struct choice {
    uint64_t size;
    uint64_t depth;
    uint64_t readahead;
};

double search_rpc_seconds(const struct search *search, const struct cell *cell)
{
    return fmax(latency_round_trip(&cell->traffic, direction_name(search->direction)), 1e-6);
}

double search_peak_rate(const struct cell *cell)
{
    return cell->run_count ? cell_rate(cell).high : 0;
}

struct cell *scan_fastest(const struct scan *scan)
{
    struct cell *fastest = NULL;
    for (size_t i = 0; i < scan->count; i++)
        if (!fastest || search_peak_rate(scan->cells[i]) > search_peak_rate(fastest))
            fastest = scan->cells[i];
    return fastest;
}

static struct cell *add_plain_cell(const struct search *search, const char *stage, double expected)
{
    struct cell *cell =
        cells_add(search->cells, search->direction == READING ? WORKLOAD_READ : WORKLOAD_WRITE);
    cell->label = stage;
    cell->expected_rate = expected;
    return cell;
}

static struct cell *add_cell(const struct search *search, const char *stage, struct choice choice,
                             double expected)
{
    struct cell *cell = add_plain_cell(search, stage, expected);
    settings_put(&cell->settings, direction_size_name(search->direction),
                 format_size(choice.size).text);
    settings_put_number(&cell->settings, direction_depth_name(search->direction), choice.depth);
    if (search->direction == READING)
        settings_put(&cell->settings, "readahead", format_size(choice.readahead).text);
    return cell;
}

static struct choice choice_of(const struct search *search, const struct cell *cell)
{
    return (struct choice){
        settings_number(&cell->settings, direction_size_name(search->direction)),
        settings_number(&cell->settings, direction_depth_name(search->direction)),
        settings_number(&cell->settings, "readahead")};
}

/* As deep as the cache allows, up to `depth`, and with readahead that does not get in the way. */
static struct choice roomy(const struct search *search, uint64_t size, uint64_t depth)
{
    uint64_t window_max = min_u64(settings_number(search->mounted, "cache_size") / 4, GIB / 2);
    while (depth > 1 && size * depth > window_max)
        depth /= 2;
    return (struct choice){size, depth, max_u64(2 * size * depth, min_u64(MIB, window_max))};
}

static bool screen(const struct search *search, struct cell *cell, size_t runs, nanos run_time,
                   struct error *error)
{
    struct plan plan = {runs, run_time, search->screening_deadline};
    return session_measure(search->session, &cell, 1, &plan, error);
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
    double seconds = to_seconds(search->run_time) / 3 / SINGLE_RPCS;
    uint64_t size = min_u64(
        SMALLEST_SIZE, settings_size_max(search->mounted, direction_size_name(search->direction)));
    while (size) {
        struct cell *cell =
            add_cell(search, "single", (struct choice){size, 1, 0}, (double)size / seconds);
        nanos run_time = max_i64(search->run_time / 6, (nanos)(SINGLE_RPCS * seconds * SECOND));
        cell->any_length = true;
        if (!screen(search, cell, 1, min_i64(run_time, search->run_time), error))
            return false;
        if (!cell->run_count)
            break;
        scan->cells[scan->count++] = cell;
        double measured = search_rpc_seconds(search, cell);
        double growth = fmax(0, measured - search_rpc_seconds(search, scan->cells[0]));
        uint64_t next = next_single_size(search, size, growth);
        seconds = measured + growth * ((double)next / (double)size - 1);
        size = next;
    }
    return true;
}

/* The rate if only the time of an RPC held it back, going by the nearest larger size timed. */
static double latency_bound(const struct search *search, struct choice choice)
{
    size_t i = 0;
    while (i + 1 < search->single.count && cell_rpc_size(search->single.cells[i]) < choice.size)
        i++;
    return (double)(choice.size * choice.depth) /
           search_rpc_seconds(search, search->single.cells[i]);
}

static double quickest_rpc(const struct search *search)
{
    double seconds = INFINITY;
    for (size_t i = 0; i < search->single.count; i++)
        seconds = fmin(seconds, search_rpc_seconds(search, search->single.cells[i]));
    return seconds;
}

/* Measures a cell, and once more if it just misses `best`, which it raises if it beats it. */
static bool try_cell(const struct search *search, struct cell *cell, double *best,
                     struct error *error)
{
    if (!screen(search, cell, 1, search->run_time, error))
        return false;
    double share = search_peak_rate(cell) / fmax(*best, 1);
    if (share >= NEAR && share < AS_GOOD && !screen(search, cell, 2, search->run_time, error))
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
    uint64_t size = cell_rpc_size(search->single.cells[search->single.count - 1]);
    double expected = latency_bound(search, (struct choice){size, 1, 0});
    double previous = 0;
    while (size >= cell_rpc_size(search->single.cells[0])) {
        struct choice choice = roomy(search, size, DEEPEST);
        if ((double)(size * choice.depth) / quickest_rpc(search) < NEAR * *best)
            break;
        struct cell *cell = add_cell(search, "size", choice, expected);
        bool contender = previous >= AS_GOOD * *best; /* Else the rates are just tailing off. */
        if (!(contender ? try_cell(search, cell, best, error)
                        : screen(search, cell, 1, search->run_time, error)))
            return false;
        if (!cell->run_count)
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
static bool cut_down(const struct search *search, const char *stage, struct choice *choice,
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
        struct cell *cell =
            add_cell(search, stage, *choice, fmin(*best, latency_bound(search, *choice)));
        if (!try_cell(search, cell, best, error))
            return false;
        *(search_peak_rate(cell) >= AS_GOOD * *best ? &good : &bad) = middle;
    }
    *knob = start >> good;
    return true;
}

static bool find_smallest(const struct search *search, struct choice *choice, double *best,
                          struct error *error)
{
    size_t i = 0;
    while (search_peak_rate(search->deep.cells[i]) < AS_GOOD * *best)
        i++;
    *choice = choice_of(search, search->deep.cells[i]);
    uint64_t window = (uint64_t)(NEAR * *best * quickest_rpc(search));
    if (!cut_down(search, "depth", choice, &choice->depth, window / choice->size, best, error))
        return false;
    choice->readahead = roomy(search, choice->size, choice->depth).readahead;
    return search->direction != READING || cut_down(search, "readahead", choice, &choice->readahead,
                                                    choice->size * choice->depth, best, error);
}

static void add_finalist(struct search *search, struct choice choice, double expected)
{
    for (size_t i = 0; i < search->finalist_count; i++) {
        struct choice other = choice_of(search, search->finalists[i]);
        if (other.size == choice.size && other.depth == choice.depth &&
            (search->direction != READING || other.readahead == choice.readahead))
            return;
    }
    search->finalists[search->finalist_count++] = add_cell(search, "final", choice, expected);
}

/* In new cells: the runs that picked the finalists were not interleaved, and some were lucky. */
static void choose_finalists(struct search *search, struct choice smallest, double best)
{
    struct choice fastest = choice_of(search, scan_fastest(&search->deep));
    uint64_t deeper = min_u64(2 * smallest.depth, DEEPEST);
    add_finalist(search, smallest, best);
    add_finalist(search, roomy(search, smallest.size, deeper), best);
    if (2 * smallest.size <= fastest.size)
        add_finalist(search, roomy(search, 2 * smallest.size, deeper), best);
    add_finalist(search, fastest, best);
    uint64_t size = settings_number(search->mounted, direction_size_name(search->direction));
    search->as_mounted = add_plain_cell(search, "as mounted", 0);
    const char *names[] = {direction_size_name(search->direction),
                           direction_depth_name(search->direction), "readahead"};
    for (size_t i = 0; i < (search->direction == READING ? 3 : 2); i++) {
        const char *value = settings_get(search->mounted, names[i]);
        uint64_t number = settings_number(search->mounted, names[i]);
        settings_put(&search->as_mounted->settings, names[i],
                     number && i != 1 ? format_size(number).text : value);
    }
    if (size <= cell_rpc_size(search->single.cells[search->single.count - 1]))
        search->as_mounted->expected_rate = latency_bound(search, (struct choice){size, 1, 0});
    search->finalists[search->finalist_count++] = search->as_mounted;
}

static void judge(struct search *search)
{
    search->best = cells_best(search->finalists, search->finalist_count);
    if (!search->best) {
        search->best = search->chosen = scan_fastest(&search->deep);
        return;
    }
    struct estimate best = cell_rate(search->best);
    for (size_t i = 0; !search->chosen; i++) {
        struct estimate rate = cell_rate(search->finalists[i]);
        if (rate.median >= NOISE_FLOOR * best.median && !estimate_is_below(&rate, &best))
            search->chosen = search->finalists[i];
    }
}

bool search_run(struct search *search, struct error *error)
{
    double best = 0;
    if (!time_single_rpcs(search, error) ||
        (search->single.count && !scan_sizes(search, &best, error)))
        return false;
    if (!search->deep.count)
        return true;
    struct choice smallest;
    if (!find_smallest(search, &smallest, &best, error))
        return false;
    choose_finalists(search, smallest, best);
    struct plan race = {RACE_REPEATS, search->run_time, search->deadline};
    if (!session_measure(search->session, search->finalists, search->finalist_count, &race, error))
        return false;
    judge(search);
    return true;
}
