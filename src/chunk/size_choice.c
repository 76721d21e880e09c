#include "chunk/size_choice.h"

#include <math.h>

/* Rates within this share of the best count as the same. */
#define SAME_RATE 0.97
/* A size that is smaller than the fastest must have given this share, however noisy the trials. */
#define LEAST_SHARE 0.95
/* A size is tried for its rate if it could be this much faster. */
#define WORTH_TRYING 1.04
/* One call may always take the link for this long: less would only cost CPU. */
#define SHORT_WAIT 0.005
/* Under loss, a size is kept while it is expected to give this share. */
#define KEPT_SHARE 0.96

enum { TRIALS_MAX = 3 };

int size_fastest(const struct size_table *table)
{
    int fastest = NO_STEP;
    for (int i = 0; i < SIZE_STEPS; i++)
        if (size_is_measured(table, i) &&
            (fastest < 0 || size_expected_rate(table, i) > size_expected_rate(table, fastest)))
            fastest = i;
    return fastest;
}

/* How long a call may take the link. A small call waits behind two, and its own round trip. */
static double wait_allowed(const struct size_table *table)
{
    double round_trip = INFINITY;
    for (int i = 0; i < SIZE_STEPS; i++)
        if (size_is_measured(table, i))
            round_trip = fmin(round_trip, (double)table->records[i].least_latency / SECOND -
                                              size_call_seconds(table, i));
    return fmax(0.75 * round_trip, SHORT_WAIT);
}

/* Orders sizes that are equally fast: the lower, the better. */
static int dislike(const struct size_table *table, int step, int fastest)
{
    /* Other calls wait for the congestion window, which larger calls fill with their losses. */
    if (size_record_is_lossy(&table->records[fastest]))
        return step;
    double wait = (double)size_at(table, step) / size_expected_rate(table, fastest);
    return wait <= wait_allowed(table) || step <= STEP_4K ? -step : step;
}

/* Of the logarithm of one expected rate over another. Under loss, both rest on the same count. */
static double error_between(const struct size_table *table, int step, int other)
{
    const struct size_record *one = &table->records[step];
    const struct size_record *two = &table->records[other];
    return size_record_is_lossy(one) || size_record_is_lossy(two)
               ? 0
               : hypot(size_record_error(one), size_record_error(two));
}

/* Of the sizes that are as fast as any, give or take so many standard errors. A smaller one is
 * likely to be slower in truth, and must also have given `least_share`. */
static int preferred_within(const struct size_table *table, double errors, double least_share)
{
    int fastest = size_fastest(table);
    if (fastest < 0)
        return fastest;
    bool lossy = size_record_is_lossy(&table->records[fastest]);
    int preferred = fastest;
    for (int i = 0; i < SIZE_STEPS; i++) {
        if (!size_is_measured(table, i) || (!lossy && size_record_is_lossy(&table->records[i])))
            continue;
        double share = fmax(SAME_RATE * exp(-errors * error_between(table, i, fastest)),
                            i < fastest ? least_share : 0);
        if (size_expected_rate(table, i) >= share * size_expected_rate(table, fastest) &&
            dislike(table, i, fastest) < dislike(table, preferred, fastest))
            preferred = i;
    }
    return preferred;
}

int size_preferred(const struct size_table *table)
{
    return preferred_within(table, 1, LEAST_SHARE);
}

bool size_is_worth_keeping(const struct size_table *table, int step)
{
    return size_expected_rate(table, step) >=
           KEPT_SHARE * size_expected_rate(table, size_fastest(table));
}

static bool is_untried(const struct size_table *table, int step)
{
    return size_is_usable(table, step) && !table->records[step].trials;
}

/* The untried size that would be preferred most, of those that may keep up with the fastest. */
static int try_for_preference(const struct size_table *table, int fastest)
{
    int preferred = size_preferred(table);
    int best = preferred;
    for (int i = 0; size_is_usable(table, i); i++)
        if (is_untried(table, i) && dislike(table, i, fastest) < dislike(table, best, fastest) &&
            i >= STEP_4K &&
            size_possible_rate(table, i) >= SAME_RATE * size_expected_rate(table, fastest))
            best = i;
    return best == preferred ? NO_STEP : best;
}

/* Sizes above some limit may be punished, and nothing above it tells where that is. */
static int try_smaller(const struct size_table *table)
{
    int lowest = 0;
    while (!table->records[lowest].trials)
        lowest++;
    return lowest > STEP_4K ? (int)max_i64(lowest - 2, STEP_4K) : NO_STEP;
}

static int try_for_rate(const struct size_table *table, int fastest)
{
    double wanted = WORTH_TRYING * size_expected_rate(table, fastest);
    int largest = SIZE_STEPS - 1;
    while (!size_is_usable(table, largest))
        largest--;
    int highest = largest;
    while (highest > 0 && !table->records[highest].trials)
        highest--;
    if (highest < largest && size_possible_rate(table, largest) > wanted)
        return (int)min_i64(highest + 2, largest);
    for (int i = highest; i > STEP_4K; i--)
        if (is_untried(table, i) && size_possible_rate(table, i) > wanted)
            return i;
    return fastest <= STEP_4K && size_preferred(table) == fastest && is_untried(table, fastest - 1)
               ? fastest - 1
               : NO_STEP;
}

/* Where noise could be all that lies between the fastest and a size that is better otherwise. */
static int try_again(const struct size_table *table, int fastest)
{
    int rival = preferred_within(table, 4, 0);
    if (size_expected_rate(table, rival) >= SAME_RATE * size_expected_rate(table, fastest))
        return NO_STEP;
    int step = table->records[rival].trials <= table->records[fastest].trials ? rival : fastest;
    return table->records[step].trials < TRIALS_MAX ? step : NO_STEP;
}

/* Losses rule out most sizes unseen, and make trials long. */
static int try_under_loss(const struct size_table *table, int fastest)
{
    int step = NO_STEP;
    double wanted = WORTH_TRYING * size_expected_rate(table, fastest);
    for (int i = 0; size_is_usable(table, i); i++) {
        if (is_untried(table, i) && size_possible_rate(table, i) > wanted) {
            wanted = size_possible_rate(table, i);
            step = i;
        }
    }
    return step;
}

int size_to_try(const struct size_table *table, bool may_repeat)
{
    int fastest = size_fastest(table);
    if (size_record_is_lossy(&table->records[fastest]))
        return try_under_loss(table, fastest);
    int step = try_smaller(table);
    if (step < 0)
        step = try_for_rate(table, fastest);
    if (step < 0)
        step = try_for_preference(table, fastest);
    return step < 0 && may_repeat ? try_again(table, fastest) : step;
}

/* The margins here and below keep a size near the edge of the rule from being taken and left. */
bool size_keeps_calls_waiting(const struct size_table *table, int step)
{
    return step > STEP_4K && size_call_seconds(table, step) > 1.25 * wait_allowed(table);
}

bool size_beats(const struct size_table *table, int step, int other)
{
    if (!size_is_measured(table, step))
        return false;
    const struct size_record *records = table->records;
    double error = error_between(table, step, other);
    double gain = size_expected_rate(table, step) / size_expected_rate(table, other);
    if (gain > WORTH_TRYING * exp(2 * error))
        return true;
    return gain > SAME_RATE && !size_record_is_lossy(&records[step]) &&
           (step > other ? size_call_seconds(table, step) < 0.7 * wait_allowed(table)
                         : size_keeps_calls_waiting(table, other) && gain > (1 + SAME_RATE) / 2);
}
