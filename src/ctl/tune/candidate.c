#include "ctl/tune/candidate.h"

#include <math.h>

#include "ctl/mount/distribution.h"

/* Depth 1 leaves the link idle between RPCs, however large they are. */
enum { SHALLOWEST_ROOMY = 2 };

static struct candidate candidate_in(const struct setting_list *settings, enum direction direction)
{
    return (struct candidate){settings_size(settings, direction_size_name(direction)),
                              settings_size(settings, direction_depth_name(direction)),
                              settings_size(settings, "readahead")};
}

struct candidate candidate_of(const struct measurement *cell)
{
    return candidate_in(&cell->settings, workload_direction(cell->workload));
}

struct candidate candidate_as_mounted(const struct search *search)
{
    return candidate_in(search->mounted, search->direction);
}

struct candidate candidate_roomy(const struct search *search, uint64_t size, uint64_t depth)
{
    while (depth > SHALLOWEST_ROOMY && size * depth > search->window_max)
        depth /= 2;
    return (struct candidate){size, depth, max_u64(2 * size * depth, MIB)};
}

struct measurement *candidate_add(const struct search *search, const char *stage,
                                  struct candidate candidate, double expected_rate)
{
    enum direction direction = search->direction;
    struct measurement *cell =
        measurements_add(search->cells, direction == READING ? WORKLOAD_READ : WORKLOAD_WRITE);
    cell->label = stage;
    cell->expected_rate = expected_rate;
    settings_put(&cell->settings, direction_size_name(direction),
                 format_size_setting(candidate.size).text);
    settings_put_number(&cell->settings, direction_depth_name(direction), candidate.depth);
    if (direction == READING)
        settings_put(&cell->settings, "readahead", format_size_setting(candidate.readahead).text);
    return cell;
}

double search_rpc_seconds(const struct search *search, const struct measurement *cell)
{
    const char *proc = direction_name(search->direction);
    /* The wait for a lost RPC says nothing of the link's speed, and would swamp the mean. */
    return fmax(measurement_is_lossy(cell) ? latency_quantile(&cell->traffic, proc, 0.25)
                                           : latency_round_trip(&cell->traffic, proc),
                1e-6);
}

double search_peak_rate(const struct measurement *cell)
{
    if (measurement_is_lossy(cell))
        return measurement_overall_rate(cell);
    return cell->run_count ? measurement_rate(cell).high : 0;
}

struct measurement *scan_fastest(const struct scan *scan)
{
    struct measurement *fastest = NULL;
    for (size_t i = 0; i < scan->count; i++)
        if (!fastest || search_peak_rate(scan->cells[i]) > search_peak_rate(fastest))
            fastest = scan->cells[i];
    return fastest;
}

double candidate_latency_bound(const struct search *search, struct candidate candidate)
{
    size_t i = 0;
    while (i + 1 < search->single.count &&
           measurement_rpc_size(search->single.cells[i]) < candidate.size)
        i++;
    return (double)(candidate.size * candidate.depth) /
           search_rpc_seconds(search, search->single.cells[i]);
}

double search_safe_rate(const struct search *search, uint64_t size)
{
    bool timed = size <= measurement_rpc_size(search->single.cells[search->single.count - 1]);
    return timed ? candidate_latency_bound(search, (struct candidate){size, 1, 0}) : 0;
}
