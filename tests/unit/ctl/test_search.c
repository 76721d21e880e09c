#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "ctl/tune/advice.h"
#include "ctl/tune/diagnosis.h"
#include "ctl/tune/verdict.h"

/* A link and a server in closed form, which stand in for the runner. */
static struct world {
    double round_trip;
    double bandwidth;
    double serial;       /* Seconds of the server's time for each RPC. */
    uint64_t slow_above; /* Larger RPCs take it a further 100 ms. */
    double seek;         /* More of it, while two streams take turns. */
    bool ramp;           /* No run gets past it. */
    bool synchronous;
    double loss;  /* Of each fragment of 1500 bytes; a lost RPC costs 10 ms. */
    double noise; /* A run is slower by up to this share. */
    uint64_t seed;
} world;

static double resends(double size)
{
    return pow(1 - world.loss, -ceil(size / 1400)) - 1;
}

static double service_time(double size)
{
    return world.serial + 0.01 * resends(size) +
           (world.slow_above && size > (double)world.slow_above ? 0.1 : 0);
}

static double rpc_time(double size)
{
    return world.round_trip + service_time(size) + size / world.bandwidth;
}

static double true_rate(const struct measurement *cell)
{
    bool reading = cell->workload == WORKLOAD_READ;
    double size = (double)settings_number(&cell->settings, reading ? "rsize" : "wsize");
    double window = size * (double)settings_number(&cell->settings, reading ? "rdepth" : "wdepth");
    if (reading)
        window = fmin(window, fmax(size, (double)settings_number(&cell->settings, "readahead")));
    double seek = cell->two_streams ? world.seek : 0;
    return fmin(window / rpc_time(size),
                size / (seek + fmax(service_time(size), (size + 150) / world.bandwidth)));
}

bool runner_measure(struct runner *runner, struct measurement *const *cells, size_t count,
                    const struct run_plan *plan, struct error *error)
{
    (void)runner;
    (void)error;
    for (; count--; cells++) {
        struct measurement *cell = *cells;
        cell->rpc_size[READING] = settings_number(&cell->settings, "rsize");
        cell->rpc_size[WRITING] = settings_number(&cell->settings, "wsize");
        while (cell->run_count < plan->repeats) {
            double share = 1 - world.noise * (double)random_next(&world.seed) / 0x1p64;
            cell->runs[cell->run_count++] =
                (struct run){.bytes = (uint64_t)(true_rate(cell) * share), .elapsed = SECOND};
        }
        cell->ramp_runs = world.ramp ? cell->run_count : 0;
        const char *proc = workload_name(cell->workload);
        char text[200];
        snprintf(text, sizeof text,
                 "rpc.%s.latency_le.32 1\nrpc.%s.latency_us %.0f\nrpc.commit.calls "
                 "%d\nmodel.retrans %.0f",
                 proc, proc, 1e6 * rpc_time((double)measurement_rpc_size(cell)), !world.synchronous,
                 ceil(resends((double)measurement_rpc_size(cell))));
        snapshot_free(&cell->traffic);
        cell->traffic = snapshot_parse(text);
    }
    return true;
}

static double best_possible_rate(void)
{
    double best = 0;
    for (uint64_t size = KIB; size <= MIB; size *= 2) {
        struct measurement cell = {.workload = WORKLOAD_WRITE};
        settings_put_number(&cell.settings, "wsize", size);
        settings_put_number(&cell.settings, "wdepth", min_u64(256, 64 * MIB / size));
        best = fmax(best, true_rate(&cell));
    }
    return best;
}

struct outcome {
    double share; /* Of the best possible rate. */
    uint64_t size;
    uint64_t depth;
    struct diagnosis diagnosis;
};

static struct outcome tune(enum direction direction)
{
    struct setting_list mounted = {0};
    settings_parse(
        &mounted,
        "rsize=131072\nwsize=131072\nrdepth=1\nwdepth=1\nreadahead=0\ncache_size=268435456");
    struct measurement_list cells = {0};
    struct search search = {.mounted = &mounted,
                            .cells = &cells,
                            .direction = direction,
                            .run_time = 300 * MILLISECOND};
    struct error error;
    assert_true(search_run(&search, &error));
    struct outcome outcome = {
        true_rate(search.chosen) / best_possible_rate(), measurement_rpc_size(search.chosen),
        settings_number(&search.chosen->settings, direction_depth_name(direction)),
        diagnose(&search, world.round_trip)};
    measurements_free(&cells);
    return outcome;
}

static void a_full_link_gets_the_smallest_settings_that_fill_it(void **state)
{
    (void)state;
    world = (struct world){.round_trip = 0.02, .bandwidth = 1e7};
    struct outcome outcome = tune(READING);
    assert_int_equal(outcome.size, 8 * KIB); /* At 4k, headers take 3.5%. */
    assert_int_equal(outcome.depth, 32);     /* 200 kB are in flight. */
    assert_int_equal(outcome.diagnosis.limit, LIMIT_BANDWIDTH);
    assert_int_equal(outcome.diagnosis.limit_as_mounted, LIMIT_LATENCY);
    assert_int_equal(outcome.diagnosis.slow_above, 0);
    assert_float_equal(outcome.diagnosis.cost.intercept, 0.02, 1e-5);
    assert_float_equal(outcome.diagnosis.cost.slope * 1e7, 1, 0.01);
}

static void the_scan_goes_on_past_sizes_that_are_slow(void **state)
{
    (void)state;
    world = (struct world){.round_trip = 0.002, .bandwidth = 1e8, .slow_above = 32 * KIB};
    struct outcome outcome = tune(WRITING);
    assert_in_range(outcome.size, 4 * KIB, 32 * KIB);
    assert_int_equal(outcome.diagnosis.slow_above, 32 * KIB);
    assert_int_equal(outcome.diagnosis.limit_as_mounted, LIMIT_LARGE_RPCS);
    assert_float_equal(outcome.diagnosis.cost.intercept, 0.002, 1e-5);
}

static void a_cost_per_rpc_is_latency_unless_writes_are_synchronous(void **state)
{
    (void)state;
    world = (struct world){.round_trip = 0.001, .bandwidth = 1e9, .serial = 0.01};
    assert_int_equal(tune(WRITING).diagnosis.limit, LIMIT_LATENCY);
    world.synchronous = true;
    struct outcome outcome = tune(WRITING);
    assert_int_equal(outcome.size, MIB);
    assert_int_equal(outcome.diagnosis.limit, LIMIT_SYNC_WRITES);
}

static void noisy_runs_still_end_within_five_percent(void **state)
{
    (void)state;
    uint64_t seed = 7;
    for (int i = 0; i < 300; i++) {
        world = (struct world){
            .round_trip = 1e-4 * (double)(1 + random_next(&seed) % 800),
            .bandwidth = 1e6 * (double)(1 + random_next(&seed) % 500),
            .serial = i % 3 ? 0 : 1e-5 * (double)(random_next(&seed) % 100),
            .slow_above = i % 4 ? 0 : 4 * KIB << random_next(&seed) % 6,
            .noise = 0.05,
            .seed = seed,
        };
        double share = tune(i % 2 ? READING : WRITING).share;
        if (share < 0.95)
            fail_msg("link %d reached %.3f of the best", i, share);
    }
}

static void a_lossy_link_races_sizes_and_keeps_its_depth(void **state)
{
    (void)state;
    world = (struct world){
        .round_trip = 0.001, .bandwidth = 1e8, .serial = 2e-4, .loss = 0.02, .noise = 0.02};
    struct outcome outcome = tune(WRITING);
    assert_true(outcome.share >= 0.95);
    assert_true(outcome.size * outcome.depth >= MIB);
    assert_int_equal(outcome.diagnosis.limit, LIMIT_LOSS);
}

/* The verdict, and the rsize that it advises. */
static enum verdict_kind advise(const char *settings, uint64_t *size)
{
    struct setting_list mounted = {0};
    settings_parse(&mounted, "cache_size=268435456\nreadahead=67108864");
    settings_parse(&mounted, settings);
    struct measurement_list cells = {0};
    struct search search = {.mounted = &mounted, .cells = &cells, .run_time = 300 * MILLISECOND};
    struct tune_verdict verdict;
    struct error error;
    assert_true(search_run(&search, &error));
    assert_true(verdict_reach(&verdict, &(struct verdict_bench){.cells = &cells}, search.as_mounted,
                              (const struct measurement *[]){search.chosen, search.largest},
                              &error));
    *size = measurement_rpc_size(verdict.advised);
    measurements_free(&cells);
    return verdict.kind;
}

static void settings_that_fill_the_link_are_kept_whatever_the_noise(void **state)
{
    (void)state;
    uint64_t size;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        world = (struct world){.round_trip = 0.001, .bandwidth = 2e7, .noise = 0.08, .seed = seed};
        assert_int_not_equal(advise("rsize=1048576\nrdepth=8", &size), VERDICT_CHANGE);
        assert_int_equal(size, MIB);
    }
}

static void a_gain_must_survive_two_streams(void **state)
{
    (void)state;
    uint64_t size;
    world = (struct world){.round_trip = 0.001, .bandwidth = 1e8, .slow_above = 32 * KIB};
    assert_int_equal(advise("rsize=1048576\nrdepth=8", &size), VERDICT_CHANGE);
    assert_in_range(size, KIB, 32 * KIB);
    world.seek = 0.008;
    assert_int_equal(advise("rsize=1048576\nrdepth=8", &size), VERDICT_GAIN_LOST);
    assert_int_equal(size, MIB);
}

static void where_two_streams_seek_a_large_size_is_advised(void **state)
{
    (void)state;
    uint64_t size;
    world = (struct world){.round_trip = 0.01, .bandwidth = 2e7, .seek = 0.008};
    assert_int_equal(advise("rsize=32768\nrdepth=1", &size), VERDICT_CHANGE);
    assert_int_equal(size, MIB);
    world.ramp = true;
    assert_int_equal(advise("rsize=32768\nrdepth=1", &size), VERDICT_RAMP);
    assert_int_equal(size, 32 * KIB);
}

static bool kernel_line_has(const char *mounted_text, const char *changed_text)
{
    static struct mount mount = {.source = "host:/export", .point = "/mnt"};
    struct setting_list mounted = {0};
    struct setting_list changed = {0};
    settings_parse(&mounted, mounted_text);
    settings_parse(&changed, changed_text);
    char *line = advice_kernel_fstab(&mount, &mounted, &changed);
    bool has = strstr(line, "size=") != NULL;
    free(line);
    return has;
}

static void the_kernels_line_has_no_size_that_it_would_change(void **state)
{
    (void)state;
    assert_true(kernel_line_has("proto=tcp", "rsize=1k"));
    assert_true(kernel_line_has("proto=tcp", "wsize=1M"));
    assert_true(kernel_line_has("proto=udp", "wsize=32k"));
    assert_false(kernel_line_has("proto=udp", "wsize=64k"));
    assert_false(kernel_line_has("proto=tcp", "rsize=512"));
    assert_false(kernel_line_has("proto=tcp", "rsize=48k"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_link_gets_the_smallest_settings_that_fill_it),
        cmocka_unit_test(the_scan_goes_on_past_sizes_that_are_slow),
        cmocka_unit_test(a_cost_per_rpc_is_latency_unless_writes_are_synchronous),
        cmocka_unit_test(noisy_runs_still_end_within_five_percent),
        cmocka_unit_test(a_lossy_link_races_sizes_and_keeps_its_depth),
        cmocka_unit_test(settings_that_fill_the_link_are_kept_whatever_the_noise),
        cmocka_unit_test(a_gain_must_survive_two_streams),
        cmocka_unit_test(where_two_streams_seek_a_large_size_is_advised),
        cmocka_unit_test(the_kernels_line_has_no_size_that_it_would_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
