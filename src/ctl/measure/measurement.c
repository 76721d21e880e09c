#include "ctl/measure/measurement.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ctl/util/alloc.h"
#include "ctl/util/format.h"

/* The count of losses is good to a tenth from a hundred on. */
enum { LOSSY_ONE_IN = 200, LOSSES_ENOUGH = 100 };

static const struct {
    const char *name;
    bool uses[DIRECTIONS];
} workloads[WORKLOADS] = {
    [WORKLOAD_READ] = {"read", {true, false}},
    [WORKLOAD_WRITE] = {"write", {false, true}},
    [WORKLOAD_REWRITE] = {"rewrite", {true, true}},
    [WORKLOAD_RANDREAD] = {"randread", {true, false}},
    [WORKLOAD_RANDWRITE] = {"randwrite", {false, true}},
    [WORKLOAD_COPY] = {"copy", {true, true}},
    [WORKLOAD_SMALLFILES] = {"smallfiles", {true, true}},
    [WORKLOAD_TRACE] = {"trace", {true, true}},
    [WORKLOAD_COMMAND] = {"command", {true, true}},
};

struct measurement *measurements_add(struct measurement_list *cells, enum workload workload)
{
    struct measurement *cell = allocate(sizeof *cell);
    cell->workload = workload;
    cell->block_size = 128 * KIB;
    *APPEND(cells->items, cells->count) = cell;
    return cell;
}

void measurements_free(struct measurement_list *cells)
{
    for (size_t i = 0; i < cells->count; i++) {
        snapshot_free(&cells->items[i]->traffic);
        free(cells->items[i]);
    }
    free((void *)cells->items);
    *cells = (struct measurement_list){0};
}

const char *workload_name(enum workload workload)
{
    return workloads[workload].name;
}

bool workload_is_stream(enum workload workload)
{
    return workload < WORKLOAD_SMALLFILES;
}

bool workload_uses(enum workload workload, enum direction direction)
{
    return workloads[workload].uses[direction];
}

enum direction workload_direction(enum workload workload)
{
    return workload_uses(workload, READING) ? READING : WRITING;
}

const char *direction_name(enum direction direction)
{
    return direction == READING ? "read" : "write";
}

const char *direction_size_name(enum direction direction)
{
    return direction == READING ? "rsize" : "wsize";
}

const char *direction_depth_name(enum direction direction)
{
    return direction == READING ? "rdepth" : "wdepth";
}

enum direction direction_of_setting(const char *name)
{
    return name[0] == 'r' ? READING : WRITING;
}

struct estimate measurement_rate(const struct measurement *cell)
{
    double rates[RUNS_MAX];
    for (size_t i = 0; i < cell->run_count; i++) {
        double work = !workload_is_stream(cell->workload) ? 1 : (double)cell->runs[i].bytes;
        rates[i] =
            work / to_seconds(cell->runs[i].steady ? cell->runs[i].steady : cell->runs[i].elapsed);
    }
    return estimate_median(rates, cell->run_count);
}

struct estimate measurement_seconds(const struct measurement *cell)
{
    double seconds[RUNS_MAX];
    for (size_t i = 0; i < cell->run_count; i++)
        seconds[i] = to_seconds(cell->runs[i].elapsed);
    return estimate_median(seconds, cell->run_count);
}

struct run measurement_total(const struct measurement *cell)
{
    struct run total = cell->pooled;
    for (size_t i = 0; i < cell->run_count; i++)
        total = run_sum(total, cell->runs[i]);
    return total;
}

double measurement_overall_rate(const struct measurement *cell)
{
    struct run total = measurement_total(cell);
    return total.elapsed ? (double)total.bytes / to_seconds(total.elapsed) : 0;
}

uint64_t measurement_rpc_size(const struct measurement *cell)
{
    return cell->rpc_size[workload_direction(cell->workload)];
}

bool measurement_is_auto(const struct measurement *cell)
{
    return cell->auto_size[workload_direction(cell->workload)];
}

struct unit_text measurement_size_text(const struct measurement *cell)
{
    return format_size_setting(measurement_is_auto(cell) ? AUTO : measurement_rpc_size(cell));
}

bool measurement_sizes_differ(const struct measurement *cell)
{
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        const char *name = direction_name(direction);
        uint64_t calls = snapshot_get(&cell->traffic, "rpc.%s.calls", name);
        uint64_t exact =
            snapshot_get(&cell->traffic, "rpc.%s.size.%" PRIu64, name, cell->rpc_size[direction]);
        if (workload_uses(cell->workload, direction) && !cell->auto_size[direction] && calls &&
            (!exact ||
             calls - exact > measurement_streams(cell) * (cell->run_count + cell->extra_pieces)))
            return true;
    }
    return false;
}

double measurement_calls(const struct measurement *cell, enum proc proc)
{
    return (double)snapshot_get(&cell->traffic, "rpc.%s.calls", proc_name(proc)) /
           (double)max_u64(cell->run_count, 1);
}

bool measurement_is_ramp(const struct measurement *cell)
{
    return 2 * cell->ramp_runs > cell->run_count;
}

bool measurement_has_few_losses(const struct measurement *cell)
{
    struct estimate rate = measurement_rate(cell);
    bool runs_agree = estimate_is_firm(&rate) && rate.high < 1.2 * rate.low;
    return workload_is_stream(cell->workload) && !cell->file_size && measurement_is_lossy(cell) &&
           snapshot_retransmissions(&cell->traffic) < LOSSES_ENOUGH && !runs_agree;
}

bool measurement_is_unsteady(const struct measurement *cell)
{
    struct estimate rate = measurement_rate(cell);
    return workload_is_stream(cell->workload) && !cell->file_size && !measurement_is_lossy(cell) &&
           estimate_is_firm(&rate) && 2 * rate.error > 0.1 * rate.median;
}

bool measurement_is_modelled(const struct measurement *cell)
{
    return snapshot_get(&cell->traffic, "model.on") != 0;
}

struct unit_text measurement_figure(const struct measurement *cell)
{
    return !workload_is_stream(cell->workload) ? format_seconds(measurement_seconds(cell).median)
                                               : format_rate(measurement_rate(cell).median);
}

struct measurement *measurements_best(struct measurement *const *cells, size_t count)
{
    struct measurement *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (cells[i]->run_count &&
            (!best || measurement_rate(cells[i]).median > measurement_rate(best).median))
            best = cells[i];
    return best;
}

bool measurement_ties(const struct measurement *cell, const struct measurement *best)
{
    struct estimate rate = measurement_rate(cell);
    struct estimate best_rate = measurement_rate(best);
    return estimate_is_firm(&rate) && estimate_is_firm(&best_rate) &&
           !estimate_is_below(&rate, &best_rate);
}

bool measurement_is_lossy(const struct measurement *cell)
{
    return LOSSY_ONE_IN * snapshot_retransmissions(&cell->traffic) >
           snapshot_total(&cell->traffic, "calls");
}
