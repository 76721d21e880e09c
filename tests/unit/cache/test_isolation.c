/* One file's calls never finish, and another file is used meanwhile. */
#include "fakes/cache_rig.h"

static char source[4 * MIB];
static struct handle other_handle;
static struct attr_cache other_attrs;

static struct rig *start(const char *settings)
{
    struct rig *rig = rig_create(1, FAKE_FILE_MAX, settings);
    rig_fill(rig, source, sizeof source);
    attrs_init(&other_attrs, &rig->fake.attr, 0);
    rig->other = file_create(rig->cache, &other_handle, &other_attrs, rig);
    rig->fake.stalled = &other_handle;
    return rig;
}

static void end(struct rig *rig)
{
    fake_unstall(&rig->fake);
    file_release(rig->other);
    while (rig->other) {
        timers_advance(&rig->timers, rig->timers.fake_now + SECOND);
        rig_run_until_idle(rig);
    }
    rig_destroy(rig);
}

static void expect_success(void *context, int error, const struct iovec *pieces, size_t count)
{
    (void)context;
    (void)pieces;
    assert_true(error == 0 && count > 0);
}

static void stalled_reads_leave_depth_and_memory_to_others(void **state)
{
    (void)state;
    const char *const settings[] = {"rsize=4k", "rsize=4k rdepth=2", "cache_size=1M"};
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++) {
        struct rig *rig = start(settings[i]);
        struct reader *stalled = reader_create(rig->other, rig->state);
        for (uint64_t at = 0; at < 4 * MIB; at += MIB)
            reader_read(stalled, (struct range){at, at + MIB}, expect_success, NULL);
        rig_run_until_idle(rig);
        assert_false(TAILQ_EMPTY(&rig->fake.stalled_calls));

        for (uint64_t at = 0; at < 2 * MIB; at += 64 * KIB) {
            assert_int_equal(rig_read(rig, at, 64 * KIB), 64 * KIB);
            assert_memory_equal(rig->result, rig->fake.data + at, 64 * KIB);
        }
        assert_int_equal(rig_read_direct(rig, 0, MIB), MIB);
        assert_int_equal(rig_write(rig, 0, source, MIB), 0);
        rig_flush(rig);
        fake_unstall(&rig->fake);
        rig_run_until_idle(rig);
        reader_destroy(stalled);
        end(rig);
    }
}

static struct rig *start_with_backlog(void)
{
    struct rig *rig = start("wsize=64k");
    assert_int_equal(file_write(rig->other, rig->state, 4 * MIB, source, 4 * MIB), 0);
    rig_run_until_idle(rig);
    /* What the WRITEs in flight keep alive makes the backlog larger than the file. */
    for (int i = 0; i < 3; i++)
        assert_int_equal(file_write(rig->other, rig->state, 4 * MIB + i, source, 4 * MIB - i), 0);
    rig_set(rig, "cache_size=1M");
    assert_true(cache_overdrawn(rig->cache));
    return rig;
}

static void a_small_write_and_a_read_pass_a_backlog_at_once(void **state)
{
    (void)state;
    struct rig *rig = start_with_backlog();
    nanos began = rig->timers.fake_now;
    assert_false(file_admits(rig->other, 1));
    assert_true(file_admits(rig->file, 1000));
    assert_int_equal(rig_write(rig, 0, source, 1000), 0);
    assert_int_equal(rig->stats.count.writers_held, 0);
    rig_flush(rig);
    assert_memory_equal(rig->fake.durable, source, 1000);
    assert_int_equal(rig_read(rig, MIB, 4096), 4096);
    assert_in_range(rig->timers.fake_now - began, 0, MILLISECOND);
    end(rig);
}

static void a_stream_passes_stalled_writes_and_stays_exact(void **state)
{
    (void)state;
    struct rig *rig = start_with_backlog();
    uint64_t backlog = rig->stats.now.cache_bytes;
    for (uint64_t at = 0; at < sizeof source; at += 16 * KIB) {
        assert_true(file_admits(rig->file, 16 * KIB));
        assert_int_equal(rig_write(rig, at, source + at, 16 * KIB), 0);
        assert_in_range(rig->stats.now.cache_bytes, 0, backlog + MIB);
    }
    rig_flush(rig);
    rig_assert_exact(rig, OP_WRITE, (struct range){0, sizeof source}, 64 * KIB);
    assert_true(memcmp(rig->fake.durable, source, sizeof source) == 0);
    end(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stalled_reads_leave_depth_and_memory_to_others),
        cmocka_unit_test(a_small_write_and_a_read_pass_a_backlog_at_once),
        cmocka_unit_test(a_stream_passes_stalled_writes_and_stays_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
