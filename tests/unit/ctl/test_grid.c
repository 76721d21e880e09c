#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "ctl/sweep/grid.h"

static struct grid grid;
static struct measurement_list cells;
static struct error error;

static bool build(const char *limits, bool only_reads)
{
    struct setting_list mounted = {0};
    settings_parse(&mounted, limits);
    return grid_build(&grid, &mounted, only_reads, &cells, &error);
}

static void clear(void)
{
    measurements_free(&cells);
    grid_free(&grid);
    grid = (struct grid){0};
}

static void assert_cell(size_t index, enum workload workload, const char *settings)
{
    char *text = settings_join(&cells.items[index]->settings, " ");
    assert_int_equal(cells.items[index]->workload, workload);
    assert_string_equal(text, settings);
    free(text);
}

static void the_default_reads_and_writes_from_4k_to_1m(void **state)
{
    (void)state;
    assert_true(build("server.rsize_max=67108864\nserver.wsize_max=67108864", false));
    assert_int_equal(cells.count, 18);
    assert_cell(0, WORKLOAD_READ, "rsize=4096");
    assert_cell(17, WORKLOAD_WRITE, "wsize=1048576");
    clear();
}

static void the_default_stays_within_the_server_and_writes_only_if_it_may(void **state)
{
    (void)state;
    assert_true(build("server.rsize_max=8192\nserver.wsize_max=8192", true));
    assert_int_equal(cells.count, 4);
    assert_cell(0, WORKLOAD_READ, "rsize=1024");
    assert_cell(3, WORKLOAD_READ, "rsize=8192");
    clear();
}

static void sizes_are_sorted_and_merged_whatever_their_spelling(void **state)
{
    (void)state;
    assert_true(grid_add_sizes(&grid, "16k..48k,4096,4KiB, 1234", &error));
    static const char *const expected[] = {"1234", "4k", "16k", "32k", "48k"};
    assert_int_equal(grid.sizes.count, ARRAY_LENGTH(expected));
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        assert_string_equal(grid.sizes.items[i], expected[i]);
    clear();
}

static bool add_workloads(struct grid *to, const char *list, struct error *failure)
{
    return workload_choice_take(&to->choice, OPTION_WORKLOAD, list, failure);
}

static void a_setting_multiplies_only_the_workloads_that_it_bears_on(void **state)
{
    (void)state;
    assert_true(grid_add_sizes(&grid, "4k", &error) &&
                add_workloads(&grid, "read,write,copy", &error) &&
                grid_add_axis(&grid, "rdepth=512..1024", &error) &&
                grid_add_axis(&grid, "stable=off,data,file", &error));
    assert_true(build("", false));
    assert_int_equal(cells.count, 2 + 3 + 6);
    assert_cell(1, WORKLOAD_READ, "rdepth=1024 rsize=4096");
    assert_cell(4, WORKLOAD_WRITE, "stable=file wsize=4096");
    assert_cell(9, WORKLOAD_COPY, "rdepth=1024 stable=data rsize=4096 wsize=4096");
    clear();
}

static void bad_lists_are_refused_with_their_cause(void **state)
{
    (void)state;
    static const struct {
        bool (*add)(struct grid *, const char *, struct error *);
        const char *text;
        const char *cause;
    } cases[] = {
        {grid_add_sizes, "4k,,8k", "empty item"},
        {grid_add_sizes, "511", "from 512 to 1M"},
        {grid_add_sizes, "8k..4k", "bad range"},
        {grid_add_sizes, "512..18446744073709551615", "from 512 to 1M"},
        {grid_add_block_sizes, "0", "from 1 to 64M"},
        {add_workloads, "command", "unknown workload"},
        {grid_add_axis, "rdepth", "NAME=LIST"},
        {grid_add_axis, "rsize=4k", "--sizes"},
        {grid_add_axis, "action=reset_stats", "not a setting"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        assert_false(cases[i].add(&grid, cases[i].text, &error));
        assert_non_null(strstr(error.text, cases[i].cause));
        clear();
    }
}

static void a_huge_grid_is_refused(void **state)
{
    (void)state;
    assert_true(grid_add_block_sizes(&grid, "1..64M", &error) &&
                grid_add_axis(&grid, "rdepth=1..1024", &error) &&
                grid_add_axis(&grid, "readahead=1k..1G", &error));
    assert_false(build("", false));
    assert_non_null(strstr(error.text, "shorten"));
    clear();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_reads_and_writes_from_4k_to_1m),
        cmocka_unit_test(the_default_stays_within_the_server_and_writes_only_if_it_may),
        cmocka_unit_test(sizes_are_sorted_and_merged_whatever_their_spelling),
        cmocka_unit_test(a_setting_multiplies_only_the_workloads_that_it_bears_on),
        cmocka_unit_test(bad_lists_are_refused_with_their_cause),
        cmocka_unit_test(a_huge_grid_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
