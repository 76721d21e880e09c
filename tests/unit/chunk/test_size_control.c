/* The automatic size, on a fake clock, against the best fixed size on the same link. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fakes/fake_link.h"

#define MS MILLISECOND

static const struct link_shape clean = {.rate = 12.5e6, .round_trip = 10 * MS};
static const struct link_shape tolled = {.rate = 40e6, .round_trip = 2 * MS, .toll = 5 * MS};
static const struct link_shape punishing = {
    .rate = 40e6, .round_trip = 2 * MS, .cliff = 32 * KIB, .penalty = 20 * MS};

static struct fake_link stream;

static void start(struct link_shape shape, uint64_t size_max, nanos learning)
{
    fake_link_init(&stream, shape, AUTO, size_max, 7);
    fake_link_run(&stream, learning);
}

static int stop(void **state)
{
    (void)state;
    fake_link_close(&stream);
    return 0;
}

static uint64_t percent_of_best(nanos duration)
{
    double best = fake_link_best_rate(stream.shape, stream.control.table.size_max);
    return (uint64_t)(100 * fake_link_run(&stream, duration).rate / best);
}

static uint64_t kept_size(void)
{
    return size_at(&stream.control.table, stream.control.kept);
}

static void clean_links_are_filled(void **state)
{
    for (int megabytes = 2; megabytes <= 250; megabytes *= 5) {
        for (nanos trip = 0; trip <= 50 * MS; trip += 25 * MS) {
            start((struct link_shape){.rate = megabytes * 1e6,
                                      .round_trip = trip + 100 * MICROSECOND},
                  MIB, 5 * SECOND);
            assert_in_range(percent_of_best(10 * SECOND), 95, 101);
            stop(state);
        }
    }
}

static void of_equal_sizes_it_takes_the_largest_that_keeps_waits_short(void **state)
{
    start(clean, MIB, 5 * SECOND);
    assert_int_equal(kept_size(), 64 * KIB);
    assert_in_range(fake_link_run(&stream, 10 * SECOND).wait, 0, 3 * clean.round_trip);
    stop(state);
    start((struct link_shape){.rate = 1e9, .round_trip = 100 * MICROSECOND}, MIB, SECOND);
    assert_int_equal(kept_size(), MIB);
}

static void noise_does_not_excuse_a_smaller_size_that_is_slower(void **state)
{
    struct link_shape shape = {.rate = 24e6, .round_trip = 2 * MS, .toll = 8 * MS, .noise = 0.6};
    for (uint64_t seed = 0; seed < 200; seed++) {
        fake_link_init(&stream, shape, AUTO, MIB, seed);
        while (stream.control.phase != SIZE_SETTLED)
            fake_link_run(&stream, MS);
        const struct size_table *table = &stream.control.table;
        assert_true(size_record_rate(&table->records[stream.control.kept]) >=
                    0.95 * size_record_rate(&table->records[size_fastest(table)]));
        stop(state);
    }
}

static void a_toll_calls_for_the_largest_size_the_server_takes(void **state)
{
    start(tolled, MIB, 5 * SECOND);
    assert_int_equal(kept_size(), MIB);
    stop(state);
    start(tolled, 48 * KIB, 5 * SECOND);
    assert_int_equal(kept_size(), 48 * KIB);
    stop(state);
    start(tolled, 512, 5 * SECOND);
    assert_int_equal(kept_size(), 512);
}

static void it_finds_the_size_above_which_calls_are_punished(void **state)
{
    for (uint64_t cliff = 4 * KIB; cliff < MIB; cliff *= 2) {
        start((struct link_shape){.rate = 40e6,
                                  .round_trip = 2 * MS,
                                  .toll = cliff * 5,
                                  .cliff = cliff,
                                  .penalty = 30 * MS},
              MIB, 5 * SECOND);
        assert_int_equal(kept_size(), cliff);
        stop(state);
    }
}

static void it_settles_and_stays(void **state)
{
    const struct link_shape shapes[] = {
        clean, tolled, punishing, {.rate = 300e6, .round_trip = MS, .noise = 0.4}};
    for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++) {
        start(shapes[i], MIB, 20 * SECOND);
        double settled_rate = size_record_rate(&stream.control.table.records[stream.control.kept]);
        struct link_result result = fake_link_run(&stream, 300 * SECOND);
        assert_true(result.rate > (shapes[i].noise ? 0.9 : 0.97) * settled_rate);
        assert_true(shapes[i].noise || result.share_kept > 0.96);
        stop(state);
    }
}

static void it_keeps_what_it_knows_while_idle(void **state)
{
    (void)state;
    start(punishing, MIB, 5 * SECOND);
    uint64_t decisions = stream.control.decisions;
    stream.idle = true;
    fake_link_run(&stream, 3600 * SECOND);
    stream.idle = false;
    assert_in_range(percent_of_best(2 * SECOND), 97, 101);
    assert_int_equal(stream.control.decisions, decisions);
}

static void it_follows_a_link_that_changes(void **state)
{
    (void)state;
    const struct link_shape shapes[] = {punishing, tolled, punishing, clean, tolled, clean};
    start(clean, MIB, 10 * SECOND);
    for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++) {
        stream.shape = shapes[i];
        fake_link_run(&stream, 15 * SECOND);
        assert_in_range(percent_of_best(10 * SECOND), 95, 101);
    }
}

static void it_notices_a_change_that_the_size_in_force_does_not_feel(void **state)
{
    (void)state;
    start(
        (struct link_shape){
            .rate = 40e6, .round_trip = 2 * MS, .toll = MS, .cliff = 64 * KIB, .penalty = 30 * MS},
        MIB, 10 * SECOND);
    assert_int_equal(kept_size(), 64 * KIB);
    stream.shape.penalty = 0;
    fake_link_run(&stream, 15 * SECOND);
    assert_in_range(percent_of_best(10 * SECOND), 95, 101);
}

static void it_notices_a_toll_that_only_large_calls_still_pay(void **state)
{
    for (nanos toll = 8 * MS; toll <= 20 * MS; toll += 4 * MS) {
        for (nanos since = 8 * SECOND; since < 32 * SECOND; since += 3 * SECOND) {
            struct link_shape shape = {.rate = 20e6, .round_trip = 2 * MS, .toll = toll};
            start(shape, MIB, since);
            assert_int_equal(kept_size(), MIB);
            stream.shape = (struct link_shape){
                .rate = 20e6, .round_trip = 2 * MS, .cliff = 32 * KIB, .penalty = 20 * MS};
            fake_link_run(&stream, 15 * SECOND);
            assert_in_range(percent_of_best(5 * SECOND), 90, 101);
            stop(state);
        }
    }
}

static void it_follows_a_longer_round_trip_at_a_low_depth(void **state)
{
    (void)state;
    start((struct link_shape){.rate = 28e6, .round_trip = 4 * MS, .toll = MS / 2}, MIB,
          20 * SECOND);
    stream.shape = (struct link_shape){.rate = 16.6e6, .round_trip = 13 * MS};
    fake_link_run(&stream, 15 * SECOND);
    assert_in_range(percent_of_best(30 * SECOND), 95, 101);
}

static void under_loss_it_comes_close_to_the_best(void **state)
{
    const double losses[] = {0.005, 0.01, 0.02, 0.05};
    for (size_t i = 0; i < ARRAY_LENGTH(losses); i++) {
        for (nanos trip = 2 * MS; trip <= 20 * MS; trip *= 10) {
            start((struct link_shape){.rate = 12e6, .round_trip = trip, .loss = losses[i]},
                  32 * KIB, 10 * SECOND);
            assert_in_range(percent_of_best(400 * SECOND), 80, 125);
            stop(state);
        }
    }
}

static void under_heavy_loss_it_takes_a_single_packet(void **state)
{
    (void)state;
    start((struct link_shape){.rate = 12e6, .round_trip = MS, .loss = 0.03}, 32 * KIB, 15 * SECOND);
    assert_int_equal(kept_size(), KIB);
}

/* Like UDP on loopback, where a size beside the best gives 0.8 to 0.9 of its rate. The change comes
 * at different moments, since a window that holds some of both losses may hide it. */
static void it_follows_a_loss_that_rises_or_eases(void **state)
{
    static const struct {
        double from, to;
        uint64_t best;
    } changes[] = {{0.03, 0.005, 8 * KIB},
                   {0.03, 0.01, 4 * KIB},
                   {0.005, 0.01, 4 * KIB},
                   {0.01, 0.005, 8 * KIB},
                   {0.02, 0.03, KIB}};
    struct link_shape shape = {.rate = 150e6, .round_trip = MS / 10, .toll = 45 * MICROSECOND};
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++) {
        for (nanos since = 10 * SECOND; since < 11 * SECOND; since += 170 * MS) {
            shape.loss = changes[i].from;
            start(shape, 32 * KIB, since);
            stream.shape.loss = changes[i].to;
            fake_link_run(&stream, 15 * SECOND);
            assert_int_equal(kept_size(), changes[i].best);
            stop(state);
        }
    }
}

static void under_loss_it_weighs_the_link_too(void **state)
{
    const struct link_shape shapes[] = {
        {.rate = 5e6, .round_trip = MS / 2, .loss = 0.005},
        {.rate = 20e6, .round_trip = MS / 2, .toll = 3 * MS, .loss = 0.01},
        {.rate = 20e6, .round_trip = 2 * MS, .cliff = 4 * KIB, .penalty = 5 * MS, .loss = 0.005},
        {.rate = 20e6, .round_trip = MS / 2, .loss = 0.02, .depth = 1},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++) {
        start(shapes[i], 32 * KIB, 10 * SECOND);
        assert_in_range(percent_of_best(400 * SECOND), 90, 110);
        stop(state);
    }
}

static void under_loss_it_notices_that_a_punishment_has_ended(void **state)
{
    (void)state;
    start((struct link_shape){.rate = 20e6,
                              .round_trip = MS / 2,
                              .toll = 2 * MS,
                              .cliff = 4 * KIB,
                              .penalty = 30 * MS,
                              .loss = 0.005},
          32 * KIB, 20 * SECOND);
    assert_int_equal(kept_size(), 4 * KIB);
    stream.shape.penalty = 0;
    fake_link_run(&stream, 30 * SECOND);
    assert_in_range(kept_size(), 16 * KIB, 32 * KIB);
}

static void under_loss_it_settles_and_stays(void **state)
{
    for (nanos trip = 2 * MS; trip <= 20 * MS; trip *= 10) {
        start((struct link_shape){.rate = 12e6, .round_trip = trip, .loss = 0.01}, 32 * KIB,
              20 * SECOND);
        assert_true(fake_link_run(&stream, 300 * SECOND).share_kept > 0.9);
        stop(state);
    }
}

static void it_gets_out_of_a_size_at_which_nothing_completes(void **state)
{
    (void)state;
    struct link_shape shape = {.rate = 12e6, .round_trip = 2 * MS, .limit = 32 * KIB, .toll = MS};
    start(shape, 32 * KIB, 5 * SECOND);
    assert_int_equal(kept_size(), 32 * KIB);
    stream.shape.limit = 2 * KIB;
    fake_link_run(&stream, 15 * SECOND);
    assert_int_equal(kept_size(), 2 * KIB);
    assert_in_range(percent_of_best(10 * SECOND), 90, 110);
    stream.shape = shape;
    fake_link_run(&stream, 150 * SECOND);
    assert_int_equal(kept_size(), 32 * KIB);
}

static void under_loss_too_it_returns_to_a_size_that_gets_through_again(void **state)
{
    (void)state;
    start((struct link_shape){.rate = 12e6, .round_trip = 20 * MS, .loss = 0.005, .limit = 2 * KIB},
          32 * KIB, 30 * SECOND);
    assert_int_equal(kept_size(), 2 * KIB);
    stream.shape.limit = 0;
    fake_link_run(&stream, 200 * SECOND);
    assert_in_range(kept_size(), 16 * KIB, 32 * KIB);
}

static void short_calls_alone_decide_nothing(void **state)
{
    (void)state;
    start(clean, MIB, 0);
    struct size_control control = {0};
    size_control_init(&control, MIB);
    for (nanos now = 0; now < 100 * SECOND; now += MS)
        size_control_finished(&control,
                              &(struct observed_call){.length = 5000,
                                                      .depth = 1,
                                                      .submitted = now,
                                                      .sent = now,
                                                      .finished = now + MS,
                                                      .calls_meanwhile = 1,
                                                      .bytes_meanwhile = 5000},
                              false);
    assert_int_equal(control.decisions, 1);
}

static double between(uint64_t *random, double least, double most)
{
    return least * pow(most / least, fake_link_chance(random));
}

static struct link_shape draw_shape(uint64_t *random)
{
    struct link_shape shape = {.rate = between(random, 2e6, 50e6)};
    shape.round_trip = (nanos)between(random, 0.1 * MS, 50 * MS);
    shape.toll = (nanos)between(random, 0.01 * MS, 20 * MS);
    shape.cliff = (uint64_t)between(random, 4 * KIB, 16 * MIB);
    shape.penalty = (nanos)between(random, MS, 50 * MS);
    return shape;
}

static void links_drawn_at_random_do_as_well(void **state)
{
    uint64_t random = 1;
    for (int i = 0; i < 60; i++) {
        start(draw_shape(&random), MIB, 5 * SECOND);
        assert_in_range(percent_of_best(15 * SECOND), 90, 105);
        stream.shape = draw_shape(&random);
        fake_link_run(&stream, 15 * SECOND);
        assert_in_range(percent_of_best(15 * SECOND), 90, 105);
        stop(state);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, stop)
    const struct CMUnitTest tests[] = {
        TEST(clean_links_are_filled),
        TEST(of_equal_sizes_it_takes_the_largest_that_keeps_waits_short),
        TEST(noise_does_not_excuse_a_smaller_size_that_is_slower),
        TEST(a_toll_calls_for_the_largest_size_the_server_takes),
        TEST(it_finds_the_size_above_which_calls_are_punished),
        TEST(it_settles_and_stays),
        TEST(it_keeps_what_it_knows_while_idle),
        TEST(it_follows_a_link_that_changes),
        TEST(it_notices_a_change_that_the_size_in_force_does_not_feel),
        TEST(it_notices_a_toll_that_only_large_calls_still_pay),
        TEST(it_follows_a_longer_round_trip_at_a_low_depth),
        TEST(under_loss_it_comes_close_to_the_best),
        TEST(under_heavy_loss_it_takes_a_single_packet),
        TEST(it_follows_a_loss_that_rises_or_eases),
        TEST(under_loss_it_weighs_the_link_too),
        TEST(under_loss_it_notices_that_a_punishment_has_ended),
        TEST(under_loss_it_settles_and_stays),
        TEST(it_gets_out_of_a_size_at_which_nothing_completes),
        TEST(under_loss_too_it_returns_to_a_size_that_gets_through_again),
        TEST(short_calls_alone_decide_nothing),
        TEST(links_drawn_at_random_do_as_well),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
