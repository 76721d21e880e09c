#include <errno.h>

#include "fakes/cache_rig.h"

static char source[MIB];

static struct rig *start(uint64_t size, const char *settings)
{
    struct rig *rig = rig_create(1, size, settings);
    rig_fill(rig, source, sizeof source);
    return rig;
}

static void count_success(void *context, int error)
{
    assert_int_equal(error, 0);
    ++*(int *)context;
}

static void a_write_is_cut_from_its_start_and_stable_when_done(void **state)
{
    (void)state;
    struct rig *rig = start(0, "wsize=5000");
    uint64_t empty = rig->stats.now.cache_bytes;
    assert_int_equal(rig_write_direct(rig, 77, source, 32000), 0);
    rig_assert_exact(rig, OP_WRITE, (struct range){77, 32077}, 5000);
    assert_memory_equal(rig->fake.durable + 77, source, 32000);
    assert_int_equal(rig->stats.count.io[WRITING].most_in_flight, 7);
    assert_int_equal(rig->stats.count.io[WRITING].short_rpcs[SHORT_MODE], 1);
    assert_int_equal(file_attr(rig->file).size, 32077);
    assert_int_equal(rig->stats.now.cache_bytes, empty);
    assert_int_equal(rig->outdated, 0);

    assert_int_equal(rig_write_direct(rig, 0, source, 5000), 0);
    assert_memory_equal(rig->fake.durable, source, 5000);
    assert_int_equal(rig_calls(rig, OP_COMMIT), 1);
    rig_destroy(rig);
}

static void a_read_asks_the_server_each_time_and_for_no_more(void **state)
{
    (void)state;
    struct rig *rig = start(MIB, "rsize=5000");
    for (int i = 0; i < 3; i++) {
        rig->fake.log_count = 0;
        rig->fake.data[100]++;
        assert_int_equal(rig_read_direct(rig, 77, 32000), 32000);
        assert_memory_equal(rig->result, rig->fake.data + 77, 32000);
        rig_run_until_idle(rig);
        rig_assert_exact(rig, OP_READ, (struct range){77, 32077}, 5000);
    }
    assert_int_equal(rig->stats.count.io[READING].most_in_flight, 7);
    rig_destroy(rig);
}

static void a_read_ends_where_the_servers_file_does(void **state)
{
    (void)state;
    struct rig *rig = start(1000, "rsize=4k");
    rig->fake.short_percent = 50;
    fake_truncate(&rig->fake, 30000);
    assert_int_equal(rig_read_direct(rig, 0, MIB), 30000);
    assert_int_equal(file_attr(rig->file).size, 30000);
    fake_truncate(&rig->fake, 10);
    assert_int_equal(rig_read_direct(rig, 0, MIB), 10);
    assert_int_equal(rig_read_direct(rig, 5000, MIB), 0);
    rig_destroy(rig);
}

static void cached_and_direct_calls_see_each_other(void **state)
{
    (void)state;
    struct rig *rig = start(0, "dirty_age=1h");
    assert_int_equal(rig_write(rig, 4, "cached", 6), 0);
    assert_int_equal(rig_read_direct(rig, 0, 100), 10);
    assert_memory_equal(rig->result, "\0\0\0\0cached", 10);
    assert_int_equal(rig_write(rig, 0, "more", 4), 0);
    assert_int_equal(rig_write_direct(rig, 2, "DIRECT", 6), 0);
    assert_int_equal(rig_read(rig, 0, 100), 10);
    assert_memory_equal(rig->result, "moDIRECTed", 10);
    rig_destroy(rig);
}

static void a_crash_before_the_commit_has_it_written_again(void **state)
{
    (void)state;
    struct rig *rig = start(0, "wsize=4k");
    rig->fake.forgetful = true;
    rig->fake.short_percent = 30;
    assert_int_equal(rig_write_direct(rig, 0, source, 50000), 0);
    assert_memory_equal(rig->fake.durable, source, 50000);
    assert_int_equal(rig->stats.count.rewritten_bytes, 50000);
    rig_destroy(rig);
}

static void an_error_goes_to_the_caller_alone(void **state)
{
    (void)state;
    struct rig *rig = start(MIB, "wsize=4k rsize=4k");
    rig->fake.error = ENOSPC;
    assert_int_equal(rig_write_direct(rig, 0, source, MIB), ENOSPC);
    assert_int_equal(rig_read_direct(rig, 0, MIB), -ENOSPC);
    assert_int_equal(rig_write_direct(rig, FAKE_FILE_MAX - 1, source, 2), EFBIG);
    assert_int_equal(rig->lost_bytes, 0);
    rig_destroy(rig);
}

static void only_calls_that_overlap_wait_for_each_other(void **state)
{
    (void)state;
    struct rig *rig = start(0, "");
    int done = 0;
    file_write_direct(rig->file, rig->state, 0, "aaaa", 4, count_success, &done);
    file_write_direct(rig->file, rig->state, 2, "bbbb", 4, count_success, &done);
    file_write_direct(rig->file, rig->state, 5, "cc", 2, count_success, &done);
    file_write_direct(rig->file, rig->state, 7, "dd", 2, count_success, &done);
    timers_run(&rig->timers);
    assert_int_equal(rig->fake.pending_count, 2);
    assert_int_equal(rig_read_direct(rig, 0, 9), 9);
    assert_memory_equal(rig->result, "aabbbccdd", 9);
    assert_int_equal(done, 4);
    rig_destroy(rig);
}

static void a_pause_holds_a_write_and_a_flush_waits_for_it(void **state)
{
    (void)state;
    struct rig *rig = start(0, "");
    int done = 0;
    file_pause(rig->file);
    file_write_direct(rig->file, rig->state, 0, source, 100, count_success, &done);
    rig_run_until_idle(rig);
    assert_int_equal(rig->fake.log_count, 0);
    assert_false(file_settled(rig->file));
    file_resume(rig->file);
    rig_flush(rig);
    assert_int_equal(done, 1);
    rig_destroy(rig);
}

static void note_woken(struct waiter *waiter)
{
    waiter->done = NULL;
}

static void writes_count_in_the_budget(void **state)
{
    (void)state;
    struct rig *rig = start(0, "cache_size=1M");
    int done = 0;
    int begun = 0;
    for (; !cache_overdrawn(rig->cache); begun++)
        file_write_direct(rig->file, rig->state, 0, source, MIB, count_success, &done);
    assert_in_range(begun, 2, 14);
    struct waiter waiter = {.done = note_woken};
    cache_throttle(rig->cache, &waiter);
    timers_run(&rig->timers);
    assert_non_null(waiter.done);
    rig_flush(rig);
    assert_int_equal(done, begun);
    assert_null(waiter.done);
    rig_destroy(rig);
}

static void keep_error(void *context, int error)
{
    *(int *)context = error;
}

static void a_write_that_is_abandoned_is_not_sent(void **state)
{
    (void)state;
    struct rig *rig = start(0, "");
    int error = 0;
    file_write_direct(rig->file, rig->state, 0, source, 100, keep_error, &error);
    assert_true(file_abandon(rig->file, (struct range){99, 200}, EIO));
    rig_flush(rig);
    assert_int_equal(error, EIO);
    assert_int_equal(rig->fake.log_count + rig->lost_bytes, 0);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_is_cut_from_its_start_and_stable_when_done),
        cmocka_unit_test(a_read_asks_the_server_each_time_and_for_no_more),
        cmocka_unit_test(a_read_ends_where_the_servers_file_does),
        cmocka_unit_test(cached_and_direct_calls_see_each_other),
        cmocka_unit_test(a_crash_before_the_commit_has_it_written_again),
        cmocka_unit_test(an_error_goes_to_the_caller_alone),
        cmocka_unit_test(only_calls_that_overlap_wait_for_each_other),
        cmocka_unit_test(a_pause_holds_a_write_and_a_flush_waits_for_it),
        cmocka_unit_test(writes_count_in_the_budget),
        cmocka_unit_test(a_write_that_is_abandoned_is_not_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
