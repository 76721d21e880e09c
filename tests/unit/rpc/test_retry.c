/* When calls are sent, sent again and given up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fakes/retry_rig.h"

static struct call calls[64];

static struct call *send_new(size_t index, enum proc proc)
{
    calls[index] = (struct call){0};
    submit(&calls[index], proc);
    return &calls[index];
}

static void a_cut_resends_at_once_in_order_under_the_first_xids(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    for (size_t i = 0; i < 3; i++)
        send_new(i, PROC_GETATTR);
    answer(&wire[1], 0);
    cut(ECONNRESET);
    assert_int_equal(wire_count, 5);
    assert_int_equal(wire[3].xid, wire[0].xid);
    assert_int_equal(wire[4].xid, wire[2].xid);
    assert_int_equal(stats.count.procs[PROC_GETATTR].calls, 3);
    assert_int_equal(stats.count.procs[PROC_GETATTR].retrans, 2);
    assert_int_equal(stats.count.outages, 0);
}

static void a_hard_mount_outlasts_an_outage_with_few_attempts(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    struct call *call = send_new(0, PROC_GETATTR);
    dial_fault = ECONNREFUSED;
    cut(ECONNRESET);
    pass(3600 * SECOND);
    assert_false(finished(call));
    assert_true(stats.now.server_down);
    assert_in_range(dials, 1800, 1815);
    assert_int_equal(doubtful_dials, dials - 2);

    dial_fault = 0;
    for (int i = 0; i < 20 && wire_count == 1; i++)
        pass(100 * MILLISECOND);
    answer(last(), 0);
    assert_true(finished(call));
    assert_int_equal(call->error, 0);
    assert_false(stats.now.server_down);
    assert_int_equal(stats.count.outages, 1);
}

static void an_idle_client_does_not_redial(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    send_new(0, PROC_GETATTR);
    answer(last(), 0);
    cut(ECONNRESET);
    pass(3600 * SECOND);
    assert_int_equal(dials, 1);
    assert_int_equal(stats.count.outages, 0);
}

static void a_silent_stream_is_retried_with_linear_back_off(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    send_new(0, PROC_GETATTR);
    pass(11 * SECOND);
    assert_int_equal(wire_count, 5);
    for (size_t i = 1; i < wire_count; i++)
        assert_in_range(wire[i].at - wire[i - 1].at, i * SECOND, i * SECOND + 100 * MILLISECOND);
    assert_int_equal(stats.count.outages, 1);
}

static void soft_mounts_give_up_at_the_major_timeout(void **state)
{
    for (int refused = 0; refused < 2; refused++) {
        for (enum nfs_recovery recovery = NFS_SOFT; recovery <= NFS_SOFTERR; recovery++) {
            start_tcp(recovery);
            dial_fault = refused ? ECONNREFUSED : 0;
            struct call *call = send_new(0, PROC_READ);
            pass(3 * SECOND - 1);
            assert_false(finished(call));
            pass(1);
            assert_true(finished(call));
            assert_int_equal(call->error, recovery == NFS_SOFT ? EIO : ETIMEDOUT);
            assert_int_equal(stats.count.procs[PROC_READ].timeouts, 1);
            assert_int_equal(stop(state), 0);
        }
    }
}

static void waiting_in_line_on_a_slow_link_is_no_timeout(void **state)
{
    (void)state;
    start_tcp(NFS_SOFT);
    for (size_t i = 0; i < 20; i++)
        send_new(i, PROC_READ);
    for (size_t i = 0; i < 20; i++) {
        pass(900 * MILLISECOND);
        answer(&wire[i], 0);
        assert_int_equal(calls[i].error, 0);
    }
    assert_int_equal(wire_count, 20);
}

static void a_call_that_a_busy_server_ignores_still_times_out(void **state)
{
    for (int datagrams = 0; datagrams < 2; datagrams++) {
        start_version(3, datagrams, (struct rpc_retry_policy){.soft = true});
        struct call *ignored = send_new(0, PROC_FSSTAT);
        for (int i = 0; i < 100 && !finished(ignored); i++) {
            send_new(1, PROC_GETATTR);
            answer(last(), 0);
            pass(130 * MILLISECOND);
        }
        assert_true(finished(ignored));
        assert_int_equal(ignored->error, EIO);
        assert_int_equal(stats.count.outages, 0);
        assert_int_equal(stop(state), 0);
    }
}

static void jukebox_is_retried_for_ever_under_new_xids(void **state)
{
    (void)state;
    start_tcp(NFS_SOFT);
    struct call *call = send_new(0, PROC_READ);
    for (size_t i = 1; i < 20; i++) {
        answer(last(), RPC_LATER);
        assert_int_equal(wire_count, i);
        while (wire_count == i)
            pass(50 * MILLISECOND);
        assert_int_not_equal(wire[i].xid, wire[i - 1].xid);
        assert_in_range(wire[i].at - wire[i - 1].at, 100 * MILLISECOND, 5 * SECOND);
    }
    answer(last(), 0);
    assert_int_equal(call->error, 0);
    assert_int_equal(stats.count.outages, 0);
}

static void the_third_bad_reply_is_final(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    struct call *call = send_new(0, PROC_READ);
    for (int i = 0; i < 3; i++) {
        assert_false(finished(call));
        answer(last(), RPC_MALFORMED);
    }
    assert_int_equal(call->error, EIO);
    assert_int_equal(stats.count.bad_replies, 3);
}

static void an_unreadable_stream_fails_only_the_culprit(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    send_new(0, PROC_WRITE);
    send_new(1, PROC_READ);
    send_new(2, PROC_GETATTR);
    cut(RPC_MALFORMED);
    while (stats.now.rpcs_in_flight) {
        assert_int_equal(last()->connection->sent_count, 1);
        if (last()->proc == PROC_READ)
            cut(RPC_MALFORMED);
        else
            answer(last(), 0);
    }
    assert_int_equal(calls[0].error, 0);
    assert_int_equal(calls[1].error, EIO);
    assert_int_equal(calls[2].error, 0);
    send_new(0, PROC_GETATTR);
    send_new(1, PROC_GETATTR);
    assert_int_equal(last()->connection->sent_count, 2);
}

static void a_change_of_transport_is_no_failure(void **state)
{
    (void)state;
    start_version(3, false, (struct rpc_retry_policy){.impatient = true});
    struct call *call = send_new(0, PROC_READ);
    cut(RPC_UNREADABLE);
    assert_int_equal(wire_count, 2);
    assert_int_equal(wire[1].xid, wire[0].xid);
    answer(last(), 0);
    assert_true(finished(call));
    assert_int_equal(call->error, 0);
}

static void a_stream_is_kept_until_the_major_timeout(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    send_new(0, PROC_WRITE);
    send_new(1, PROC_WRITE);
    pass(3 * SECOND - 1);
    assert_int_equal(wire_count, 4);
    assert_int_equal(dials, 1);
    pass(1);
    assert_int_equal(dials, 2);
}

static void a_change_waits_for_its_own_connection_but_not_for_ever(void **state)
{
    (void)state;
    start_version(3, false, (struct rpc_retry_policy){.connections = 2, .timeo = 60 * SECOND});
    send_new(0, PROC_WRITE);
    cut(ECONNRESET);
    assert_int_equal(wire_count, 2);
    assert_ptr_equal(wire[1].connection, wire[0].connection);
    dial_fault = ECONNREFUSED;
    cut(ECONNRESET);
    pass(29 * SECOND);
    assert_int_equal(wire_count, 2);
    pass(4 * SECOND);
    assert_ptr_not_equal(last()->connection, wire[0].connection);
}

static void a_change_on_a_new_connection_is_repeated_before_timeo(void **state)
{
    (void)state;
    start_version(3, false, (struct rpc_retry_policy){.timeo = 60 * SECOND});
    send_new(0, PROC_WRITE);
    cut(ECONNRESET);
    pass(7 * SECOND);
    assert_int_equal(wire_count, 5);
    assert_int_equal(last()->xid, wire[0].xid);
    assert_int_equal(dials, 2);
}

static void small_calls_overtake_writes_on_a_congested_link(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    send_new(0, PROC_WRITE);
    struct rpc_connection *connection = last()->connection;
    connection->transport->congested = true;
    send_new(1, PROC_WRITE);
    send_new(2, PROC_GETATTR);
    assert_int_equal(wire_count, 2);
    assert_int_equal(last()->proc, PROC_GETATTR);
    rpc_connection_set_congested(connection, false);
    pass(0);
    assert_int_equal(last()->proc, PROC_WRITE);
}

static void connections_share_the_calls_and_stand_in_for_each_other(void **state)
{
    (void)state;
    start_version(3, false, (struct rpc_retry_policy){.connections = 4});
    for (size_t i = 0; i < 12; i++)
        send_new(i, PROC_READ);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(client.rpc.connections[i].sent_count, 3);
    struct rpc_connection *lost = last()->connection;
    dial_fault = ECONNREFUSED;
    cut(ECONNRESET);
    pass(500 * MILLISECOND);
    for (struct rpc_connection *connection = client.rpc.connections;
         connection < client.rpc.connections + 4; connection++)
        assert_int_equal(connection->sent_count, connection == lost ? 0 : 4);
    assert_false(stats.now.server_down);
}

static void datagrams_are_retransmitted_by_the_round_trip_with_back_off(void **state)
{
    (void)state;
    start_version(3, true, (struct rpc_retry_policy){0});
    for (int i = 0; i < 50; i++) {
        send_new(0, PROC_READ);
        pass(80 * MILLISECOND);
        answer(last(), 0);
    }
    assert_int_equal(wire_count, 50);
    send_new(0, PROC_READ);
    pass(1200 * MILLISECOND);
    assert_int_equal(wire_count, 54);
    for (size_t i = 51; i < 54; i++) {
        assert_int_equal(wire[i].xid, wire[50].xid);
        assert_int_equal(wire[i].at - wire[i - 1].at, 160 * MILLISECOND << (i - 51));
    }
}

static void the_window_grows_with_replies_and_halves_once_for_a_burst_of_losses(void **state)
{
    (void)state;
    start_version(3, true, (struct rpc_retry_policy){0});
    for (size_t i = 0; i < 64; i++)
        send_new(i, PROC_READ);
    assert_int_equal(wire_count, 4);
    for (size_t i = 0; i < 4 + 5 + 6 + 7; i++)
        answer(&wire[i], 0);
    assert_int_equal(last()->connection->sent_count, 8);
    pass(150 * MILLISECOND);
    assert_int_equal(stats.count.procs[PROC_READ].retrans, 8);
    assert_int_equal(client.rpc.retransmit.window, 4);
}

/* The round trip is then known to be short, so the timer is at its floor of 100 ms. */
static void send_four_datagrams_on_a_fast_link(void)
{
    start_version(3, true, (struct rpc_retry_policy){0});
    send_new(0, PROC_READ);
    pass(MILLISECOND);
    answer(last(), 0);
    for (size_t i = 0; i < 4; i++) {
        send_new(i, PROC_READ);
        pass(MILLISECOND);
    }
}

static void datagrams_that_wait_in_line_are_not_sent_again_until_it_stops(void **state)
{
    (void)state;
    send_four_datagrams_on_a_fast_link();
    for (size_t i = 1; i <= 3; i++) {
        pass(80 * MILLISECOND);
        answer(&wire[i], 0);
    }
    pass(100 * MILLISECOND - 1);
    assert_int_equal(wire_count, 5);
    pass(1);
    assert_int_equal(wire_count, 6);
    assert_int_equal(wire[5].xid, wire[4].xid);
}

static void a_datagram_that_was_overtaken_is_sent_again_on_time(void **state)
{
    (void)state;
    send_four_datagrams_on_a_fast_link();
    pass(80 * MILLISECOND);
    answer(&wire[2], 0);
    pass(50 * MILLISECOND);
    assert_int_equal(wire_count, 6);
    assert_int_equal(wire[5].xid, wire[1].xid);
    assert_int_equal(wire[5].at - wire[1].at, 100 * MILLISECOND);
}

static void send_transfers(enum proc proc, size_t count, uint32_t length)
{
    for (size_t i = 0; i < count; i++) {
        calls[i] = (struct call){.op = proc == PROC_READ ? OP_READ : OP_WRITE, .io.length = length};
        submit(&calls[i], proc);
    }
}

static void replies_to_many_small_writes_collect_for_a_share_of_their_latency(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    send_transfers(PROC_WRITE, 32, 4096);
    const struct rpc_connection *connection = last()->connection;
    pass(MILLISECOND);
    assert_int_equal(rpc_connection_batch_time(connection), 0);
    pass(3 * MILLISECOND);
    assert_int_equal(rpc_connection_batch_time(connection), 125 * MICROSECOND);
    pass(100 * MILLISECOND);
    assert_int_equal(rpc_connection_batch_time(connection), 300 * MICROSECOND);
    answer(last(), EIO);
    assert_int_equal(rpc_connection_batch_time(connection), 0);
}

static void replies_to_large_writes_and_to_reads_are_read_at_once(void **state)
{
    for (int reading = 0; reading < 2; reading++) {
        start_tcp(NFS_HARD);
        send_transfers(reading ? PROC_READ : PROC_WRITE, 32, reading ? 4096 : 32768);
        pass(100 * MILLISECOND);
        assert_int_equal(last()->connection->sent_count, 32);
        assert_int_equal(rpc_connection_batch_time(last()->connection), 0);
        assert_int_equal(stop(state), 0);
    }
}

static void abort_finishes_calls_in_every_state(void **state)
{
    (void)state;
    start_tcp(NFS_HARD);
    send_new(0, PROC_READ);
    answer(last(), RPC_LATER);
    send_new(1, PROC_READ);
    last()->connection->transport->congested = true;
    send_new(2, PROC_WRITE);
    rpc_client_abort(&client.rpc);
    send_new(3, PROC_GETATTR);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(calls[i].error, ESHUTDOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_cut_resends_at_once_in_order_under_the_first_xids),
        TEST(a_hard_mount_outlasts_an_outage_with_few_attempts),
        TEST(an_idle_client_does_not_redial),
        TEST(a_silent_stream_is_retried_with_linear_back_off),
        TEST(soft_mounts_give_up_at_the_major_timeout),
        TEST(waiting_in_line_on_a_slow_link_is_no_timeout),
        TEST(a_call_that_a_busy_server_ignores_still_times_out),
        TEST(jukebox_is_retried_for_ever_under_new_xids),
        TEST(the_third_bad_reply_is_final),
        TEST(an_unreadable_stream_fails_only_the_culprit),
        TEST(a_change_of_transport_is_no_failure),
        TEST(a_stream_is_kept_until_the_major_timeout),
        TEST(a_change_waits_for_its_own_connection_but_not_for_ever),
        TEST(a_change_on_a_new_connection_is_repeated_before_timeo),
        TEST(small_calls_overtake_writes_on_a_congested_link),
        TEST(connections_share_the_calls_and_stand_in_for_each_other),
        TEST(datagrams_are_retransmitted_by_the_round_trip_with_back_off),
        TEST(datagrams_that_wait_in_line_are_not_sent_again_until_it_stops),
        TEST(a_datagram_that_was_overtaken_is_sent_again_on_time),
        TEST(the_window_grows_with_replies_and_halves_once_for_a_burst_of_losses),
        TEST(replies_to_many_small_writes_collect_for_a_share_of_their_latency),
        TEST(replies_to_large_writes_and_to_reads_are_read_at_once),
        TEST(abort_finishes_calls_in_every_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
