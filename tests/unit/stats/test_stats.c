#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "settings/control.h"
#include "stats/counters.h"

static struct tunables tunables = {.rsize = 1234, .wsize = 8192};
static struct stats stats;
static char text[4 * CONTROL_VALUE_MAX];

static void start(void)
{
    stats_init(&stats, 0);
    stats.tunables = &tunables;
}

/* With a newline first, so that every key follows one. */
static void print_at(nanos now)
{
    FILE *out = fmemopen(text, sizeof text, "w");
    fputc('\n', out);
    stats_print(&stats, now, out);
    fclose(out);
}

static uint64_t sum_of(const char *prefix)
{
    uint64_t sum = 0;
    for (const char *line = text; (line = strstr(line, prefix)); line++)
        sum += strtoull(strchr(line, ' '), NULL, 10);
    return sum;
}

static void sizes_are_counted_exactly(void **state)
{
    (void)state;
    start();
    stats_rpc_sent(&stats, PROC_READ, 1234, 0);
    stats_rpc_sent(&stats, PROC_READ, 1234, 0);
    stats_rpc_sent(&stats, PROC_READ, 7, 0);
    stats_app_request(&stats, WRITING, 100);
    print_at(0);
    assert_non_null(strstr(text, "\nrpc.read.calls 3\n"));
    assert_non_null(strstr(text, "\nrpc.read.size.7 1\nrpc.read.size.1234 2\n"));
    assert_non_null(strstr(text, "\nrpc.write.size.8192 0\n"));
    assert_non_null(strstr(text, "\napp.write.bytes 100\napp.write.size.100 1\n"));
}

static void the_set_size_stays_exact_among_thousands_of_others(void **state)
{
    (void)state;
    start();
    for (uint64_t size = 1; size <= 5000; size++)
        stats_rpc_sent(&stats, PROC_WRITE, size, 0);
    for (int i = 0; i < 3; i++)
        stats_rpc_sent(&stats, PROC_WRITE, 8192, 0);
    print_at(0);
    assert_int_equal(sum_of("\nrpc.write.size.8192 "), 3);
    assert_int_equal(sum_of("\nrpc.write.size"), 5003);
    assert_int_equal(sum_of("\nrpc.write.size_le.4096 "), 2048);
}

static void a_latency_lands_in_the_first_bucket_that_holds_it(void **state)
{
    (void)state;
    start();
    stats_rpc_latency(&stats, PROC_COMMIT, 48 * MICROSECOND);
    stats_rpc_latency(&stats, PROC_COMMIT, 49 * MICROSECOND);
    stats_rpc_latency(&stats, PROC_COMMIT, 3600 * SECOND);
    print_at(0);
    assert_int_equal(sum_of("\nrpc.commit.latency_le.48 "), 1);
    assert_int_equal(sum_of("\nrpc.commit.latency_le.64 "), 1);
    assert_int_equal(sum_of("\nrpc.commit.latency_le."), 3);
    assert_int_equal(sum_of("\nrpc.commit.latency_us "), 3600000097);
    assert_int_equal(sum_of("\nrpc.commit.latency_max_us "), 3600000000);
}

static void a_reset_clears_counters_and_keeps_gauges(void **state)
{
    (void)state;
    start();
    stats_rpc_sent(&stats, PROC_READ, 7, 0);
    stats.now.dirty_bytes = 99;
    stats_reset(&stats, 2 * SECOND);
    print_at(5 * SECOND);
    assert_int_equal(sum_of("\nrpc."), 0);
    assert_int_equal(sum_of("\ncache.dirty_bytes "), 99);
    assert_int_equal(sum_of("\ntime.mounted_us "), 5000000);
    assert_int_equal(sum_of("\ntime.counted_us "), 3000000);
}

/* To fill every latency bucket so far takes 300 years at a million RPCs a second. */
#define FULL_BUCKET UINT64_C(9999999999999)

static void fill_sizes(struct size_histogram *sizes)
{
    for (sizes->exact_used = 0; sizes->exact_used < EXACT_SIZES; sizes->exact_used++)
        sizes->exact[sizes->exact_used] =
            (struct exact_size){TRANSFER_MAX - sizes->exact_used, FULL_BUCKET};
    for (size_t i = 0; i < SIZE_BUCKETS; i++)
        sizes->buckets[i] = FULL_BUCKET;
}

static void the_longest_reachable_text_fits_in_an_attribute(void **state)
{
    (void)state;
    start();
    memset(&stats.count, 0xff, sizeof stats.count);
    stats.now = (struct gauges){UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX,  UINT64_MAX,
                                true,       true,       UINT64_MAX, {true, true}};
    for (size_t proc = 0; proc < PROC_COUNT; proc++)
        for (size_t i = 0; i < LATENCY_BUCKETS; i++)
            stats.count.procs[proc].latencies.buckets[i] = FULL_BUCKET;
    for (size_t direction = 0; direction < DIRECTIONS; direction++) {
        fill_sizes(&stats.count.io[direction].app_sizes);
        fill_sizes(&stats.count.io[direction].rpc_sizes);
    }
    print_at(INT64_MAX);
    assert_in_range(strlen(text), 1, CONTROL_VALUE_MAX);
    assert_non_null(strstr(text, "\ncache.nodes "));
}

static void so_does_that_of_the_timing(void **state)
{
    (void)state;
    start();
    memset(&stats.timing.count, 0x3f, sizeof stats.timing.count);
    FILE *out = fmemopen(text, sizeof text, "w");
    stats_print_timing(&stats, SECOND, out);
    fclose(out);
    assert_in_range(strlen(text), 1, CONTROL_VALUE_MAX);
    assert_non_null(strstr(text, "\ntransfer.write.16777216.calls "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_counted_exactly),
        cmocka_unit_test(the_set_size_stays_exact_among_thousands_of_others),
        cmocka_unit_test(a_latency_lands_in_the_first_bucket_that_holds_it),
        cmocka_unit_test(a_reset_clears_counters_and_keeps_gauges),
        cmocka_unit_test(the_longest_reachable_text_fits_in_an_attribute),
        cmocka_unit_test(so_does_that_of_the_timing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
