/* The automatic depth, on a fake clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fakes/fake_link.h"

static struct fake_link stream;

static uint64_t percent_of_link(struct link_result result)
{
    return (uint64_t)(100 * result.rate / stream.shape.rate);
}

static void it_fills_the_link_and_keeps_a_short_queue(void **state)
{
    (void)state;
    for (nanos trip = 10 * MILLISECOND; trip <= 160 * MILLISECOND; trip *= 4) {
        for (uint64_t size = 4 * KIB; size <= MIB; size *= 2) {
            fake_link_init(&stream, (struct link_shape){.rate = 12.5e6, .round_trip = trip}, size,
                           MIB, 1);
            fake_link_run(&stream, 3 * SECOND);
            struct link_result result = fake_link_run(&stream, 30 * SECOND);
            assert_in_range(percent_of_link(result), 94, 100);
            assert_in_range(result.wait, trip, 2 * trip + 2 * (nanos)size * 80);
            fake_link_close(&stream);
        }
    }
}

static void it_goes_as_deep_as_a_long_fast_link_needs(void **state)
{
    (void)state;
    fake_link_init(&stream, (struct link_shape){.rate = 200e6, .round_trip = 50 * MILLISECOND},
                   4 * KIB, MIB, 1);
    fake_link_run(&stream, SECOND);
    assert_in_range(percent_of_link(fake_link_run(&stream, SECOND)), 95, 100);
    assert_in_range(stream.depth.in_flight, 2400, 4000);
    fake_link_close(&stream);
}

static void lost_calls_do_not_leave_a_slow_link_idle(void **state)
{
    (void)state;
    for (uint64_t size = 4 * KIB; size <= 16 * KIB; size *= 2) {
        fake_link_init(&stream,
                       (struct link_shape){.rate = 3e6, .round_trip = MILLISECOND, .loss = 0.005},
                       size, 32 * KIB, 1);
        struct link_result result = fake_link_run(&stream, 200 * SECOND);
        assert_in_range(percent_of_link(result), 87, 100);
        assert_in_range(result.wait, 0, 20 * MILLISECOND);
        fake_link_close(&stream);
    }
}

static void it_follows_a_round_trip_that_jumps(void **state)
{
    (void)state;
    const nanos trips[] = {1, 50, 10, 16, 200, 2, 5};
    fake_link_init(&stream, (struct link_shape){.rate = 50e6}, 32 * KIB, MIB, 1);
    for (size_t i = 0; i < ARRAY_LENGTH(trips); i++) {
        stream.shape.round_trip = trips[i] * MILLISECOND;
        fake_link_run(&stream, 5 * SECOND);
        struct link_result result = fake_link_run(&stream, 5 * SECOND);
        assert_in_range(percent_of_link(result), 95, 100);
        assert_in_range(result.wait, 0, 2 * stream.shape.round_trip + 7 * MILLISECOND);
    }
    fake_link_close(&stream);
}

static void it_follows_a_rate_that_jumps(void **state)
{
    (void)state;
    const double rates[] = {100e6, 2e6, 30e6, 10e6};
    fake_link_init(&stream, (struct link_shape){.round_trip = 20 * MILLISECOND}, 16 * KIB, MIB, 1);
    for (size_t i = 0; i < ARRAY_LENGTH(rates); i++) {
        stream.shape.rate = rates[i];
        fake_link_run(&stream, 4 * SECOND);
        struct link_result result = fake_link_run(&stream, 5 * SECOND);
        assert_in_range(percent_of_link(result), 95, 100);
        assert_in_range(result.wait, 0, 56 * MILLISECOND);
    }
    fake_link_close(&stream);
}

static void a_depth_that_is_set_is_obeyed(void **state)
{
    (void)state;
    struct depth depth = {0};
    depth_start(&depth, KIB, SECOND);
    depth_resize(&depth, MIB, SECOND);
    assert_int_equal(depth_limit(&depth, AUTO, SECOND), 1);
    assert_int_equal(depth_limit(&depth, 5, SECOND), 5);
}

static uint64_t window_after_lone_call(struct depth *depth, nanos *now, nanos latency)
{
    struct observed_call call = depth_start(depth, 4 * MIB, *now);
    depth_finish(depth, &call, *now += latency);
    return depth_window_max(depth, *now);
}

static void the_window_follows_late_calls_only_if_they_last(void **state)
{
    (void)state;
    struct depth depth = {0};
    nanos now = SECOND;
    assert_in_range(window_after_lone_call(&depth, &now, MILLISECOND), 15 * MIB, 16 * MIB);
    assert_in_range(window_after_lone_call(&depth, &now, 5 * MILLISECOND), 16 * MIB, 24 * MIB);
    for (int calls = 0; calls < 60; calls++)
        window_after_lone_call(&depth, &now, 5 * MILLISECOND);
    assert_in_range(depth_window_max(&depth, now), 15 * MIB, 17 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_fills_the_link_and_keeps_a_short_queue),
        cmocka_unit_test(it_goes_as_deep_as_a_long_fast_link_needs),
        cmocka_unit_test(lost_calls_do_not_leave_a_slow_link_idle),
        cmocka_unit_test(it_follows_a_round_trip_that_jumps),
        cmocka_unit_test(it_follows_a_rate_that_jumps),
        cmocka_unit_test(the_window_follows_late_calls_only_if_they_last),
        cmocka_unit_test(a_depth_that_is_set_is_obeyed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
