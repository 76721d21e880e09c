#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fakes/model_rig.h"

static void a_lost_fragment_costs_its_rpc_a_timeout(void **state)
{
    (void)state;
    start("link_rtt=1ms,link_loss=2%,link_timeout=700ms,rsize=32k,wsize=32k");
    nanos time = stream(OP_READ, 32768, 20000);
    assert_int_equal(time, (20000 + 700 * stats.count.model_retrans) * MILLISECOND);
    /* 24 fragments in all get through with a chance of 0.98^24 = 0.616. */
    assert_float_equal(stats.count.model_retrans / 20000.0, 1 / 0.616 - 1, 0.03);
    assert_int_equal(real_calls, 20000);
}

static nanos lossy_stream(const char *seed)
{
    start("link_loss=5%,rsize=8k,wsize=8k");
    set(seed);
    return stream(OP_WRITE, 8192, 1000);
}

static void the_seed_decides_the_losses(void **state)
{
    (void)state;
    assert_int_equal(lossy_stream("link_seed=7"), lossy_stream("link_seed=7"));
    assert_int_not_equal(lossy_stream("link_seed=7"), lossy_stream("link_seed=8"));
}

static void the_client_drops_only_the_tail_of_a_long_reply(void **state)
{
    (void)state;
    start("link_burst=6,link_burst_loss=50%,link_timeout=1s,rsize=8k");
    assert_int_equal(stream(OP_WRITE, 32768, 100), 0);
    assert_int_equal(stream(OP_READ, 6 * 1480 - 136, 100), 0);
    assert_in_range(stream(OP_READ, 6 * 1480 - 135, 1000), 850 * SECOND, 1150 * SECOND);
}

static void a_repeated_call_does_not_use_the_disk_again(void **state)
{
    (void)state;
    start("link_loss=30%,link_timeout=1s,disk_sync_time=1ms,rsize=512,wsize=512");
    unsigned on_the_second = 0;
    for (int i = 0; i < 100; i++)
        on_the_second += stream(OP_WRITE, 512, 1) % SECOND == 0;
    /* Those are the calls that lost a reply, which three in ten do. */
    assert_in_range(on_the_second, 15, 45);
}

static void the_adaptive_timer_follows_the_round_trip_and_backs_off(void **state)
{
    (void)state;
    start("link_rtt=1ms,link_burst=1,link_burst_loss=100%");
    stream(OP_READ, 512, 10);
    struct request request;
    nanos began = timers.fake_now;
    submit(&request, OP_READ, (struct io){.length = 8192});
    for (unsigned retrans = 1; retrans <= 4; retrans++) {
        nanos due = began + ((1 << retrans) - 1) * 100 * MILLISECOND;
        timers_advance(&timers, due - 1);
        assert_int_equal(stats.count.model_retrans, retrans - 1);
        timers_advance(&timers, due);
        assert_int_equal(stats.count.model_retrans, retrans);
    }
    await(&request);
}

static void a_lossy_link_has_a_congestion_window(void **state)
{
    (void)state;
    struct request requests[5];
    start("link_rtt=1ms,link_loss=0.0001%");
    for (size_t i = 0; i < ARRAY_LENGTH(requests); i++)
        submit(&requests[i], OP_READ, (struct io){.length = 512});
    assert_int_equal(await(&requests[3]), MILLISECOND);
    assert_int_equal(await(&requests[4]), 2 * MILLISECOND);
    assert_int_equal(requests[4].call.io.sent_at, requests[3].call.io.sent_at + MILLISECOND);
}

static void even_total_loss_holds_no_data_for_ever(void **state)
{
    (void)state;
    start("link_loss=100%,link_timeout=1s");
    assert_int_equal(stream(OP_WRITE, 512, 1), 63 * SECOND);
    assert_int_equal(stats.count.model_forced, 2);
}

static void the_1999_profile_is_calibrated_to_the_mean_and_not_to_a_seed(void **state)
{
    (void)state;
    start("profile=linux-1999-v3");
    double seconds = (double)stream(OP_READ, 32768, 128 * 1000) / SECOND / 1000;
    assert_float_equal(seconds, 8.58, 0.3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lost_fragment_costs_its_rpc_a_timeout),
        cmocka_unit_test(the_seed_decides_the_losses),
        cmocka_unit_test(the_client_drops_only_the_tail_of_a_long_reply),
        cmocka_unit_test(a_repeated_call_does_not_use_the_disk_again),
        cmocka_unit_test(the_adaptive_timer_follows_the_round_trip_and_backs_off),
        cmocka_unit_test(a_lossy_link_has_a_congestion_window),
        cmocka_unit_test(even_total_loss_holds_no_data_for_ever),
        cmocka_unit_test(the_1999_profile_is_calibrated_to_the_mean_and_not_to_a_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
