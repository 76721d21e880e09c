#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/range.h"

enum { END = 24 };

static struct span members[] = {{.range = {2, 5}},
                                {.range = {5, 6}},
                                {.range = {9, 14}},
                                {.range = {15, 16}},
                                {.range = {16, 21}}};

static struct spans filled_set(void)
{
    struct spans set = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(members); i++)
        spans_insert(&set, &members[i * 3 % ARRAY_LENGTH(members)]);
    return set;
}

static void ranges_that_only_touch_do_not_intersect(void **state)
{
    (void)state;
    assert_true(range_empty(range_intersect((struct range){0, 4}, (struct range){4, 8})));
    assert_int_equal(range_length(range_intersect((struct range){0, 5}, (struct range){4, 8})), 1);
}

static void a_walk_meets_exactly_the_overlapping_members(void **state)
{
    (void)state;
    struct spans set = filled_set();
    for (uint64_t start = 0; start < END; start++) {
        for (uint64_t end = start; end < END; end++) {
            struct range range = {start, end};
            struct span *span = spans_first_in(&set, range);
            for (size_t i = 0; i < ARRAY_LENGTH(members); i++) {
                if (start < end && members[i].range.start < end && start < members[i].range.end) {
                    assert_ptr_equal(span, &members[i]);
                    span = spans_next_in(span, range);
                }
            }
            assert_null(span);
        }
    }
}

static void lookups_agree_with_a_scan(void **state)
{
    (void)state;
    struct spans set = filled_set();
    for (uint64_t offset = 0; offset < END; offset++) {
        struct span *holder = NULL;
        struct span *before = NULL;
        for (size_t i = 0; i < ARRAY_LENGTH(members); i++) {
            if (members[i].range.end <= offset)
                before = &members[i];
            else if (members[i].range.start <= offset)
                holder = &members[i];
        }
        assert_ptr_equal(spans_at(&set, offset), holder);
        assert_ptr_equal(spans_before(&set, offset), before);
    }
    assert_null(spans_at(&set, UINT64_MAX));
}

static void removing_the_first_each_time_empties_the_set_in_order(void **state)
{
    (void)state;
    struct spans set = filled_set();
    for (size_t i = 0; i < ARRAY_LENGTH(members); i++) {
        assert_ptr_equal(spans_first_in(&set, WHOLE_FILE), &members[i]);
        spans_remove(&set, &members[i]);
    }
    assert_true(spans_empty(&set));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_that_only_touch_do_not_intersect),
        cmocka_unit_test(a_walk_meets_exactly_the_overlapping_members),
        cmocka_unit_test(lookups_agree_with_a_scan),
        cmocka_unit_test(removing_the_first_each_time_empties_the_set_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
