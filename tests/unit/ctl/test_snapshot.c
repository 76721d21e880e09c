#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "ctl/mount/distribution.h"
#include "stats/counters.h"

/* Snapshots come from the daemon's own printer, so that the two sides cannot drift apart. */
static struct snapshot take(const struct stats *stats, nanos now)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    stats_print(stats, now, out);
    fclose(out);
    struct snapshot snapshot = snapshot_parse(text);
    free(text);
    return snapshot;
}

/* Frees `before`. */
static struct snapshot since(struct snapshot before, const struct stats *stats, nanos now)
{
    struct snapshot after = take(stats, now);
    struct snapshot difference = snapshot_since(&before, &after);
    snapshot_free(&before);
    snapshot_free(&after);
    return difference;
}

static void send_writes(struct stats *stats, uint64_t size, int count)
{
    while (count--)
        stats_rpc_sent(stats, PROC_WRITE, size, 0);
}

static void assert_summary(const struct snapshot *snapshot, const char *expected)
{
    char *summary = sizes_summary(snapshot, "write");
    assert_string_equal(summary, expected);
    free(summary);
}

static void counters_are_subtracted_and_gauges_are_not(void **state)
{
    (void)state;
    struct stats stats;
    stats_init(&stats, 0);
    stats_reset(&stats, 700); /* Not a whole microsecond. */
    send_writes(&stats, 4096, 5);
    stats.now.cache_bytes = 900;
    struct snapshot before = take(&stats, SECOND + 100);
    send_writes(&stats, 8192, 3);
    stats.now.cache_bytes = 1000;
    struct snapshot difference = since(before, &stats, 3 * SECOND + 900);
    assert_int_equal(snapshot_total(&difference, "calls"), 3);
    assert_int_equal(snapshot_get(&difference, "cache.bytes"), 1000);
    assert_in_range(snapshot_get(&difference, "time.counted_us"), 2000000, 2000001);
    assert_summary(&difference, "8k");
    snapshot_free(&difference);
}

static void a_reset_is_seen_even_if_the_counters_have_caught_up(void **state)
{
    (void)state;
    struct stats stats;
    stats_init(&stats, 0);
    send_writes(&stats, 4096, 5);
    struct snapshot before = take(&stats, SECOND);
    stats_reset(&stats, 2 * SECOND);
    send_writes(&stats, 4096, 7);
    struct snapshot difference = since(before, &stats, 9 * SECOND);
    assert_int_equal(snapshot_get(&difference, "rpc.write.calls"), 7);
    snapshot_free(&difference);
}

static void a_size_that_moves_to_its_bucket_is_no_traffic(void **state)
{
    (void)state;
    struct tunables tunables = {.wsize = 32768};
    struct stats stats;
    stats_init(&stats, 0);
    stats.tunables = &tunables;
    for (int i = 0; i < EXACT_SIZES; i++)
        send_writes(&stats, 1000 + (uint64_t)i, 50 + i);
    struct snapshot before = take(&stats, SECOND);
    send_writes(&stats, 32768, 4);
    struct snapshot difference = since(before, &stats, 2 * SECOND);
    assert_summary(&difference, "32k");
    snapshot_free(&difference);
}

static void the_summary_never_rounds_other_sizes_away(void **state)
{
    (void)state;
    struct stats stats;
    stats_init(&stats, 0);
    send_writes(&stats, 1234, 1);
    send_writes(&stats, 4096, 999);
    struct snapshot snapshot = take(&stats, SECOND);
    assert_summary(&snapshot, "4k 99%, 1234 <1%");
    snapshot_free(&snapshot);
}

static void folding_keeps_common_sizes_and_every_call(void **state)
{
    (void)state;
    struct size_count items[] = {
        {600, true, 1}, {700, true, 2}, {1000, true, 90}, {1024, false, 4}, {1024, true, 1}};
    struct sizes sizes = {items, ARRAY_LENGTH(items)};
    sizes_fold(&sizes, 4);
    assert_int_equal(sizes.count, 3);
    assert_true(items[0].size == 1000 && items[0].count == 90);
    assert_true(items[1].size == 1024 && !items[1].exact && items[1].count == 7);
    assert_true(items[2].exact && items[2].count == 1);
}

static void percentiles_fall_in_the_right_bucket_and_below_the_maximum(void **state)
{
    (void)state;
    struct stats stats;
    stats_init(&stats, 0);
    for (int i = 0; i < 100; i++)
        stats_rpc_latency(&stats, PROC_READ, i < 95 ? 900 * MICROSECOND : 50 * MILLISECOND);
    struct snapshot snapshot = take(&stats, SECOND);
    assert_in_range(1e6 * latency_quantile(&snapshot, "read", 0.5), 768, 1024);
    assert_in_range(1e6 * latency_quantile(&snapshot, "read", 0.99), 49152, 50000);
    assert_float_equal(latency_mean(&snapshot, "read", "latency_us"), 0.003355, 1e-7);
    assert_true(latency_quantile(&snapshot, "write", 0.5) == 0);
    snapshot_free(&snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_are_subtracted_and_gauges_are_not),
        cmocka_unit_test(a_reset_is_seen_even_if_the_counters_have_caught_up),
        cmocka_unit_test(a_size_that_moves_to_its_bucket_is_no_traffic),
        cmocka_unit_test(the_summary_never_rounds_other_sizes_away),
        cmocka_unit_test(folding_keeps_common_sizes_and_every_call),
        cmocka_unit_test(percentiles_fall_in_the_right_bucket_and_below_the_maximum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
