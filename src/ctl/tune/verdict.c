#include "ctl/tune/verdict.h"

/* Less is not worth a change of settings. */
#define GAIN_MIN 1.05
/* So much is no chance, however few the runs. */
#define GAIN_PLAIN 2.0

enum { PAIR_REPEATS = 3, WINDOWS_PER_PAIR = 4 };

const char *verdict_name(enum verdict_kind kind)
{
    return kind == VERDICT_CHANGE ? "change" : kind >= VERDICT_NO_GAIN ? "keep" : "undecided";
}

bool verdict_looks_faster(const struct measurement *cell, const struct measurement *base)
{
    return base->run_count &&
           measurement_rate(cell).median >= GAIN_MIN * measurement_rate(base).median;
}

bool verdict_is_faster(const struct measurement *cell, const struct measurement *base)
{
    struct estimate rate = measurement_rate(cell);
    struct estimate base_rate = measurement_rate(base);
    bool lossy = workload_is_stream(base->workload) && measurement_is_lossy(base);
    bool plain = lossy
                     ? measurement_overall_rate(cell) > GAIN_PLAIN * measurement_overall_rate(base)
                     : rate.low > GAIN_PLAIN * base_rate.high;
    return verdict_looks_faster(cell, base) && (plain || estimate_is_below(&base_rate, &rate));
}

static bool is_firm(const struct measurement *cell)
{
    struct estimate rate = measurement_rate(cell);
    return estimate_is_firm(&rate);
}

/* `failure` is the verdict if there are runs enough, and they show no gain. */
static enum verdict_kind weigh(const struct measurement *cell, const struct measurement *base,
                               enum verdict_kind failure)
{
    if (!cell->run_count || !base->run_count)
        return VERDICT_UNDECIDED;
    if (measurement_is_ramp(cell) || measurement_is_ramp(base))
        return VERDICT_RAMP;
    if (verdict_is_faster(cell, base))
        return VERDICT_CHANGE;
    bool firm = is_firm(cell) && is_firm(base);
    return firm || !verdict_looks_faster(cell, base) ? failure : VERDICT_UNDECIDED;
}

static struct measurement *add_pair(const struct verdict_bench *bench, enum workload workload,
                                    const struct measurement *model, bool as_mounted)
{
    struct measurement *cell = measurements_add(bench->cells, workload);
    cell->settings = model->settings;
    cell->two_streams = true;
    cell->label = as_mounted ? "two streams, as mounted" : "two streams";
    if (workload == model->workload && !measurement_is_lossy(model))
        cell->expected_rate = measurement_overall_rate(model);
    return cell;
}

/* A stream that is all in flight at once takes no turns with the other, as a long one would. */
static nanos time_to_take_turns(const struct measurement *cell)
{
    enum direction direction = cell->workload == WORKLOAD_READ ? READING : WRITING;
    uint64_t window = cell->rpc_size[direction] *
                      settings_number(&cell->settings, direction_depth_name(direction));
    if (!window || measurement_is_lossy(cell)) /* There the congestion window decides. */
        return 0;
    return (nanos)((double)(WINDOWS_PER_PAIR * window) / measurement_rate(cell).median * SECOND);
}

/* `pairs` gets the cell of the mount's settings, and then one for each of the others. */
static bool run_pairs(const struct tune_verdict *verdict, const struct verdict_bench *bench,
                      enum workload workload, const struct measurement *const *others, size_t count,
                      struct measurement **pairs, struct error *error)
{
    pairs[0] = add_pair(bench, workload, verdict->mounted, true);
    nanos run_time = bench->run_time / 4 * 5;
    for (size_t i = 0; i < count; i++) {
        pairs[1 + i] = add_pair(bench, workload, others[i], false);
        run_time = max_i64(run_time, time_to_take_turns(others[i]));
    }
    struct run_plan plan = {
        .repeats = PAIR_REPEATS, .run_time = run_time, .deadline = bench->deadline};
    return runner_measure(bench->runner, pairs, 1 + count, &plan, error);
}

static bool confirm_stream(struct tune_verdict *verdict, const struct verdict_bench *bench,
                           const struct measurement *const *gainers, size_t count,
                           struct error *error)
{
    struct measurement *pairs[1 + CHALLENGERS_MAX];
    if (!run_pairs(verdict, bench, verdict->mounted->workload, gainers, count, pairs, error))
        return false;
    verdict->mounted_pair = pairs[0];
    for (size_t i = 0; i < count; i++) {
        enum verdict_kind kind = weigh(pairs[1 + i], pairs[0], VERDICT_GAIN_LOST);
        if (i && (kind != VERDICT_CHANGE ||
                  (verdict->kind == VERDICT_CHANGE &&
                   !verdict_looks_faster(pairs[1 + i], verdict->challenger_pair))))
            continue;
        verdict->kind = kind;
        verdict->challenger = gainers[i];
        verdict->challenger_pair = pairs[1 + i];
    }
    return true;
}

static bool changes(const struct tune_verdict *verdict, enum direction direction)
{
    const struct setting_list *settings = &verdict->challenger->settings;
    for (size_t i = 0; i < settings->count; i++) {
        const struct setting *item = &settings->items[i];
        if (direction_of_setting(item->name) == direction &&
            !settings_is(&verdict->mounted->settings, item->name, item->value))
            return true;
    }
    return false;
}

/* A ramp only hides speed, so runs that end on it can still show that nothing is lost. */
static enum verdict_kind weigh_loss(const struct measurement *cell, const struct measurement *base)
{
    if (cell->run_count && base->run_count && !measurement_is_ramp(base) &&
        !verdict_looks_faster(base, cell))
        return VERDICT_NO_GAIN;
    return weigh(base, cell, VERDICT_NO_GAIN);
}

/* A command cannot be run twice at once, so its gain must at least cost two streams nothing. */
static bool confirm_task(struct tune_verdict *verdict, const struct verdict_bench *bench,
                         struct error *error)
{
    enum workload last = bench->only_reads ? WORKLOAD_READ : WORKLOAD_WRITE;
    for (enum workload workload = WORKLOAD_READ;
         workload <= last && verdict->kind == VERDICT_CHANGE && !bench->no_streams; workload++) {
        if (!changes(verdict, workload_direction(workload)))
            continue;
        struct measurement *pairs[2];
        if (!run_pairs(verdict, bench, workload, &verdict->challenger, 1, pairs, error))
            return false;
        verdict->mounted_pair = pairs[0];
        verdict->challenger_pair = pairs[1];
        enum verdict_kind loss = weigh_loss(pairs[1], pairs[0]);
        if (loss != VERDICT_NO_GAIN)
            verdict->kind = loss == VERDICT_CHANGE ? VERDICT_GAIN_LOST : loss;
    }
    return true;
}

bool verdict_reach(struct tune_verdict *verdict, const struct verdict_bench *bench,
                   const struct measurement *mounted,
                   const struct measurement *const challengers[CHALLENGERS_MAX],
                   struct error *error)
{
    *verdict = (struct tune_verdict){
        .kind = weigh(mounted, mounted, VERDICT_NO_GAIN), .mounted = mounted, .advised = mounted};
    const struct measurement *gainers[CHALLENGERS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < CHALLENGERS_MAX; i++) {
        const struct measurement *cell = challengers[i];
        if (!cell || cell == mounted || (i && cell == challengers[0]))
            continue;
        enum verdict_kind kind = weigh(cell, mounted, VERDICT_NO_GAIN);
        if (!verdict->challenger || (kind == VERDICT_CHANGE && !count)) {
            verdict->kind = kind;
            verdict->challenger = cell;
        }
        if (kind == VERDICT_CHANGE)
            gainers[count++] = cell;
    }
    if (count && !(workload_is_stream(mounted->workload)
                       ? confirm_stream(verdict, bench, gainers, count, error)
                       : confirm_task(verdict, bench, error)))
        return false;
    if (verdict->kind == VERDICT_CHANGE)
        verdict->advised = verdict->challenger;
    return true;
}
