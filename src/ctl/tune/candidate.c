#include "ctl/tune/candidate.h"

/* Depth 1 leaves the link idle between RPCs, however large they are. */
enum { SHALLOWEST_ROOMY = 2 };

static uint64_t value_of(const struct settings *settings, const char *name)
{
    return settings_is(settings, name, "auto") ? AUTO : settings_number(settings, name);
}

static struct choice choice_in(const struct settings *settings, enum direction direction)
{
    return (struct choice){value_of(settings, direction_size_name(direction)),
                           value_of(settings, direction_depth_name(direction)),
                           value_of(settings, "readahead")};
}

struct choice choice_of(const struct cell *cell)
{
    return choice_in(&cell->settings, cell->workload == WORKLOAD_READ ? READING : WRITING);
}

struct choice choice_as_mounted(const struct search *search)
{
    return choice_in(search->mounted, search->direction);
}

struct choice choice_roomy(const struct search *search, uint64_t size, uint64_t depth)
{
    while (depth > SHALLOWEST_ROOMY && size * depth > search->window_max)
        depth /= 2;
    return (struct choice){size, depth, max_u64(2 * size * depth, MIB)};
}

struct cell *choice_add_cell(const struct search *search, const char *stage, struct choice choice,
                             double expected_rate)
{
    enum direction direction = search->direction;
    struct cell *cell =
        cells_add(search->cells, direction == READING ? WORKLOAD_READ : WORKLOAD_WRITE);
    cell->label = stage;
    cell->expected_rate = expected_rate;
    settings_put(&cell->settings, direction_size_name(direction), format_size(choice.size).text);
    if (choice.depth == AUTO)
        settings_put(&cell->settings, direction_depth_name(direction), "auto");
    else
        settings_put_number(&cell->settings, direction_depth_name(direction), choice.depth);
    if (direction == READING)
        settings_put(&cell->settings, "readahead",
                     choice.readahead == AUTO ? "auto" : format_size(choice.readahead).text);
    return cell;
}
