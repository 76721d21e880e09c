#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "ctl/measure/run_length.h"
#include "ctl/measure/steady.h"
#include "ctl/measure/workload.h"

#define RUN_TIME (300 * MILLISECOND)

static struct measurement cell_of(enum workload workload, uint64_t size)
{
    return (struct measurement){workload, .block_size = 128 * KIB, .rpc_size = {size, size}};
}

/* Runs on an ideal link until one counts. Returns the time that the pilots took. */
static nanos pilot(struct measurement *cell, nanos round_trips, double rate)
{
    for (nanos spent = 0;;) {
        uint64_t bytes = runs_next_bytes(cell, RUN_TIME, 64 * GIB);
        struct run run = {.bytes = bytes,
                          .elapsed = round_trips + (nanos)((double)bytes / rate * SECOND)};
        assert_int_equal(bytes % cell->rpc_size[WRITING], 0);
        if (runs_record(cell, run, RUN_TIME, false))
            return spent;
        spent += run.elapsed;
        assert_true(spent < 100 * RUN_TIME);
    }
}

static void pilots_find_the_run_time_cheaply_on_any_link(void **state)
{
    (void)state;
    for (nanos round_trips = 100 * MICROSECOND; round_trips < RUN_TIME / 4; round_trips *= 5) {
        for (uint64_t rate = 100000; rate <= 10000000000; rate *= 10) {
            struct measurement cell = cell_of(WORKLOAD_WRITE, 4096);
            assert_in_range(pilot(&cell, round_trips, (double)rate), 0, 3 * RUN_TIME);
            assert_in_range(cell.runs[0].elapsed, 0.7 * RUN_TIME, 2 * RUN_TIME);
        }
    }
}

static void a_good_guess_needs_no_pilot_and_a_wild_one_is_corrected(void **state)
{
    (void)state;
    struct measurement cell = cell_of(WORKLOAD_WRITE, 4096);
    cell.expected_rate = 1e7;
    assert_int_equal(pilot(&cell, MILLISECOND, 1e7), 0);
    cell = cell_of(WORKLOAD_WRITE, 4096);
    cell.expected_rate = 1e8;
    pilot(&cell, MILLISECOND, 1e7);
    assert_in_range(cell.runs[0].elapsed, 0.9 * RUN_TIME, 1.1 * RUN_TIME);
}

static void one_rpc_is_a_run_however_long_it_takes(void **state)
{
    (void)state;
    struct measurement cell = cell_of(WORKLOAD_WRITE, MIB);
    assert_int_equal(pilot(&cell, 0, 1e5), 0);
    assert_int_equal(cell.runs[0].bytes, MIB);
}

static bool disturbed(enum workload workload, const char *traffic)
{
    struct measurement cell = cell_of(workload, 4096);
    struct snapshot snapshot = snapshot_parse(traffic);
    bool result =
        runs_was_disturbed(&cell, (struct run){.bytes = 8 * MIB, .elapsed = SECOND}, &snapshot);
    snapshot_free(&snapshot);
    return result;
}

static void what_a_run_did_not_do_itself_is_a_disturbance(void **state)
{
    (void)state;
    assert_false(disturbed(WORKLOAD_WRITE,
                           "app.write.bytes 8388608\napp.open.calls 1\nrpc.write.calls "
                           "2048\nrpc.fsstat.calls 99\nrpc.create.calls 1"));
    assert_false(disturbed(WORKLOAD_COPY, "app.open.calls 2\napp.read.bytes 8392704"));
    assert_true(disturbed(WORKLOAD_WRITE, "app.write.bytes 8388609"));
    assert_true(disturbed(WORKLOAD_WRITE, "app.read.bytes 1"));
    assert_true(disturbed(WORKLOAD_READ, "app.read.bytes 12000000"));
    assert_true(disturbed(WORKLOAD_READ, "app.open.calls 2"));
    assert_true(disturbed(WORKLOAD_READ, "rpc.getattr.calls 50"));
    assert_true(disturbed(WORKLOAD_COMMAND, "server.connects 1"));
}

static bool sizes_differ(const char *traffic)
{
    struct measurement cell = cell_of(WORKLOAD_WRITE, 4096);
    cell.run_count = 2;
    cell.traffic = snapshot_parse(traffic);
    bool result = measurement_sizes_differ(&cell);
    snapshot_free(&cell.traffic);
    return result;
}

static void only_the_last_rpc_of_a_run_may_have_another_size(void **state)
{
    (void)state;
    assert_false(sizes_differ("rpc.write.calls 100\nrpc.write.size.4096 98"));
    assert_true(sizes_differ("rpc.write.calls 100\nrpc.write.size.4096 97"));
    assert_true(sizes_differ("rpc.write.calls 2\nrpc.write.size.100 2"));
}

static void a_shuffle_visits_everything_once(void **state)
{
    (void)state;
    for (uint64_t count = 1; count < 70; count++) {
        bool seen[70] = {false};
        struct shuffle shuffle = shuffle_start(count, count * 977);
        for (uint64_t i = 0; i < count; i++) {
            uint64_t next = shuffle_next(&shuffle);
            assert_true(next < count && !seen[next]);
            seen[next] = true;
        }
    }
}

static void no_page_of_the_payload_comes_twice(void **state)
{
    (void)state;
    struct payload payload = {0};
    payload_reserve(&payload, 4 * MIB);
    unsigned char *first = memcpy(malloc(4 * MIB), payload_next(&payload, 4 * MIB), 4 * MIB);
    const unsigned char *second = payload_next(&payload, 4 * MIB);
    assert_int_equal((uintptr_t)second % 4096, 0);
    for (size_t page = 0; page < 4 * MIB; page += 4096)
        assert_memory_not_equal(first + page, second + page, 4096);
    free(first);
    payload_free(&payload);
}

static void luck_with_losses_does_not_set_the_rate(void **state)
{
    (void)state;
    /* 32k RPCs take 0.2 ms, and one in three a further 100 ms: 0.977 MB/s. */
    struct measurement cell = cell_of(WORKLOAD_WRITE, 32 * KIB);
    uint64_t seed = 3;
    while (cell.run_count < RUNS_MAX) {
        struct run piece = {.bytes = runs_next_bytes(&cell, RUN_TIME, GIB)};
        for (uint64_t sent = 0; sent < piece.bytes; sent += 32 * KIB)
            piece.elapsed += 200 * MICROSECOND + (random_next(&seed) % 3 ? 0 : 100 * MILLISECOND);
        runs_pool(&cell, piece, RUN_TIME);
    }
    assert_in_range(measurement_overall_rate(&cell), 850000, 1100000);
    assert_in_range(measurement_rate(&cell).median, 750000, 1200000);
    for (size_t i = 0; i < cell.run_count; i++)
        assert_in_range(cell.runs[i].elapsed, 0.7 * RUN_TIME, 5 * RUN_TIME);
}

#define ROUND_TRIP 0.04

/* Replies come in a burst each round trip, twice as many each time, up to 64. */
static struct steady_state after_ramp(int round_trips, double tail)
{
    struct pace_mark marks[100];
    struct pace pace = {.marks = marks, .interval = 0.01, .round_trip = ROUND_TRIP};
    for (int trip = 1; trip <= round_trips; trip++) {
        pace.replies += fmin(pow(2, trip - 3), 64);
        marks[pace.count++] = (struct pace_mark){trip * ROUND_TRIP, pace.replies};
    }
    pace.elapsed = round_trips * ROUND_TRIP + tail;
    struct steady_state state = steady_state_of(&pace);
    state.seconds /= pace.replies / 64 * ROUND_TRIP; /* 1 is the truth. */
    return state;
}

static void the_ramp_is_left_out_or_else_owned_up_to(void **state)
{
    (void)state;
    for (int round_trips = 1; round_trips <= 100; round_trips++) {
        struct steady_state steady = after_ramp(round_trips, ROUND_TRIP);
        assert_true(steady.reached || round_trips < STEADY_ROUND_TRIPS * 2 / 3);
        if (steady.reached)
            assert_float_equal(steady.seconds, 1, 0.03);
    }
}

static void a_long_wait_after_the_last_reply_counts(void **state)
{
    (void)state;
    struct steady_state steady = after_ramp(STEADY_ROUND_TRIPS, 1);
    assert_true(steady.whole && steady.seconds > 2);
    /* 20 ms to begin and to commit, and 50 ms for each MiB. */
    struct run shorter = {.bytes = MIB, .elapsed = 70 * MILLISECOND};
    struct run run = {.bytes = 5 * MIB, .elapsed = 270 * MILLISECOND};
    assert_int_equal(steady_time_between(shorter, run), 250 * MILLISECOND);
    shorter.elapsed = SECOND;
    assert_true(steady_time_between(shorter, run) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pilots_find_the_run_time_cheaply_on_any_link),
        cmocka_unit_test(a_good_guess_needs_no_pilot_and_a_wild_one_is_corrected),
        cmocka_unit_test(one_rpc_is_a_run_however_long_it_takes),
        cmocka_unit_test(what_a_run_did_not_do_itself_is_a_disturbance),
        cmocka_unit_test(only_the_last_rpc_of_a_run_may_have_another_size),
        cmocka_unit_test(a_shuffle_visits_everything_once),
        cmocka_unit_test(no_page_of_the_payload_comes_twice),
        cmocka_unit_test(luck_with_losses_does_not_set_the_rate),
        cmocka_unit_test(the_ramp_is_left_out_or_else_owned_up_to),
        cmocka_unit_test(a_long_wait_after_the_last_reply_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
