#include "ctl/sweep/grid.h"

#include <stdlib.h>
#include <string.h>

#include "ctl/measure/payload.h"
#include "ctl/util/alloc.h"

#define SMALLEST_DEFAULT_SIZE (4 * KIB)

enum { FEWEST_DEFAULT_SIZES = 4 };

static void words_add(struct words *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return;
    *APPEND(words->items, words->count) = text_printf("%s", word);
}

static void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free((void *)words->items);
    *words = (struct words){0};
}

/* Doubles from `from`, and ends on `to`. */
static void add_range(struct words *words, uint64_t from, uint64_t to, bool with_units)
{
    for (uint64_t value = from;; value = value > to / 2 ? to : 2 * value) {
        char *word = with_units ? text_printf("%s", format_size(value).text)
                                : text_printf("%llu", (unsigned long long)value);
        words_add(words, word);
        free(word);
        if (value == to)
            return;
    }
}

static bool add_item(struct words *words, char *item, struct error *error)
{
    char *dots = strstr(item, "..");
    if (!dots || strchr(item, '/')) { /* A profile's path may hold dots. */
        words_add(words, item);
        return true;
    }
    *dots = '\0';
    uint64_t from;
    uint64_t to;
    if (!parse_size(item, &from) || !parse_size(dots + 2, &to) || !from || from > to)
        return error_set(error, "bad range '%.32s..%.32s': use one like 4k..1M", item, dots + 2);
    uint64_t count;
    add_range(words, from, to, !parse_count(dots + 2, &count));
    return true;
}

static bool split_list(struct words *words, const char *list, struct error *error)
{
    char *copy = text_printf("%s", list);
    char *rest = copy;
    bool ok = true;
    for (char *item; ok && (item = strsep(&rest, ","));)
        ok = *item ? add_item(words, item, error)
                   : error_set(error, "the list '%.64s' has an empty item", list);
    free(copy);
    return ok;
}

static uint64_t size_of(const char *word)
{
    uint64_t size;
    return text_is(word, "auto") ? AUTO : parse_size(word, &size) ? size : 0;
}

static int compare_sizes(const void *left, const void *right)
{
    uint64_t a = size_of(*(char *const *)left);
    uint64_t b = size_of(*(char *const *)right);
    return (a > b) - (a < b);
}

/* Keeps them in rising order and in one spelling, so that 4096 and 4k are one. */
static bool add_sizes(struct words *sizes, const char *list, uint64_t least, uint64_t most,
                      bool allows_auto, struct error *error)
{
    struct words words = {0};
    bool ok = split_list(&words, list, error);
    for (size_t i = 0; ok && i < words.count; i++) {
        uint64_t size = size_of(words.items[i]);
        ok = (size >= least && size <= most) || (allows_auto && size == AUTO) ||
             error_set(error, "bad size '%.64s': use sizes from %s to %s", words.items[i],
                       format_size(least).text, format_size(most).text);
        if (ok)
            words_add(sizes, format_size_setting(size).text);
    }
    if (sizes->count)
        qsort((void *)sizes->items, sizes->count, sizeof *sizes->items, compare_sizes);
    words_free(&words);
    return ok;
}

bool grid_add_sizes(struct grid *grid, const char *list, struct error *error)
{
    return add_sizes(&grid->sizes, list, TRANSFER_MIN, TRANSFER_MAX, true, error);
}

bool grid_add_block_sizes(struct grid *grid, const char *list, struct error *error)
{
    return add_sizes(&grid->block_sizes, list, 1, BLOCK_SIZE_MAX, false, error);
}

bool grid_add_axis(struct grid *grid, const char *assignment, struct error *error)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return error_set(error, "'%.64s' is not NAME=LIST", assignment);
    struct setting_axis *axis = APPEND(grid->axes, grid->axis_count);
    axis->name = text_printf("%.*s", (int)(equals - assignment), assignment);
    if (strcmp(axis->name, "rsize") == 0 || strcmp(axis->name, "wsize") == 0)
        return error_set(error, "give %s with --sizes", axis->name);
    if (!tunable_find(axis->name) && strcmp(axis->name, "actimeo") != 0)
        return error_set(error, "'%.64s' is not a setting that can change live", axis->name);
    for (const struct setting_axis *earlier = grid->axes; earlier < axis; earlier++)
        if (strcmp(earlier->name, axis->name) == 0)
            return error_set(error, "%s is set twice: give its values in one list", axis->name);
    return split_list(&axis->values, equals + 1, error);
}

/* A setting for one direction does not multiply the cells of a workload that only goes the other.
 */
static bool matters(const struct setting_axis *axis, enum workload workload)
{
    static const char *const names[DIRECTIONS][5] = {
        [READING] = {"rdepth", "readahead", "rcluster"},
        [WRITING] = {"wdepth", "wcluster", "wbuffer", "stable", "dirty_age"},
    };
    for (enum direction direction = READING; direction <= WRITING; direction++)
        for (size_t i = 0; i < ARRAY_LENGTH(names[0]) && names[direction][i]; i++)
            if (strcmp(axis->name, names[direction][i]) == 0)
                return workload_uses(workload, direction);
    return true;
}

/* The last axis varies fastest. */
static bool combine(const struct grid *grid, const struct section *section, size_t index,
                    struct setting_list *settings, char **name, struct error *error)
{
    *name = allocate(1);
    size_t stride = section->combinations;
    for (size_t i = 0; i < grid->axis_count; i++) {
        const struct setting_axis *axis = &grid->axes[i];
        if (!matters(axis, section->workload))
            continue;
        stride /= axis->values.count;
        char *assignment = text_printf("%s=%s", axis->name,
                                       axis->values.items[index / stride % axis->values.count]);
        text_append(name, " ", "%s", assignment);
        bool ok = settings_put_assignment(settings, assignment, error);
        free(assignment);
        if (!ok)
            return false;
    }
    return true;
}

static void add_row(struct grid *grid, enum workload workload, const struct setting_list *settings,
                    const char *combination, const char *block_size, struct measurement_list *cells)
{
    char **label = APPEND(grid->labels.items, grid->labels.count);
    *label = text_printf("%s", combination);
    if (grid->block_sizes.count > 1)
        text_append(label, " ", "bs=%s", block_size);
    for (size_t i = 0; i < grid->sizes.count; i++) {
        struct measurement *cell = measurements_add(cells, workload);
        cell->settings = *settings;
        for (enum direction direction = READING; direction <= WRITING; direction++)
            if (workload_uses(workload, direction))
                settings_put_number(&cell->settings, direction_size_name(direction),
                                    size_of(grid->sizes.items[i]));
        cell->block_size = size_of(block_size);
        cell->label = **label ? *label : NULL;
        if (workload == WORKLOAD_COMMAND)
            cell->command = grid->choice.command;
        if (workload_is_stream(workload))
            cell->file_size = grid->file_size;
    }
}

static bool add_section(struct grid *grid, enum workload workload, struct measurement_list *cells,
                        struct error *error)
{
    struct section *section = &grid->sections[grid->section_count++];
    *section = (struct section){workload,          cells->count, 1, grid->block_sizes.count,
                                grid->sizes.count, {0}};
    for (size_t i = 0; i < grid->axis_count && section->combinations <= GRID_CELLS_MAX; i++)
        if (matters(&grid->axes[i], workload))
            section->combinations *= grid->axes[i].values.count;
    if (cells->count + (uint64_t)section->combinations * section->block_sizes * section->sizes >
        GRID_CELLS_MAX)
        return error_set(error, "the grid has more than %d cells: shorten a list", GRID_CELLS_MAX);
    for (size_t i = 0; i < section->combinations; i++) {
        struct setting_list settings = {0};
        char **name = APPEND(section->combination_names.items, section->combination_names.count);
        if (!combine(grid, section, i, &settings, name, error))
            return false;
        for (size_t j = 0; j < grid->block_sizes.count; j++)
            add_row(grid, workload, &settings, *name, grid->block_sizes.items[j], cells);
    }
    return true;
}

bool grid_build(struct grid *grid, const struct setting_list *mounted, bool only_reads,
                struct measurement_list *cells, struct error *error)
{
    if (!grid->sizes.count) {
        uint64_t most =
            min_u64(settings_size_max(mounted, "rsize"), settings_size_max(mounted, "wsize"));
        uint64_t least = SMALLEST_DEFAULT_SIZE;
        while (least > TRANSFER_MIN && least << (FEWEST_DEFAULT_SIZES - 1) > most)
            least /= 2;
        add_range(&grid->sizes, least, most, true);
    }
    if (!grid->block_sizes.count)
        words_add(&grid->block_sizes, "128k");
    workload_choice_finish(&grid->choice, only_reads);
    for (size_t i = 0; i < grid->choice.count; i++)
        if (!add_section(grid, grid->choice.workloads[i], cells, error))
            return false;
    return true;
}

void grid_free(struct grid *grid)
{
    words_free(&grid->sizes);
    words_free(&grid->block_sizes);
    words_free(&grid->labels);
    for (size_t i = 0; i < grid->axis_count; i++) {
        free(grid->axes[i].name);
        words_free(&grid->axes[i].values);
    }
    free(grid->axes);
    for (size_t i = 0; i < grid->section_count; i++)
        words_free(&grid->sections[i].combination_names);
}
