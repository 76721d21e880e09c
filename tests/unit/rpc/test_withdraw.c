/* Calls that keep being lost, and that their owner wants back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fakes/retry_rig.h"

static struct call large;
static unsigned losses_allowed;

static bool worth_sending(struct call *call)
{
    return call->io.losses < losses_allowed;
}

static void send_large(bool datagrams, enum proc proc, unsigned losses)
{
    start_version(3, datagrams, (struct rpc_retry_policy){0});
    losses_allowed = losses;
    large = (struct call){.io = {.length = 32768, .worth_sending = worth_sending}};
    submit(&large, proc);
}

/* The server answers NULL calls, and nothing else. */
static void pass_with_server_up(nanos duration)
{
    for (nanos end = timers.fake_now + duration; timers.fake_now < end;) {
        pass(10 * MILLISECOND);
        if (last()->proc == PROC_NULL && last()->at < timers.fake_now)
            assert_null(rpc_connection_find(last()->connection, last()->xid));
    }
}

static size_t copies(void)
{
    size_t count = 0;
    for (size_t i = 0; i < wire_count; i++)
        count += wire[i].proc != PROC_NULL;
    return count;
}

static void an_unwanted_call_that_never_left_ends_at_once(void **state)
{
    (void)state;
    send_large(true, PROC_WRITE, 0);
    assert_int_equal(wire_count, 0);
    assert_true(finished(&large));
    assert_int_equal(large.error, EMSGSIZE);
    assert_int_equal(stats.count.procs[PROC_WRITE].errors, 0);
}

static void a_read_is_given_back_when_the_server_answers_others(void **state)
{
    (void)state;
    send_large(true, PROC_READ, 2);
    nanos first_sent = last()->at;
    pass_with_server_up(3100 * MILLISECOND);
    assert_int_equal(large.error, EMSGSIZE);
    assert_int_equal(large.io.losses, 2);
    assert_int_equal(large.io.sent_at, first_sent);
    assert_int_equal(copies(), 2);
    assert_int_equal(stats.count.stray_replies, 0);
}

static void an_outage_is_not_blamed_on_the_call(void **state)
{
    (void)state;
    send_large(true, PROC_WRITE, 2);
    pass(600 * SECOND);
    assert_false(finished(&large));
    assert_int_equal(large.io.losses, 1);
}

static void a_write_is_given_back_only_when_no_copy_is_likely_to_run(void **state)
{
    (void)state;
    send_large(true, PROC_WRITE, 2);
    pass_with_server_up(12900 * MILLISECOND);
    assert_false(finished(&large));
    assert_int_equal(copies(), 2);
    assert_int_equal(stats.count.outages, 0);
    pass(200 * MILLISECOND);
    assert_int_equal(large.error, EMSGSIZE);
}

static void a_late_reply_to_a_withdrawn_write_counts(void **state)
{
    (void)state;
    send_large(true, PROC_WRITE, 2);
    pass_with_server_up(8 * SECOND);
    assert_ptr_equal(rpc_connection_find(wire[0].connection, wire[0].xid), wire[0].rpc);
    answer(&wire[0], 0);
    assert_true(finished(&large));
    assert_int_equal(large.error, 0);
}

static void a_call_that_breaks_each_connection_stops_being_sent(void **state)
{
    (void)state;
    send_large(false, PROC_WRITE, 3);
    for (int i = 0; i < 3; i++) {
        cut(ECONNRESET);
        pass(100 * MILLISECOND);
    }
    pass(9 * SECOND);
    assert_false(finished(&large));
    assert_int_equal(copies(), 3);
    pass(SECOND);
    assert_int_equal(large.error, EMSGSIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_unwanted_call_that_never_left_ends_at_once),
        TEST(a_read_is_given_back_when_the_server_answers_others),
        TEST(an_outage_is_not_blamed_on_the_call),
        TEST(a_write_is_given_back_only_when_no_copy_is_likely_to_run),
        TEST(a_late_reply_to_a_withdrawn_write_counts),
        TEST(a_call_that_breaks_each_connection_stops_being_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
