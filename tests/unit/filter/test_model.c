#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fakes/model_rig.h"

/* A byte takes a microsecond. With IP's header, a message without data has 156. */
#define SLOW_LINK "link_bandwidth=8Mbit,link_overhead=0"

static void off_it_leaves_calls_alone(void **state)
{
    (void)state;
    start("link_mtu=9000,link_seed=5");
    struct request request;
    submit(&request, OP_GETATTR, (struct io){0});
    assert_ptr_equal(request.call.done, note_end);
    assert_false(request.call.modelled);
    assert_int_equal(await(&request), 0);
    assert_false(stats.now.model_on);
}

static void every_procedure_takes_a_round_trip(void **state)
{
    (void)state;
    start("link_rtt=150us");
    for (enum backend_op op = 0; op < (enum backend_op)OP_COUNT; op++) {
        stats_reset(&stats, 0);
        assert_int_equal(call(op, (struct io){0}), 150 * MICROSECOND);
        assert_int_equal(stats.count.procs[op_properties[op].counted_as].latency,
                         150 * MICROSECOND);
    }
    assert_int_equal(real_calls, OP_COUNT);
    assert_true(stats.now.model_on);
}

static void a_listener_reaches_the_real_backend(void **state)
{
    (void)state;
    static struct backend_events events;
    start("link_rtt=1ms");
    backend->listen(backend, &events);
    assert_ptr_equal(real_events, &events);
}

static void each_fragment_pays_its_headers(void **state)
{
    (void)state;
    start("link_bandwidth=8Mbit,link_overhead=38");
    assert_int_equal(stream(OP_WRITE, 1480 - 136, 1), (1538 + 194) * MICROSECOND);
    assert_int_equal(stream(OP_READ, 1481 - 136, 1), (194 + 1538 + 59) * MICROSECOND);
    set("link_mtu=9000");
    assert_int_equal(stream(OP_READ, 8192, 1), (194 + 8192 + 194) * MICROSECOND);
}

static void an_error_comes_back_without_data(void **state)
{
    (void)state;
    start(SLOW_LINK);
    struct request request;
    submit(&request, OP_READ, (struct io){.length = 8192});
    request.call.error = ESTALE;
    assert_int_equal(await(&request), 2 * 156 * MICROSECOND);
    assert_int_equal(request.call.error, ESTALE);
}

static nanos read_beside_write(void)
{
    struct request read, write;
    submit(&read, OP_READ, (struct io){.length = 1000});
    submit(&write, OP_WRITE, (struct io){.length = 1000});
    await(&read);
    return await(&write);
}

static void only_a_shared_link_makes_the_directions_take_turns(void **state)
{
    (void)state;
    start(SLOW_LINK);
    assert_int_equal(read_beside_write(), (156 + 1156 + 156) * MICROSECOND);
    start(SLOW_LINK ",link_duplex=shared");
    assert_int_equal(read_beside_write(), 2 * (156 + 1156) * MICROSECOND);
}

static void calls_in_flight_share_the_round_trip_but_not_the_server(void **state)
{
    (void)state;
    static struct request requests[200];
    start("link_rtt=10ms,server_rpc_time=1ms");
    for (size_t i = 0; i < ARRAY_LENGTH(requests); i++)
        submit(&requests[i], OP_GETATTR, (struct io){0});
    timers_advance(&timers, MILLISECOND);
    assert_int_equal(stats.now.rpcs_in_flight, ARRAY_LENGTH(requests));
    for (size_t i = 0; i < ARRAY_LENGTH(requests); i++)
        assert_int_equal(await(&requests[i]), (11 + i) * MILLISECOND);
    assert_int_equal(stats.now.rpcs_in_flight, 0);
}

static void the_disk_charges_for_syncs_bytes_and_seeks(void **state)
{
    (void)state;
    start("disk_sync_time=30ms,disk_seek_time=7ms,disk_write_rate=1000k,disk_read_rate=2000k");
    assert_int_equal(stream(OP_WRITE, 2048, 3), (7 + 3 * 32) * MILLISECOND);
    assert_int_equal(stream(OP_READ, 2048, 3), (7 + 3 * 1) * MILLISECOND);
    assert_int_equal(call(OP_REMOVE, (struct io){0}), 30 * MILLISECOND);
    assert_int_equal(call(OP_LOOKUP, (struct io){0}), 0);
}

static void unstable_writes_are_paid_for_at_commit(void **state)
{
    (void)state;
    const char *disks[] = {"disk_write_rate=1000k", "disk_write_rate=1000k,disk_sync_time=1ms"};
    for (size_t sync = 0; sync < 2; sync++) {
        start(disks[sync]);
        for (uint64_t i = 0; i < 10; i++)
            assert_int_equal(call(OP_WRITE, (struct io){.offset = i * 1024, .length = 1024}), 0);
        assert_int_equal(call(OP_COMMIT, (struct io){0}), (10 + sync) * MILLISECOND);
    }
}

static void the_real_servers_time_overlaps_the_models(void **state)
{
    (void)state;
    start("link_rtt=10ms");
    real_time = 9 * MILLISECOND;
    assert_int_equal(stream(OP_WRITE, 512, 5), 50 * MILLISECOND);
    real_time = 12 * MILLISECOND;
    assert_int_equal(stream(OP_WRITE, 512, 5), 60 * MILLISECOND);
}

static void late_wake_ups_do_not_add_up(void **state)
{
    (void)state;
    start("link_rtt=200us,server_rpc_time=50us");
    struct request request;
    for (int i = 0; i < 10000; i++) {
        submit(&request, OP_READ, (struct io){.length = 512});
        await_late(&request, (i % 100 == 0 ? 3000 : 70) * MICROSECOND);
    }
    assert_in_range(request.ended, 2500 * MILLISECOND, 2500 * MILLISECOND + 70 * MICROSECOND);
}

static void one_slow_write(nanos duration)
{
    start("link_rtt=10ms");
    real_time = duration;
    stream(OP_WRITE, 512, 1);
    real_time = 0;
}

static void only_the_calls_that_waited_make_up_for_a_slow_one(void **state)
{
    (void)state;
    one_slow_write(35 * MILLISECOND);
    assert_int_equal(stream(OP_WRITE, 512, 1), 7500 * MICROSECOND);
    assert_int_equal(stream(OP_WRITE, 512, 18), (200 - 35) * MILLISECOND - 7500 * MICROSECOND);

    one_slow_write(35 * MILLISECOND);
    assert_int_equal(stream(OP_READ, 512, 1), 10 * MILLISECOND);
    assert_int_equal(stream(OP_WRITE, 512, 1), 10 * MILLISECOND);
}

static void an_outage_is_reported_and_not_made_up_for(void **state)
{
    (void)state;
    one_slow_write(5010 * MILLISECOND);
    assert_int_equal(stream(OP_WRITE, 512, 100), 900 * MILLISECOND);
    assert_int_equal(stats.count.model_overrun, 4900 * MILLISECOND);
}

static void calls_under_way_follow_a_new_model(void **state)
{
    (void)state;
    struct request request;
    start("link_bandwidth=1kbit");
    submit(&request, OP_WRITE, (struct io){.length = MIB});
    timers_advance(&timers, SECOND);
    set("link_bandwidth=0,link_rtt=2ms");
    assert_int_equal(await(&request), SECOND + 2 * MILLISECOND);
    assert_int_equal(real_calls, 1);
}

static void a_change_to_the_client_does_not_restart_calls(void **state)
{
    (void)state;
    struct request request;
    start("link_rtt=2s");
    submit(&request, OP_GETATTR, (struct io){0});
    timers_advance(&timers, SECOND);
    set("rsize=4k,link_rtt=2s");
    assert_int_equal(await(&request), 2 * SECOND);
}

static void turning_off_or_aborting_releases_every_call_from_the_loop(void **state)
{
    (void)state;
    for (int aborting = 0; aborting < 2; aborting++) {
        struct request requests[10];
        start("link_loss=100%");
        for (size_t i = 0; i < ARRAY_LENGTH(requests); i++)
            submit(&requests[i], OP_COMMIT, (struct io){0});
        timers_advance(&timers, SECOND);
        if (aborting)
            backend->abort(backend);
        else
            set("link_loss=0");
        assert_int_equal(requests[0].ended, -1);
        for (size_t i = 0; i < ARRAY_LENGTH(requests); i++)
            assert_int_equal(await(&requests[i]), SECOND);
        assert_int_equal(real_aborted, aborting);
        assert_int_equal(timers_next_due(&timers), NEVER);
    }
}

static void no_call_ends_before_the_real_answer(void **state)
{
    (void)state;
    struct request request;
    start("link_rtt=1ms");
    real_time = SECOND;
    submit(&request, OP_WRITE, (struct io){.length = 512});
    timers_advance(&timers, 10 * MILLISECOND);
    set("link_rtt=0");
    assert_int_equal(await(&request), SECOND);
}

static void the_1995_profile_gives_the_posted_rates(void **state)
{
    (void)state;
    const struct {
        uint32_t size;
        double write, read;
    } posted[] = {{8192, 150, 705}, {4096, 90, 415}, {2048, 53, 316}, {512, 14, 143}};
    start("profile=sco-1995");
    for (size_t i = 0; i < ARRAY_LENGTH(posted); i++) {
        double kib_nanos = posted[i].size / 1024.0 * SECOND;
        assert_float_equal(kib_nanos / stream(OP_WRITE, posted[i].size, 1) / posted[i].write, 1,
                           0.1);
        assert_float_equal(kib_nanos / stream(OP_READ, posted[i].size, 1) / posted[i].read, 1, 0.3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(off_it_leaves_calls_alone),
        cmocka_unit_test(every_procedure_takes_a_round_trip),
        cmocka_unit_test(a_listener_reaches_the_real_backend),
        cmocka_unit_test(each_fragment_pays_its_headers),
        cmocka_unit_test(an_error_comes_back_without_data),
        cmocka_unit_test(only_a_shared_link_makes_the_directions_take_turns),
        cmocka_unit_test(calls_in_flight_share_the_round_trip_but_not_the_server),
        cmocka_unit_test(the_disk_charges_for_syncs_bytes_and_seeks),
        cmocka_unit_test(unstable_writes_are_paid_for_at_commit),
        cmocka_unit_test(the_real_servers_time_overlaps_the_models),
        cmocka_unit_test(late_wake_ups_do_not_add_up),
        cmocka_unit_test(only_the_calls_that_waited_make_up_for_a_slow_one),
        cmocka_unit_test(an_outage_is_reported_and_not_made_up_for),
        cmocka_unit_test(calls_under_way_follow_a_new_model),
        cmocka_unit_test(a_change_to_the_client_does_not_restart_calls),
        cmocka_unit_test(turning_off_or_aborting_releases_every_call_from_the_loop),
        cmocka_unit_test(no_call_ends_before_the_real_answer),
        cmocka_unit_test(the_1995_profile_gives_the_posted_rates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
