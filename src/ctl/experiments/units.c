/* Figures in the units that they were posted in. */
#include "ctl/experiments/experiment.h"

const char *figure_name(const struct figure *figure)
{
    return figure->name ? figure->name : workload_name(figure->workload);
}

const char *figure_profile(const struct experiment *experiment, const struct figure *figure)
{
    return figure->profile ? figure->profile : experiment->name;
}

enum figure_unit figure_unit(const struct experiment *experiment, const struct figure *figure)
{
    return (figure->flags & COUNTS_BLOCKS) ? UNIT_BLOCKS_PER_SECOND : experiment->unit;
}

uint64_t figure_full_bytes(const struct experiment *experiment, const struct figure *figure)
{
    return figure->full_bytes ? figure->full_bytes : experiment->full_bytes;
}

static double bytes_per_count(const struct figure *figure)
{
    return (double)((figure->flags & COUNTS_BLOCKS) ? figure->block_size : KIB);
}

double figure_from_rate(const struct experiment *experiment, const struct figure *figure,
                        double rate)
{
    if (figure_unit(experiment, figure) != UNIT_SECONDS)
        return rate / bytes_per_count(figure);
    return rate > 0 ? (double)figure_full_bytes(experiment, figure) / rate : 0;
}

double figure_posted_rate(const struct experiment *experiment, const struct figure *figure)
{
    if (figure_unit(experiment, figure) != UNIT_SECONDS)
        return figure->posted * bytes_per_count(figure);
    return figure->posted > 0 ? (double)figure_full_bytes(experiment, figure) / figure->posted : 0;
}

const char *basis_name(enum basis basis)
{
    static const char *const names[] = {
        [BASIS_PREDICTED] = "predicted",   [BASIS_FITTED] = "fitted",
        [BASIS_CALIBRATED] = "calibrated", [BASIS_DOUBTFUL] = "doubtful",
        [BASIS_UNPOSTED] = "what-if",
    };
    return names[basis];
}

double seeds_rate(const struct reproduction *run, struct seeds seeds)
{
    double seconds_per_byte = 0;
    for (size_t i = 0; i < seeds.count; i++) {
        const struct measurement *cell = run->report.cells.items[seeds.first + i];
        if (!cell->run_count)
            return 0;
        seconds_per_byte += 1 / measurement_rate(cell).median;
    }
    return seeds.count ? (double)seeds.count / seconds_per_byte : 0;
}
