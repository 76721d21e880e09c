#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>

#include "base/random.h"
#include "ctl/measure/estimate.h"
#include "ctl/util/format.h"

static struct estimate of_ranks(size_t count)
{
    double values[100];
    for (size_t i = 0; i < count; i++)
        values[i] = (double)(count - i);
    return estimate_median(values, count);
}

static void intervals_take_the_ranks_of_the_sign_test(void **state)
{
    (void)state;
    static const struct {
        size_t count;
        double low;
        double confidence;
    } cases[] = {{1, 1, 0},       {3, 1, 0.75},     {6, 1, 0.96875},   {8, 1, 0.99219},
                 {9, 2, 0.96094}, {20, 6, 0.95861}, {100, 40, 0.96480}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct estimate estimate = of_ranks(cases[i].count);
        assert_float_equal(estimate.median, (cases[i].count + 1) / 2.0, 0);
        assert_float_equal(estimate.low, cases[i].low, 0);
        assert_float_equal(estimate.high, cases[i].count + 1 - cases[i].low, 0);
        assert_float_equal(estimate.confidence, cases[i].confidence, 1e-5);
    }
    assert_int_equal(of_ranks(0).count, 0);
}

static void intervals_hold_the_median_of_skewed_noise_as_often_as_they_claim(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int held = 0;
    for (int trial = 0; trial < 10000; trial++) {
        double values[9];
        for (size_t i = 0; i < ARRAY_LENGTH(values); i++)
            values[i] = -log((double)(random_next(&seed) | 1) / 0x1p64);
        struct estimate estimate = estimate_median(values, ARRAY_LENGTH(values));
        held += estimate.low <= log(2) && log(2) <= estimate.high;
    }
    assert_in_range(held, 9540, 9680);
}

static void a_difference_needs_runs_enough_and_intervals_apart(void **state)
{
    (void)state;
    struct estimate best = {100, 99.9, 101, 0.97, 7, 0};
    assert_true(estimate_is_below(&(struct estimate){90, 89, 91, 0.97, 7, 0}, &best));
    assert_false(estimate_is_below(&(struct estimate){90, 80, 100, 0.97, 7, 0}, &best));
    assert_false(estimate_is_below(&(struct estimate){99, 98.9, 99.1, 0.97, 7, 0}, &best));
    assert_false(estimate_is_below(&(struct estimate){50, 50, 50, 0.5, 2, 0}, &best));
}

static void the_fit_recovers_both_costs(void **state)
{
    (void)state;
    const double sizes[] = {1024, 4096, 65536, 1048576};
    double seconds[4];
    for (size_t i = 0; i < 4; i++)
        seconds[i] = 0.002 + sizes[i] / 1e8;
    seconds[3] *= 1.05; /* Absolute least squares would let this swamp the small sizes. */
    struct line_fit fit = fit_line(sizes, seconds, 4);
    assert_float_equal(fit.intercept, 0.002, 0.00001);
    assert_float_equal(fit.slope * 1e8, 1.03, 0.04);
}

static void the_fit_has_no_negative_cost(void **state)
{
    (void)state;
    struct line_fit falling = fit_line((double[]){1, 2}, (double[]){5, 4}, 2);
    assert_true(falling.slope == 0 && falling.intercept > 4 && falling.intercept < 5);
    struct line_fit steep = fit_line((double[]){1, 2}, (double[]){1, 4}, 2);
    assert_true(steep.intercept == 0 && steep.slope > 1 && steep.slope < 2);
    struct line_fit single = fit_line((double[]){4096}, (double[]){3}, 1);
    assert_true(single.slope == 0);
    assert_float_equal(single.intercept, 3, 1e-6);
}

static void one_long_wait_outweighs_many_short_ones(void **state)
{
    (void)state;
    assert_true(median_over_time((double[]){1, 100, 1, 1, 1}, 5, 5) == 100);
    assert_true(median_over_time((double[]){3, 1, 2}, 3, 5) == 2);
}

static void figures_have_three_digits(void **state)
{
    (void)state;
    assert_string_equal(format_rate(999.4e3).text, "999 kB/s");
    assert_string_equal(format_rate(999.6e3).text, "1.00 MB/s");
    assert_string_equal(format_rate(99.96e6).text, "100 MB/s");
    assert_string_equal(format_seconds(0.02044).text, "20.4 ms");
    assert_string_equal(format_seconds(4000).text, "4000 s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_take_the_ranks_of_the_sign_test),
        cmocka_unit_test(intervals_hold_the_median_of_skewed_noise_as_often_as_they_claim),
        cmocka_unit_test(a_difference_needs_runs_enough_and_intervals_apart),
        cmocka_unit_test(the_fit_recovers_both_costs),
        cmocka_unit_test(the_fit_has_no_negative_cost),
        cmocka_unit_test(one_long_wait_outweighs_many_short_ones),
        cmocka_unit_test(figures_have_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
