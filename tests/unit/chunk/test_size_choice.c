/* Which size is taken or tried, from given records of a link that loses calls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "chunk/size_choice.h"

enum { STEP_1K = 0, STEP_8K = 3, STEP_32K = 5 };

struct trial {
    uint64_t calls;
    uint64_t losses;
    double seconds;
    nanos per_call; /* On the link. The rest of the time is stalls. */
    nanos timeout;
    uint64_t depth;
};

static void put(struct size_table *table, int step, struct trial trial)
{
    uint64_t bytes = trial.calls * size_at(table, step);
    double flowing = (double)(trial.calls - trial.losses) * (double)trial.per_call / SECOND;
    table->records[step] = (struct size_record){.seconds = trial.seconds,
                                                .bytes = (double)bytes,
                                                .span = trial.seconds,
                                                .own_bytes = bytes,
                                                .calls = trial.calls,
                                                .depth = trial.depth,
                                                .least_latency = trial.per_call,
                                                .trials = 1,
                                                .losses = trial.losses,
                                                .repaired = trial.losses,
                                                .repair_span = trial.seconds - flowing,
                                                .least_repair = trial.timeout};
}

static const struct size_table empty = {.size_max = 32 * KIB, .blocked = SIZE_STEPS};

#define QUICK 80 * MICROSECOND, 100 * MILLISECOND, 64

/* As measured over UDP with 5% of the fragments lost, where 1k is the best size. */
static void a_lucky_trial_that_lost_a_quarter_of_its_calls_does_not_win(void **state)
{
    (void)state;
    struct size_table table = empty;
    put(&table, STEP_1K, (struct trial){10000, 1200, 12, QUICK});
    put(&table, STEP_4K, (struct trial){270, 90, 0.4, QUICK});
    assert_true(size_record_rate(&table.records[STEP_4K]) >
                3 * size_record_rate(&table.records[STEP_1K]));
    assert_int_equal(size_preferred(&table), STEP_1K);
    assert_int_equal(size_to_try(&table, false), NO_STEP);
}

static void a_trial_that_stalled_by_bad_luck_does_not_lose(void **state)
{
    (void)state;
    struct size_table table = empty;
    put(&table, STEP_4K, (struct trial){120000, 2400, 10, QUICK});
    put(&table, STEP_8K, (struct trial){1000, 36, 0.8, QUICK});
    assert_true(size_record_rate(&table.records[STEP_4K]) >
                3 * size_record_rate(&table.records[STEP_8K]));
    assert_int_equal(size_preferred(&table), STEP_8K);
}

/* A receiver that drops only the end of a long run of fragments, and one call at a time. */
static void a_size_that_is_spared_is_not_blamed_for_the_losses_of_another(void **state)
{
    (void)state;
    struct size_table table = empty;
    put(&table, STEP_8K, (struct trial){300, 0, 0.4, 1333 * MICROSECOND, 0, 1});
    put(&table, STEP_32K, (struct trial){1000, 30, 24.5, 3500 * MICROSECOND, 700 * MILLISECOND, 1});
    assert_int_equal(size_preferred(&table), STEP_8K);
    for (int step = STEP_8K; step <= STEP_32K; step += 2)
        assert_in_range(100 * size_expected_rate(&table, step) /
                            size_record_rate(&table.records[step]),
                        90, 110);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lucky_trial_that_lost_a_quarter_of_its_calls_does_not_win),
        cmocka_unit_test(a_trial_that_stalled_by_bad_luck_does_not_lose),
        cmocka_unit_test(a_size_that_is_spared_is_not_blamed_for_the_losses_of_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
