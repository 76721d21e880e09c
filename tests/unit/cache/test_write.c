#include <errno.h>

#include "fakes/cache_rig.h"

#define STREAM (3 * MIB + 777)

static char source[FAKE_FILE_MAX];

static struct rig *start(const char *settings)
{
    struct rig *rig = rig_create(1, 0, settings);
    rig_fill(rig, source, STREAM);
    return rig;
}

static void write_through(struct rig *rig, struct range range, uint64_t block)
{
    for (uint64_t at = range.start; at < range.end; at += block)
        assert_int_equal(rig_write(rig, at, source + at, min_u64(block, range.end - at)), 0);
}

static void assert_durable(struct rig *rig, uint64_t size)
{
    assert_int_equal(rig->fake.durable_size, size);
    assert_true(memcmp(rig->fake.durable, source, size) == 0);
    assert_int_equal(rig->lost_bytes, 0);
}

static uint64_t shorts(const struct rig *rig, enum short_reason reason)
{
    return rig->stats.count.io[WRITING].short_rpcs[reason];
}

static void a_stream_is_written_in_exact_sizes(void **state)
{
    (void)state;
    const uint64_t sizes[] = {512, 1234, 4096, 49152, MIB};
    const uint64_t blocks[] = {512, 1000, 128 * KIB, MIB};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes) * ARRAY_LENGTH(blocks); i++) {
        uint64_t size = sizes[i % ARRAY_LENGTH(sizes)];
        char settings[64];
        snprintf(settings, sizeof settings, "wsize=%s", format_size(size).text);
        struct rig *rig = start(settings);
        write_through(rig, (struct range){0, STREAM}, blocks[i / ARRAY_LENGTH(sizes)]);
        rig_flush(rig);
        rig_assert_exact(rig, OP_WRITE, (struct range){0, STREAM}, size);
        assert_int_equal(shorts(rig, SHORT_FLUSH), 1);
        assert_int_equal(rig_calls(rig, OP_COMMIT), 1);
        assert_int_equal(rig->outdated, 0);
        assert_durable(rig, STREAM);
        rig_destroy(rig);
    }
}

static void a_stream_beyond_the_budget_stays_exact_and_within_it(void **state)
{
    (void)state;
    struct rig *rig = start("cache_size=1M wsize=5000");
    for (uint64_t at = 0; at < STREAM; at += 3333) {
        write_through(rig, (struct range){at, min_u64(at + 3333, STREAM)}, 3333);
        assert_in_range(rig->stats.now.cache_bytes, 1, MIB);
    }
    rig_flush(rig);
    rig_assert_exact(rig, OP_WRITE, (struct range){0, STREAM}, 5000);
    assert_true(rig->stats.count.writers_held > 0);
    assert_durable(rig, STREAM);
    rig_destroy(rig);
}

static void writes_as_large_as_the_budget_stay_exact(void **state)
{
    (void)state;
    struct rig *rig = start("cache_size=1M wsize=7001");
    write_through(rig, (struct range){0, STREAM}, MIB);
    rig_flush(rig);
    rig_assert_exact(rig, OP_WRITE, (struct range){0, STREAM}, 7001);
    assert_durable(rig, STREAM);
    rig_destroy(rig);
}

static void a_new_size_applies_to_data_already_written(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=1M");
    write_through(rig, (struct range){0, 100000}, 1000);
    rig_set(rig, "wsize=10000");
    rig_run_until_idle(rig);
    rig_assert_exact(rig, OP_WRITE, (struct range){0, 100000}, 10000);
    rig_destroy(rig);
}

static void a_lone_write_goes_stable_and_saves_the_commit(void **state)
{
    (void)state;
    struct rig *rig = start("");
    write_through(rig, (struct range){0, 3000}, 100);
    rig_flush(rig);
    assert_int_equal(rig->fake.log_count, 1);
    assert_int_equal(rig->fake.log[0].stable, WRITE_FILE_SYNC);
    assert_durable(rig, 3000);
    rig_destroy(rig);
}

static void gaps_are_never_padded(void **state)
{
    (void)state;
    struct rig *rig = start("");
    write_through(rig, (struct range){0, 10}, 10);
    write_through(rig, (struct range){11, 20}, 10);
    rig_flush(rig);
    assert_int_equal(rig->fake.log[0].length + rig->fake.log[1].length, 19);
    assert_int_equal(shorts(rig, SHORT_GAP), 1);
    rig_destroy(rig);
}

static void each_user_writes_their_own_bytes(void **state)
{
    (void)state;
    struct rig *rig = start("");
    write_through(rig, (struct range){0, 100}, 100);
    rig->state = rig_user(7);
    write_through(rig, (struct range){40, 50}, 100);
    rig_flush(rig);
    assert_int_equal(rig_calls(rig, OP_WRITE), 3);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(rig->fake.log[i].uid, rig->fake.log[i].offset == 40 ? 7 : 1000);
    assert_durable(rig, 100);
    rig_destroy(rig);
}

static void old_data_is_sent_and_committed_unasked(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=1000 dirty_age=2s");
    write_through(rig, (struct range){0, 1500}, 100);
    rig_run_until_idle(rig);
    timers_advance(&rig->timers, rig->timers.fake_now + 1900 * MILLISECOND);
    assert_int_equal(rig->fake.log_count, 1);
    timers_advance(&rig->timers, rig->timers.fake_now + 100 * MILLISECOND);
    rig_run_until_idle(rig);
    assert_int_equal(shorts(rig, SHORT_AGE), 1);
    assert_durable(rig, 1500);
    rig_destroy(rig);
}

static void a_steady_stream_is_not_cut_by_age(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=1000 dirty_age=1s");
    for (uint64_t at = 0; at < 30000; at += 300) {
        write_through(rig, (struct range){at, at + 300}, 300);
        timers_advance(&rig->timers, rig->timers.fake_now + 100 * MILLISECOND);
        rig_run_until_idle(rig);
    }
    rig_assert_exact(rig, OP_WRITE, (struct range){0, 30000}, 1000);
    assert_true(rig->fake.durable_size >= 26000);
    rig_destroy(rig);
}

static void what_a_crash_lost_is_sent_again(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=8k");
    write_through(rig, (struct range){0, 80 * KIB}, 4096);
    rig_run_until_idle(rig);
    fake_crash(&rig->fake);
    write_through(rig, (struct range){80 * KIB, 100 * KIB}, 4096);
    rig_flush(rig);
    assert_int_equal(rig->stats.count.rewritten_bytes, 80 * KIB);
    assert_durable(rig, 100 * KIB);
    rig_destroy(rig);
}

static void a_verifier_that_never_holds_leads_to_stable_writes(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=8k");
    rig->fake.forgetful = true;
    write_through(rig, (struct range){0, 80 * KIB}, 4096);
    rig_flush(rig);
    assert_durable(rig, 80 * KIB);
    rig_destroy(rig);
}

static void short_replies_are_continued(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=32k");
    rig->fake.short_percent = 60;
    write_through(rig, (struct range){0, STREAM}, 50000);
    rig_flush(rig);
    assert_true(shorts(rig, SHORT_REPLY) > 20);
    assert_durable(rig, STREAM);
    rig_destroy(rig);
}

static void refused_data_is_reported_to_the_byte(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=8k");
    rig->fake.error = ENOSPC;
    write_through(rig, (struct range){0, 20000}, 4096);
    rig_flush(rig);
    assert_int_equal(rig->lost_bytes, 20000);
    assert_int_equal(rig->lost_error, ENOSPC);
    assert_int_equal(file_attr(rig->file).size, 0);
    assert_int_equal(rig_write(rig, FAKE_FILE_MAX - 1, source, 2), EFBIG);
    rig_destroy(rig);
}

static void another_clients_change_among_ours_is_noticed(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=512");
    write_through(rig, (struct range){0, 512}, 512);
    rig_run_until_idle(rig);
    rig->fake.attr.change++;
    write_through(rig, (struct range){512, 1024}, 512);
    rig_flush(rig);
    assert_int_equal(rig->outdated, 1);
    rig_destroy(rig);
}

static void scattered_bytes_stay_within_the_budget(void **state)
{
    (void)state;
    struct rig *rig = start("cache_size=1M");
    for (uint64_t i = 0; i < 20000; i++) {
        assert_int_equal(rig_write(rig, i * 7919 % MIB, "x", 1), 0);
        assert_in_range(rig->stats.now.cache_bytes, 1, MIB);
    }
    rig_flush(rig);
    for (uint64_t i = 0; i < 20000; i++)
        assert_int_equal(rig->fake.durable[i * 7919 % MIB], 'x');
    rig_destroy(rig);
}

static void a_commit_refused_to_one_user_costs_the_others_nothing(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=4k");
    write_through(rig, (struct range){0, 8192}, 4096);
    rig_run_until_idle(rig);
    rig->fake.refused_uid = rig->state->cred.uid;
    rig->state = rig_user(7);
    write_through(rig, (struct range){8192, 20000}, 4096);
    rig_flush(rig);
    assert_int_equal(rig->lost_bytes, 8192);
    assert_int_equal(rig->lost_error, EACCES);
    assert_memory_equal(rig->fake.durable + 8192, source + 8192, 20000 - 8192);
    rig_destroy(rig);
}

static void stable_writes_stand_in_for_a_refused_commit_once(void **state)
{
    (void)state;
    struct rig *rig = start("wsize=4k");
    rig->fake.commit_error = EPERM;
    write_through(rig, (struct range){0, 20000}, 4096);
    rig_flush(rig);
    assert_int_equal(rig_write_direct(rig, 20000, source + 20000, 20000), 0);
    assert_durable(rig, 40000);

    rig->fake.never_stable = true;
    write_through(rig, (struct range){0, 20000}, 4096);
    rig_flush(rig);
    assert_int_equal(rig->lost_bytes, 20000);
    assert_int_equal(rig_write_direct(rig, 0, source, 20000), EPERM);
    rig_destroy(rig);
}

static void the_next_write_of_a_stream_is_not_copied(void **state)
{
    (void)state;
    for (size_t block = 64 * KIB; block <= MIB; block *= 4) {
        struct rig *rig = start("");
        write_through(rig, (struct range){0, block}, block);
        for (uint64_t at = block; at < 3 * MIB; at += block) {
            char *room = cache_lend_room(rig->cache, block).iov_base;
            memset(room, 0, block);
            assert_int_equal(file_write(rig->file, rig->state, at, room, block), 0);
            memcpy(room, source + at, block); /* A copy would miss this. */
            cache_take_room_back(rig->cache);
        }
        rig_flush(rig);
        assert_durable(rig, 3 * MIB);
        rig_destroy(rig);
    }
}

/* The server takes steps only while the writer waits. */
static uint64_t most_dirty_in_a_fast_stream(const char *settings)
{
    struct rig *rig = start(settings);
    write_through(rig, (struct range){0, MIB}, MIB);
    rig_flush(rig);
    uint64_t most = 0;
    for (uint64_t at = 0; at < FAKE_FILE_MAX; at += 128 * KIB) {
        write_through(rig, (struct range){at, at + 128 * KIB}, 128 * KIB);
        timers_run(&rig->timers);
        most = max_u64(most, rig->stats.now.dirty_bytes);
    }
    rig_flush(rig);
    assert_durable(rig, FAKE_FILE_MAX);
    assert_int_equal(rig->stats.count.writers_held, 0);
    rig_destroy(rig);
    return most;
}

static void a_writer_stays_close_to_a_fast_link_unless_the_depth_is_set(void **state)
{
    (void)state;
    assert_in_range(most_dirty_in_a_fast_stream(""), 4 * MIB, 6 * MIB);
    assert_int_equal(most_dirty_in_a_fast_stream("wdepth=4"), FAKE_FILE_MAX);
}

static void a_quarter_of_an_idle_cache_may_be_in_flight(void **state)
{
    (void)state;
    struct rig *rig = start("cache_size=8M wsize=512k");
    write_through(rig, (struct range){0, 3 * MIB}, 512 * KIB);
    timers_run(&rig->timers);
    assert_int_equal(rig->stats.count.io[WRITING].most_in_flight, 4);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_is_written_in_exact_sizes),
        cmocka_unit_test(a_stream_beyond_the_budget_stays_exact_and_within_it),
        cmocka_unit_test(writes_as_large_as_the_budget_stay_exact),
        cmocka_unit_test(a_new_size_applies_to_data_already_written),
        cmocka_unit_test(a_lone_write_goes_stable_and_saves_the_commit),
        cmocka_unit_test(the_next_write_of_a_stream_is_not_copied),
        cmocka_unit_test(a_quarter_of_an_idle_cache_may_be_in_flight),
        cmocka_unit_test(a_writer_stays_close_to_a_fast_link_unless_the_depth_is_set),
        cmocka_unit_test(gaps_are_never_padded),
        cmocka_unit_test(each_user_writes_their_own_bytes),
        cmocka_unit_test(old_data_is_sent_and_committed_unasked),
        cmocka_unit_test(a_steady_stream_is_not_cut_by_age),
        cmocka_unit_test(what_a_crash_lost_is_sent_again),
        cmocka_unit_test(a_verifier_that_never_holds_leads_to_stable_writes),
        cmocka_unit_test(short_replies_are_continued),
        cmocka_unit_test(refused_data_is_reported_to_the_byte),
        cmocka_unit_test(another_clients_change_among_ours_is_noticed),
        cmocka_unit_test(scattered_bytes_stay_within_the_budget),
        cmocka_unit_test(a_commit_refused_to_one_user_costs_the_others_nothing),
        cmocka_unit_test(stable_writes_stand_in_for_a_refused_commit_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
