/* What a sweep varies, and the cells that follow from it. */
#pragma once

#include "ctl/measure/workload_choice.h"

enum { GRID_CELLS_MAX = 5000 };

struct words {
    char **items;
    size_t count;
};

struct setting_axis {
    char *name;
    struct words values;
};

/* The cells of one workload: for each combination of settings, each block size, then each size. */
struct section {
    enum workload workload;
    size_t first; /* In the list of all cells. */
    size_t combinations;
    size_t block_sizes;
    size_t sizes;
    struct words combination_names; /* Such as "rdepth=4 readahead=1M"; empty if nothing varies. */
};

/* All zero is empty. */
struct grid {
    struct words sizes;
    struct words block_sizes;
    struct workload_choice choice;
    struct setting_axis *axes;
    size_t axis_count;
    uint64_t file_size;

    struct section sections[WORKLOADS];
    size_t section_count;
    struct words labels; /* Of the cells. */
};

/* Each takes the argument of its option, and adds to what earlier ones gave. */
bool grid_add_sizes(struct grid *grid, const char *list, struct error *error);
bool grid_add_block_sizes(struct grid *grid, const char *list, struct error *error);
bool grid_add_axis(struct grid *grid, const char *assignment, struct error *error);

/* Fills in the defaults that suit the mount's settings, and makes the cells and sections. */
bool grid_build(struct grid *grid, const struct setting_list *mounted, bool only_reads,
                struct measurement_list *cells, struct error *error);
void grid_free(struct grid *grid);
