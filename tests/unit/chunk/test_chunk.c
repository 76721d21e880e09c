#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "chunk/read_stream.h"
#include "chunk/write_cluster.h"

static const struct spans nothing_in_flight;

/* The lengths of the WRITEs that `count` adjacent writes and a flush come to, as text. */
static const char *writes_for(enum wcluster mode, uint64_t wsize, uint64_t block, uint64_t count)
{
    static char text[256];
    struct tunables tunables = tunables_default();
    tunables.wcluster = mode;
    tunables.wsize = wsize;
    struct clusters clusters;
    clusters_init(&clusters, &tunables);
    size_t used = 0;
    for (uint64_t i = 0; i <= count; i++) {
        if (i < count)
            assert_true(
                clusters_write(&clusters, (struct range){i * block, (i + 1) * block}, NULL, 0));
        struct cut cut;
        struct cluster *cluster;
        while ((cluster = clusters_next(&clusters, i == count, &nothing_in_flight, &cut))) {
            assert_int_equal(cut.reason == SHORT_NONE, range_length(cut.range) == wsize);
            used += snprintf(text + used, sizeof text - used, "%s%u", used ? " " : "",
                             (unsigned)range_length(cut.range));
            clusters_take(&clusters, cluster, cut);
        }
    }
    return text;
}

static void clustering_fills_every_write(void **state)
{
    (void)state;
    assert_string_equal(writes_for(WCLUSTER_ON, 2048, 1025, 4), "2048 2048 4");
    assert_string_equal(writes_for(WCLUSTER_ON, 2048, 5000, 1), "2048 2048 904");
}

static void without_clustering_each_write_is_only_cut(void **state)
{
    (void)state;
    assert_string_equal(writes_for(WCLUSTER_OFF, 2048, 3000, 2), "2048 952 2048 952");
}

static void a_whole_write_joins_only_if_it_fits(void **state)
{
    (void)state;
    assert_string_equal(writes_for(WCLUSTER_WHOLE, 2048, 1024, 4), "2048 2048");
    assert_string_equal(writes_for(WCLUSTER_WHOLE, 2048, 1025, 3), "1025 1025 1025");
    assert_string_equal(writes_for(WCLUSTER_WHOLE, 2048, 3000, 2), "2048 952 2048 952");
}

static void small_whole_writes_gather_up_to_the_buffer(void **state)
{
    (void)state;
    assert_string_equal(writes_for(WCLUSTER_WHOLE, 8192, 512, 5), "1024 1024 512");
    assert_string_equal(writes_for(WCLUSTER_WHOLE, 8192, 400, 4), "800 800");
    assert_string_equal(writes_for(WCLUSTER_WHOLE, 512, 512, 2), "512 512");
}

static void a_write_waits_for_one_that_it_overlaps(void **state)
{
    (void)state;
    struct tunables tunables = {.wsize = 512};
    struct clusters clusters;
    clusters_init(&clusters, &tunables);
    struct spans in_flight = {0};
    struct span sent = {.range = {511, 600}};
    spans_insert(&in_flight, &sent);
    assert_true(clusters_write(&clusters, (struct range){0, 512}, NULL, 0));
    struct cut cut;
    assert_null(clusters_next(&clusters, true, &in_flight, &cut));
    sent.range.start = 512;
    struct cluster *cluster = clusters_next(&clusters, false, &in_flight, &cut);
    assert_non_null(cluster);
    clusters_take(&clusters, cluster, cut);
}

static void assert_cut(struct cut cut, uint64_t start, uint64_t end, enum short_reason reason)
{
    assert_int_equal(cut.range.start, start);
    assert_int_equal(cut.range.end, end);
    assert_int_equal(cut.reason, reason);
}

static void a_read_is_short_only_for_a_reason(void **state)
{
    (void)state;
    struct read_grid grid = {.rsize = 1000, .file_size = 9500};
    assert_cut(cut_read(&grid, WHOLE_FILE, (struct range){2500, 2600}), 2000, 3000, SHORT_NONE);
    assert_cut(cut_read(&grid, WHOLE_FILE, (struct range){9400, 9900}), 9000, 9500, SHORT_EOF);
    assert_cut(cut_read(&grid, (struct range){2200, 2700}, (struct range){2500, 2600}), 2200, 2700,
               SHORT_GAP);
    grid.anchor = 7300;
    assert_cut(cut_read(&grid, WHOLE_FILE, (struct range){2500, 2600}), 2300, 3300, SHORT_NONE);
    grid.unclustered = SHORT_MODE;
    assert_cut(cut_read(&grid, WHOLE_FILE, (struct range){2500, 2600}), 2500, 2600, SHORT_MODE);
    assert_cut(cut_read(&grid, WHOLE_FILE, (struct range){2500, 5000}), 2500, 3500, SHORT_NONE);
}

static struct stream *read_page(struct streams *streams, uint64_t page)
{
    return streams_follow(streams, (struct range){page * 4096, (page + 1) * 4096});
}

static void a_stream_starts_at_zero_or_with_three_reads(void **state)
{
    (void)state;
    struct streams streams = {0};
    assert_true(read_page(&streams, 0)->sequential);
    assert_false(read_page(&streams, 500)->sequential);
    assert_false(read_page(&streams, 501)->sequential);
    assert_true(read_page(&streams, 1)->sequential);
    assert_true(read_page(&streams, 502)->sequential);
    assert_int_equal(read_page(&streams, 0)->position, 4096);
}

static void the_window_doubles_on_a_stall_and_yields_to_memory(void **state)
{
    (void)state;
    struct tunables tunables = tunables_default();
    tunables.rsize = 8192;
    struct streams streams = {0};
    assert_true(range_empty(stream_ahead(read_page(&streams, 0), &tunables, GIB)));
    struct stream *stream = read_page(&streams, 1);
    for (uint64_t window = 16384; window <= MIB; window *= 2) {
        stream_stalled(stream, tunables.rsize, GIB);
        assert_int_equal(range_length(stream_ahead(stream, &tunables, GIB)), window);
    }
    assert_int_equal(range_length(stream_ahead(stream, &tunables, 50000)), 50000);
}

static void large_reads_grow_the_window_fourfold(void **state)
{
    (void)state;
    struct tunables tunables = tunables_default();
    tunables.rsize = MIB;
    struct streams streams = {0};
    streams_follow(&streams, (struct range){0, MIB});
    struct stream *stream = streams_follow(&streams, (struct range){MIB, 2 * MIB});
    for (uint64_t window = 4 * MIB; window <= 64 * MIB; window *= 4) {
        stream_stalled(stream, tunables.rsize, GIB);
        assert_int_equal(range_length(stream_ahead(stream, &tunables, GIB)), window);
    }
}

static void a_reader_that_never_waits_keeps_no_more_automatic_window_than_is_enough(void **state)
{
    (void)state;
    struct tunables tunables = tunables_default();
    tunables.rsize = MIB;
    struct streams streams = {0};
    streams_follow(&streams, (struct range){0, MIB});
    struct stream *stream = streams_follow(&streams, (struct range){MIB, 2 * MIB});
    stream_stalled(stream, tunables.rsize, GIB);
    stream_stalled(stream, tunables.rsize, GIB);
    stream_served(stream, 5 * MIB, false);
    stream_served(stream, UINT64_MAX, true);
    assert_int_equal(range_length(stream_ahead(stream, &tunables, GIB)), 5 * MIB);
    stream_served(stream, 5 * MIB, true);
    assert_int_equal(range_length(stream_ahead(stream, &tunables, GIB)), 9 * MIB / 2);
    for (int reads = 0; reads < 20; reads++)
        stream_served(stream, 5 * MIB, true);
    assert_int_equal(range_length(stream_ahead(stream, &tunables, GIB)), tunables.rsize);
    tunables.readahead = 32 * MIB;
    assert_int_equal(range_length(stream_ahead(stream, &tunables, GIB)), 32 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clustering_fills_every_write),
        cmocka_unit_test(without_clustering_each_write_is_only_cut),
        cmocka_unit_test(a_whole_write_joins_only_if_it_fits),
        cmocka_unit_test(small_whole_writes_gather_up_to_the_buffer),
        cmocka_unit_test(a_write_waits_for_one_that_it_overlaps),
        cmocka_unit_test(a_read_is_short_only_for_a_reason),
        cmocka_unit_test(a_stream_starts_at_zero_or_with_three_reads),
        cmocka_unit_test(the_window_doubles_on_a_stall_and_yields_to_memory),
        cmocka_unit_test(large_reads_grow_the_window_fourfold),
        cmocka_unit_test(a_reader_that_never_waits_keeps_no_more_automatic_window_than_is_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
