#include <errno.h>

#include "fakes/cache_rig.h"

#define FILE_SIZE (3 * MIB + 777)

static void read_through(struct rig *rig, struct range range, uint64_t block)
{
    for (uint64_t offset = range.start; offset < range.end; offset += block) {
        uint64_t expected = min_u64(block, rig->fake.attr.size - offset);
        assert_int_equal(rig_read(rig, offset, block), expected);
        assert_true(memcmp(rig->result, rig->fake.data + offset, expected) == 0);
    }
}

static void a_stream_is_read_in_exact_sizes(void **state)
{
    (void)state;
    const uint64_t sizes[] = {512, 1234, 4096, 49152, MIB};
    const uint64_t blocks[] = {512, 1000, 128 * KIB, MIB};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes) * ARRAY_LENGTH(blocks); i++) {
        uint64_t size = sizes[i % ARRAY_LENGTH(sizes)];
        char settings[64];
        snprintf(settings, sizeof settings, "rsize=%s", format_size(size).text);
        struct rig *rig = rig_create(i, FILE_SIZE, settings);
        read_through(rig, (struct range){0, FILE_SIZE}, blocks[i / ARRAY_LENGTH(sizes)]);
        rig_assert_exact(rig, OP_READ, (struct range){0, FILE_SIZE}, size);
        assert_int_equal(rig->stats.count.io[READING].short_rpcs[SHORT_EOF], 1);
        assert_in_range(rig->stats.count.io[READING].most_in_flight, size < MIB ? 8 : 2, 512);
        rig_destroy(rig);
    }
}

static void a_new_size_applies_from_the_next_read_sent(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "rsize=3000");
    read_through(rig, (struct range){0, 64 * KIB}, 4096);
    const struct logged_call *last = &rig->fake.log[rig->fake.log_count - 1];
    uint64_t frontier = last->offset + last->length;
    rig->fake.log_count = 0;
    rig_set(rig, "rsize=7001");
    read_through(rig, (struct range){64 * KIB, FILE_SIZE}, 4096);
    rig_assert_exact(rig, OP_READ, (struct range){frontier, FILE_SIZE}, 7001);
    rig_destroy(rig);
}

static void reads_that_swap_places_keep_the_stream_exact(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, 64 * 4096UL, "rsize=5000");
    read_through(rig, (struct range){0, 8192}, 4096);
    for (uint64_t offset = 8192; offset < 64 * 4096UL; offset += 8192) {
        read_through(rig, (struct range){offset + 4096, offset + 8192}, 4096);
        read_through(rig, (struct range){offset, offset + 4096}, 4096);
    }
    assert_int_equal(rig_calls(rig, OP_READ), 64 * 4096 / 5000 + 1);
    rig_destroy(rig);
}

static void random_reads_fetch_only_what_is_asked(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "");
    for (uint64_t i = 1; i <= 100; i++)
        read_through(rig, (struct range){i * 37 % 701 * 4096, i * 37 % 701 * 4096 + 1}, 4096);
    assert_int_equal(rig->fake.log_count, 100);
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(rig->fake.log[i].length, 4096);
    assert_int_equal(rig->stats.count.io[READING].short_rpcs[SHORT_MODE], 100);
    rig_destroy(rig);
}

static void rcluster_on_fetches_the_block_around_a_miss(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "rsize=8k rcluster=on");
    read_through(rig, (struct range){20000, 20001}, 10);
    read_through(rig, (struct range){17000, 17001}, 10);
    rig_assert_exact(rig, OP_READ, (struct range){16384, 24576}, 8192);
    assert_int_equal(rig->stats.count.read_hits, 1);
    rig_destroy(rig);
}

static void rcluster_off_follows_the_application(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "rsize=8k rcluster=off");
    read_through(rig, (struct range){0, 10000}, 1000);
    rig_assert_exact(rig, OP_READ, (struct range){0, 10000}, 1000);
    rig_destroy(rig);
}

static void readahead_and_depth_are_obeyed(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "rsize=4k readahead=0");
    read_through(rig, (struct range){0, 40960}, 1024);
    assert_int_equal(rig_calls(rig, OP_READ), 10);
    rig_set(rig, "readahead=64k rdepth=3");
    read_through(rig, (struct range){40960, 45056}, 4096);
    rig_run_until_idle(rig);
    assert_int_equal(rig_calls(rig, OP_READ), 11 + 16);
    assert_int_equal(rig->stats.count.io[READING].most_in_flight, 3);
    cache_drop_clean(rig->cache);
    assert_int_equal(rig->stats.count.readahead_wasted_bytes, 64 * KIB);
    rig_destroy(rig);
}

static void a_first_read_asks_for_all_its_pages_at_once(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "rsize=4k");
    read_through(rig, (struct range){0, MIB}, MIB);
    assert_int_equal(rig_calls(rig, OP_READ), 256);
    assert_int_equal(rig->stats.count.io[READING].most_in_flight, 256);
    rig_destroy(rig);
}

static void short_replies_are_continued(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "rsize=32k");
    rig->fake.short_percent = 60;
    read_through(rig, (struct range){0, FILE_SIZE}, 100000);
    assert_true(rig->stats.count.io[READING].short_rpcs[SHORT_REPLY] > 20);
    rig_destroy(rig);
}

static void a_reply_never_replaces_a_newer_write(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "rsize=4k readahead=64k");
    read_through(rig, (struct range){0, 1}, 1);
    assert_true(rig->fake.pending_count > 0);
    static char fresh[60000];
    rig_fill(rig, fresh, sizeof fresh);
    assert_int_equal(rig_write(rig, 4000, fresh, sizeof fresh), 0);
    rig_run_until_idle(rig);
    assert_int_equal(rig_read(rig, 4000, sizeof fresh), sizeof fresh);
    assert_memory_equal(rig->result, fresh, sizeof fresh);
    rig_destroy(rig);
}

static void a_file_that_shrank_behind_our_back_ends_early(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "");
    fake_truncate(&rig->fake, 1000);
    assert_int_equal(rig_read(rig, 0, 4096), 1000);
    assert_memory_equal(rig->result, rig->fake.data, 1000);
    assert_int_equal(rig->outdated, 1);
    rig_destroy(rig);
}

static void a_failed_read_is_reported_and_not_remembered(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "");
    rig->fake.error = EACCES;
    assert_int_equal(rig_read(rig, 0, 4096), -EACCES);
    rig->fake.error = 0;
    read_through(rig, (struct range){0, 4096}, 4096);
    rig_destroy(rig);
}

static void the_smallest_budget_still_reads_exactly(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "cache_size=1M rsize=49152");
    read_through(rig, (struct range){0, FILE_SIZE}, 128 * KIB);
    rig_assert_exact(rig, OP_READ, (struct range){0, FILE_SIZE}, 49152);
    assert_in_range(rig->stats.now.cache_bytes, 1, MIB);
    rig_destroy(rig);
}

static void a_read_refused_to_one_user_is_sent_again_for_another(void **state)
{
    (void)state;
    struct rig *rig = rig_create(1, FILE_SIZE, "rsize=4k readahead=64k");
    read_through(rig, (struct range){0, 1}, 1);
    assert_true(rig->fake.pending_count > 0);
    rig->fake.refused_uid = rig->state->cred.uid;
    reader_destroy(rig->reader);
    rig->reader = reader_create(rig->file, rig_user(7));
    read_through(rig, (struct range){0, 64 * KIB}, 64 * KIB);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_is_read_in_exact_sizes),
        cmocka_unit_test(a_new_size_applies_from_the_next_read_sent),
        cmocka_unit_test(reads_that_swap_places_keep_the_stream_exact),
        cmocka_unit_test(random_reads_fetch_only_what_is_asked),
        cmocka_unit_test(rcluster_on_fetches_the_block_around_a_miss),
        cmocka_unit_test(rcluster_off_follows_the_application),
        cmocka_unit_test(readahead_and_depth_are_obeyed),
        cmocka_unit_test(a_first_read_asks_for_all_its_pages_at_once),
        cmocka_unit_test(short_replies_are_continued),
        cmocka_unit_test(a_reply_never_replaces_a_newer_write),
        cmocka_unit_test(a_file_that_shrank_behind_our_back_ends_early),
        cmocka_unit_test(a_failed_read_is_reported_and_not_remembered),
        cmocka_unit_test(the_smallest_budget_still_reads_exactly),
        cmocka_unit_test(a_read_refused_to_one_user_is_sent_again_for_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
