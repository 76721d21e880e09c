#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "meta/attr_cache.h"

static struct attr at_step(nanos step)
{
    return (struct attr){.size = 100 * step, .mtime = step, .change = step};
}

static struct attr_cache with_changes_in_flight(int count)
{
    struct attr_cache attrs;
    struct attr first = at_step(1);
    attrs_init(&attrs, &first, 10);
    while (count-- > 0)
        attrs_begin_change(&attrs);
    return attrs;
}

static enum authorship reply(struct attr_cache *attrs, nanos before, nanos after)
{
    return attrs_end_change(attrs,
                            &(struct change_info){.has_before = true,
                                                  .has_after = true,
                                                  .change_before = before,
                                                  .after = at_step(after)},
                            20, 30);
}

static enum authorship observe(struct attr_cache *attrs, nanos step, nanos submitted)
{
    struct attr attr = at_step(step);
    return attrs_observe(attrs, &attr, submitted);
}

static void our_changes_are_recognised_in_any_order(void **state)
{
    (void)state;
    struct attr_cache attrs = with_changes_in_flight(3);
    assert_int_equal(reply(&attrs, 3, 4), OURS);
    assert_int_equal(reply(&attrs, 1, 2), OURS);
    assert_int_equal(reply(&attrs, 2, 3), OURS);
    assert_int_equal(attrs.server.size, 400);
    assert_int_equal(observe(&attrs, 4, 40), OURS);
    assert_int_equal(observe(&attrs, 5, 50), FOREIGN);
}

static void a_missing_step_is_another_clients(void **state)
{
    (void)state;
    struct attr_cache attrs = with_changes_in_flight(2);
    assert_int_equal(reply(&attrs, 3, 4), OURS);
    assert_int_equal(reply(&attrs, 1, 2), FOREIGN);
}

static void a_silent_server_proves_nothing(void **state)
{
    (void)state;
    struct attr_cache attrs = with_changes_in_flight(2);
    struct change_info report = {.has_after = true, .after = at_step(2)};
    assert_int_equal(attrs_end_change(&attrs, &report, 20, 30), UNPROVEN);
    assert_int_equal(attrs_end_change(&attrs, &(struct change_info){0}, 20, 30), UNPROVEN);
    assert_int_equal(attrs_expiry(&attrs, 1000, 1000), 0);
}

static void attributes_from_before_our_change_are_ignored(void **state)
{
    (void)state;
    struct attr_cache attrs = with_changes_in_flight(1);
    assert_int_equal(reply(&attrs, 1, 2), OURS);
    assert_int_equal(observe(&attrs, 1, 25), OURS);
    assert_int_equal(attrs.server.size, 200);
}

static void a_size_taken_alone_leaves_the_rest_to_be_fetched(void **state)
{
    (void)state;
    struct attr_cache attrs = with_changes_in_flight(1);
    reply(&attrs, 1, 2);
    assert_true(attrs_observe_growth(&attrs, 300, 25, 40));
    assert_int_equal(attrs.server.size, 300);
    observe(&attrs, 3, 35);
    assert_int_equal(attrs_expiry(&attrs, 1000, 1000), 0);
}

static void steady_attributes_last_longer(void **state)
{
    (void)state;
    struct attr_cache attrs = with_changes_in_flight(0);
    assert_int_equal(attrs_expiry(&attrs, 3, 60), 13);
    observe(&attrs, 1, 30);
    assert_int_equal(attrs_expiry(&attrs, 3, 60), 50);
    observe(&attrs, 1, 500);
    assert_int_equal(attrs_expiry(&attrs, 3, 60), 560);
    observe(&attrs, 2, 600);
    assert_int_equal(attrs_expiry(&attrs, 3, 60), 603);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_changes_are_recognised_in_any_order),
        cmocka_unit_test(a_missing_step_is_another_clients),
        cmocka_unit_test(a_silent_server_proves_nothing),
        cmocka_unit_test(attributes_from_before_our_change_are_ignored),
        cmocka_unit_test(a_size_taken_alone_leaves_the_rest_to_be_fetched),
        cmocka_unit_test(steady_attributes_last_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
