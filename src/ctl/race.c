#include "ctl/race.h"

#include "ctl/figures.h"

/* However noisy the race, a finalist below this share of the best is not called equal. */
#define NOISE_FLOOR 0.96
/* Below this share, the mount's own settings have lost already. */
#define CONTENDER 0.6
/* And below this share, even luck does not explain a size's run on a lossy link. */
#define LOSSY_CONTENDER 0.3

enum { FINALISTS_MAX = 5, REPEATS = 9 };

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

static bool race(struct search *search, struct field *field, double best_rate, struct error *error)
{
    if (!try_as_mounted(search, field, best_rate, error))
        return false;
    level(field, best_rate * to_seconds(search->run_time));
    struct plan plan = {
        .repeats = REPEATS, .run_time = search->run_time, .deadline = search->deadline};
    if (!session_measure(search->session, field->cells, field->count, &plan, error))
        return false;
    judge(search, field);
    return true;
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
    return race(search, &field, best_rate, error);
}

bool race_sizes(struct search *search, double best_rate, struct error *error)
{
    const struct scan *scan = &search->deep;
    struct field field = {0};
    for (size_t i = 0; i < scan->count && field.count < FINALISTS_MAX - 1; i++) {
        double rate = search_peak_rate(scan->cells[i]);
        size_t faster = 0;
        for (size_t j = 0; j < scan->count; j++)
            faster += search_peak_rate(scan->cells[j]) > rate;
        if (faster < FINALISTS_MAX - 1 && rate >= LOSSY_CONTENDER * best_rate)
            enter(search, &field, choice_roomy(search, cell_rpc_size(scan->cells[i]), DEEPEST),
                  rate);
    }
    return race(search, &field, best_rate, error);
}
