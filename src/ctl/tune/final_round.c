#include "ctl/tune/final_round.h"

#include "base/timer.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"

/* However noisy the race, a finalist below this share of the best is not called equal. */
#define NOISE_FLOOR 0.975
/* Below this share, the mount's own settings have lost already. */
#define CONTENDER 0.6

enum { FINALISTS_MAX = 5, REPEATS = 9, FIRST_HEAT_RUNS = 2 };

/* From the smallest settings up, and then the mount's own. */
struct field {
    struct cell *cells[FINALISTS_MAX];
    size_t count;
};

/* In a new cell: the runs that picked it were not interleaved, and some of them were lucky. */
static void enter(const struct search *search, struct field *field, struct choice choice,
                  double rate)
{
    for (size_t i = 0; i < field->count; i++) {
        struct choice other = choice_of(field->cells[i]);
        if (other.size == choice.size && other.depth == choice.depth &&
            (search->direction != READING || other.readahead == choice.readahead))
            return;
    }
    field->cells[field->count++] = choice_add_cell(search, "final", choice, rate);
}

static bool try_as_mounted(struct search *search, struct field *field, double best_rate,
                           struct error *error)
{
    struct choice mounted = choice_as_mounted(search);
    search->as_mounted =
        choice_add_cell(search, "as mounted", mounted, search_safe_rate(search, mounted.size));
    struct plan plan = {.repeats = 1, .run_time = search->run_time, .deadline = search->deadline};
    if (!session_measure(search->session, &search->as_mounted, 1, &plan, error))
        return false;
    double rate = search_peak_rate(search->as_mounted);
    if (rate >= CONTENDER * best_rate) {
        search->as_mounted = choice_add_cell(search, "final, as mounted", mounted, rate);
        field->cells[field->count++] = search->as_mounted;
    }
    return true;
}

/* Runs of the same bytes pay the same for their ends, which on a long link is much. */
static void level(const struct field *field, double bytes)
{
    uint64_t unit = 1;
    for (size_t i = 0; i < field->count; i++)
        unit = max_u64(unit, choice_of(field->cells[i]).size);
    for (size_t i = 0; i < field->count; i++)
        field->cells[i]->run_bytes = max_u64((uint64_t)(bytes / (double)unit + 0.5), 1) * unit;
}

static void judge(struct search *search, const struct field *field)
{
    search->best = cells_best(field->cells, field->count);
    if (!search->best) {
        search->best = search->chosen = scan_fastest(&search->deep);
        return;
    }
    struct estimate best = cell_rate(search->best);
    for (size_t i = 0; !search->chosen; i++) {
        struct estimate rate = cell_rate(field->cells[i]);
        if (rate.median >= NOISE_FLOOR * best.median && !estimate_is_below(&rate, &best))
            search->chosen = field->cells[i];
    }
}

bool race_neighbours(struct search *search, struct choice smallest, double best_rate,
                     struct error *error)
{
    struct field field = {0};
    uint64_t fastest_size = cell_rpc_size(scan_fastest(&search->deep));
    uint64_t deeper = min_u64(2 * smallest.depth, DEEPEST);
    enter(search, &field, smallest, best_rate);
    enter(search, &field, choice_roomy(search, smallest.size, deeper), best_rate);
    if (2 * smallest.size < fastest_size)
        enter(search, &field, choice_roomy(search, 2 * smallest.size, deeper), best_rate);
    enter(search, &field, choice_roomy(search, fastest_size, DEEPEST), best_rate);
    if (!try_as_mounted(search, &field, best_rate, error))
        return false;
    level(&field, best_rate * to_seconds(search->run_time));
    struct plan plan = {
        .repeats = REPEATS, .run_time = search->run_time, .deadline = search->deadline};
    if (!session_measure(search->session, field.cells, field.count, &plan, error))
        return false;
    judge(search, &field);
    return true;
}

/* A lost COMMIT costs a long timeout whatever the size, so it is noise in a race of sizes. */
static double standing(const struct cell *cell)
{
    struct run total = cell_total(cell);
    if (snapshot_get(&cell->traffic, "rpc.commit.retrans") ||
        snapshot_get(&cell->traffic, "model.retrans"))
        total.elapsed -= (nanos)snapshot_get(&cell->traffic, "rpc.commit.latency_us") * MICROSECOND;
    return total.elapsed > 0 ? (double)total.bytes / to_seconds(total.elapsed)
                             : cell_overall_rate(cell);
}

/* Keeps the order. */
static void drop_slowest(struct scan *field)
{
    size_t slowest = 0;
    for (size_t i = 1; i < field->count; i++)
        if (standing(field->cells[i]) < standing(field->cells[slowest]))
            slowest = i;
    for (field->count--; slowest < field->count; slowest++)
        field->cells[slowest] = field->cells[slowest + 1];
}

/* Each heat gets an equal part of the time left, so the sizes that stay get ever more runs. */
static bool run_heats(const struct search *search, struct scan *field, struct error *error)
{
    do {
        nanos now = monotonic_now();
        nanos heats = max_i64((nanos)field->count - 1, 1);
        struct plan plan = {.repeats =
                                (size_t)max_u64(field->cells[0]->run_count + 1, FIRST_HEAT_RUNS),
                            .run_time = search->run_time,
                            .deadline = search->deadline};
        nanos due = now + (search->deadline - now) / heats;
        do {
            if (!session_measure(search->session, field->cells, field->count, &plan, error))
                return false;
        } while (++plan.repeats <= RUNS_MAX && monotonic_now() < due && !interrupted());
        if (field->count > 1)
            drop_slowest(field);
    } while (field->count > 1);
    return true;
}

bool race_sizes(struct search *search, struct error *error)
{
    struct scan *scan = &search->deep;
    uint64_t most = settings_size_max(search->mounted, direction_size_name(search->direction));
    struct choice mounted = choice_as_mounted(search);
    search->as_mounted = choice_add_cell(search, "as mounted", mounted, 0);
    bool stands_in = false;
    scan->count = 0;
    for (uint64_t size = cell_rpc_size(search->single.cells[0]); size <= most; size *= 2) {
        bool same = size == mounted.size && mounted.depth == AUTO;
        scan->cells[scan->count++] =
            same ? search->as_mounted
                 : choice_add_cell(search, "heats", choice_roomy(search, size, DEEPEST), 0);
        stands_in |= same;
    }
    struct scan field = *scan;
    if (!stands_in)
        field.cells[field.count++] = search->as_mounted;
    if (!run_heats(search, &field, error))
        return false;
    size_t measured = 0;
    for (size_t i = 0; i < scan->count; i++)
        if (scan->cells[i]->run_count)
            scan->cells[measured++] = scan->cells[i];
    search->cut_short = measured < scan->count;
    scan->count = measured;
    search->best = search->chosen = field.cells[0]->run_count ? field.cells[0] : scan_fastest(scan);
    return true;
}
