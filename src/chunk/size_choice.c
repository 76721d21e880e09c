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
#define LOSSY 0.005
#define NEAR 0.002
#define BEST_LOSS_NEAR 0.04
#define BEST_LOSS_FAR 0.125
#define USELESS_LOSS 0.22
#define FRAGMENT_BYTES 1480.0
#define HEADER_BYTES 150.0

enum { SMALLEST_BUCKET = 10, TRIALS_MAX = 3 };

void size_record_add(struct size_record *record, const struct observed_call *call, nanos span)
{
    double seconds = (double)max_i64(call->finished - call->submitted, 1) / SECOND;
    double bytes = (double)call->bytes_meanwhile;
    size_record_merge(record, &(struct size_record){.seconds = seconds,
                                                    .bytes = bytes,
                                                    .squares = bytes * bytes / seconds,
                                                    .span = (double)span / SECOND,
                                                    .own_bytes = call->length,
                                                    .calls = 1});
}

void size_record_merge(struct size_record *into, const struct size_record *from)
{
    into->seconds += from->seconds;
    into->bytes += from->bytes;
    into->squares += from->squares;
    into->span += from->span;
    into->own_bytes += from->own_bytes;
    into->calls += from->calls;
    into->losses += from->losses;
    into->trials += from->trials;
    if (from->least_latency && (!into->least_latency || from->least_latency < into->least_latency))
        into->least_latency = from->least_latency;
}

double size_record_loss(const struct size_record *record)
{
    return (double)record->losses / (double)max_u64(record->calls + record->losses, 1);
}

bool size_record_is_lossy(const struct size_record *record)
{
    return size_record_loss(record) >= LOSSY;
}

/* Among losses, the calls that would weigh most are those that have not finished. */
double size_record_rate(const struct size_record *record)
{
    if (!record->calls)
        return 0;
    return size_record_is_lossy(record) ? (double)record->own_bytes / fmax(record->span, 1e-9)
                                        : record->bytes / record->seconds;
}

double size_record_error(const struct size_record *record)
{
    /* Losses come by chance, and in runs that stall the stream together. */
    if (size_record_is_lossy(record))
        return fmax(1.5 / sqrt((double)record->losses), 0.3 / sqrt(record->span));
    double rate = size_record_rate(record);
    double variance = fmax(record->squares / record->seconds / (rate * rate) - 1, 0);
    /* Calls that overlap saw the same bytes arrive. */
    double independent = record->span / (record->seconds / (double)record->calls);
    return sqrt(variance / fmax(independent, 1));
}

int size_step_of(uint64_t length)
{
    return (int)max_u64(size_bucket(length), SMALLEST_BUCKET) - SMALLEST_BUCKET;
}

uint64_t size_at(const struct size_table *table, int step)
{
    return min_u64(KIB << step, table->size_max);
}

static double rate_at(const struct size_table *table, int step)
{
    return size_record_rate(&table->records[step]);
}

static double seconds_per_call(const struct size_table *table, int step)
{
    return (double)size_at(table, step) / rate_at(table, step);
}

static bool is_measured(const struct size_table *table, int step)
{
    return table->records[step].calls && step < table->blocked;
}

/* On Ethernet, with the one packet that goes the other way. */
static double packets_at(const struct size_table *table, int step)
{
    return ceil(((double)size_at(table, step) + HEADER_BYTES) / FRAGMENT_BYTES) + 1;
}

/* As if every packet ran the same risk, which all sizes together tell best. */
static double loss_expected(const struct size_table *table, int step)
{
    double survived = 0;
    double lost = 0;
    double packets = 0;
    for (int i = 0; i < SIZE_STEPS; i++) {
        const struct size_record *record = &table->records[i];
        survived += (double)record->calls;
        lost += (double)record->losses;
        packets += (double)(record->calls + record->losses) * packets_at(table, i);
    }
    double calls = survived + lost;
    return lost > 0 ? 1 - pow(survived / calls, packets_at(table, step) * calls / packets) : 0;
}

bool size_is_usable(const struct size_table *table, int step)
{
    return step >= 0 && step < table->blocked && step <= size_step_of(table->size_max) &&
           (step == 0 || loss_expected(table, step) < USELESS_LOSS);
}

int size_fastest(const struct size_table *table)
{
    int fastest = NO_STEP;
    for (int i = 0; i < SIZE_STEPS; i++)
        if (is_measured(table, i) && (fastest < 0 || rate_at(table, i) > rate_at(table, fastest)))
            fastest = i;
    return fastest;
}

static double least_latency(const struct size_table *table, int step)
{
    return (double)table->records[step].least_latency / SECOND;
}

/* How long a call may take the link. A small call waits behind two, and its own round trip. */
static double wait_allowed(const struct size_table *table)
{
    double round_trip = INFINITY;
    for (int i = 0; i < SIZE_STEPS; i++)
        if (is_measured(table, i))
            round_trip = fmin(round_trip, least_latency(table, i) - seconds_per_call(table, i));
    return fmax(0.75 * round_trip, SHORT_WAIT);
}

/*
 * A loss stalls a stream for a timeout, and larger calls lose their retransmissions too. So at any
 * rate of loss, the best size loses about the same share of its calls. That share is higher where
 * the round trip costs nearly as much as a timeout.
 */
static double best_loss(const struct size_table *table)
{
    double round_trip = INFINITY;
    for (int i = 0; i < SIZE_STEPS; i++)
        if (is_measured(table, i))
            round_trip = fmin(round_trip, least_latency(table, i));
    return fmin(fmax(BEST_LOSS_NEAR * sqrt(round_trip / NEAR), BEST_LOSS_NEAR), BEST_LOSS_FAR);
}

/* Orders sizes that are equally fast: the lower, the better. */
static double dislike(const struct size_table *table, int step, int fastest)
{
    if (size_record_is_lossy(&table->records[fastest])) {
        double excess = log(loss_expected(table, step) / best_loss(table));
        if (step > STEP_4K)
            return fabs(excess);
        /* Below 4k, a call is hardly fewer packets, so it takes twice the loss to go there. Then
         * 1k, which is a single packet, gains more than 2k. */
        static const double handicap[STEP_4K + 1] = {0.1, 0.2, 0};
        return fmax(fmax(-excess, excess - M_LN2), 0) + handicap[step];
    }
    double wait = (double)size_at(table, step) / rate_at(table, fastest);
    return wait <= wait_allowed(table) || step <= STEP_4K ? -step : step;
}

/* Of the sizes that are as fast as any, give or take so many standard errors. Without loss, a
 * smaller one is likely to be slower in truth, and must also have given `least_share`. */
static int preferred_within(const struct size_table *table, double errors, double least_share)
{
    int fastest = size_fastest(table);
    if (fastest < 0)
        return fastest;
    const struct size_record *best = &table->records[fastest];
    bool lossy = size_record_is_lossy(best);
    /* So lossy a trial ends before its calls have backed off, and can show several times the rate
     * that would last. */
    bool overstated = size_record_loss(best) >= USELESS_LOSS;
    int preferred = fastest;
    for (int i = 0; i < SIZE_STEPS; i++) {
        if (!is_measured(table, i) || (!lossy && size_record_is_lossy(&table->records[i])))
            continue;
        double error = hypot(size_record_error(best), size_record_error(&table->records[i]));
        double share = fmax(SAME_RATE * exp(-(lossy ? 2 : 1) * errors * error),
                            i < fastest && !lossy ? least_share : 0);
        if ((overstated || rate_at(table, i) >= share * rate_at(table, fastest)) &&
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
    return step == size_preferred(table) || step == preferred_within(table, 0.5, LEAST_SHARE) ||
           step == preferred_within(table, 1.5, LEAST_SHARE);
}

static int measured_below(const struct size_table *table, int step)
{
    while (--step >= 0 && !is_measured(table, step))
        continue;
    return step;
}

/*
 * The most that an untried size could give. A call takes at least as long as a smaller one, and
 * its further bytes cost at least what they did between any two sizes so far.
 */
static double rate_possible(const struct size_table *table, int step)
{
    double per_byte = INFINITY;
    int pairs = 0;
    for (int i = 0; i < SIZE_STEPS; i++) {
        int below = measured_below(table, i);
        if (!is_measured(table, i) || below < 0)
            continue;
        pairs++;
        per_byte = fmin(per_byte, (seconds_per_call(table, i) - seconds_per_call(table, below)) /
                                      (double)(size_at(table, i) - size_at(table, below)));
    }
    /* A single pair may have the limit between them above which calls are punished. */
    per_byte = pairs > 1 ? fmax(per_byte, 0) : 0;
    int below = measured_below(table, step);
    if (below < 0)
        return INFINITY;
    double further = (double)(size_at(table, step) - size_at(table, below));
    return (double)size_at(table, step) / (seconds_per_call(table, below) + per_byte * further);
}

static bool is_untried(const struct size_table *table, int step)
{
    return size_is_usable(table, step) && !table->records[step].trials;
}

/* The untried size that would be preferred most, of those that may keep up with the fastest. */
static int try_for_preference(const struct size_table *table, int fastest)
{
    bool lossy = size_record_is_lossy(&table->records[fastest]);
    int preferred = size_preferred(table);
    int best = preferred;
    for (int i = 0; size_is_usable(table, i); i++)
        if (is_untried(table, i) && dislike(table, i, fastest) < dislike(table, best, fastest) &&
            (lossy ||
             (i >= STEP_4K && rate_possible(table, i) >= SAME_RATE * rate_at(table, fastest))))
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
    double wanted = WORTH_TRYING * rate_at(table, fastest);
    int largest = SIZE_STEPS - 1;
    while (!size_is_usable(table, largest))
        largest--;
    int highest = largest;
    while (highest > 0 && !table->records[highest].trials)
        highest--;
    if (highest < largest && rate_possible(table, largest) > wanted)
        return (int)min_i64(highest + 2, largest);
    for (int i = highest; i > STEP_4K; i--)
        if (is_untried(table, i) && rate_possible(table, i) > wanted)
            return i;
    return fastest <= STEP_4K && size_preferred(table) == fastest && is_untried(table, fastest - 1)
               ? fastest - 1
               : NO_STEP;
}

/* Where noise could be all that lies between the fastest and a size that is better otherwise. */
static int try_again(const struct size_table *table, int fastest)
{
    int rival = preferred_within(table, 4, 0);
    if (rate_at(table, rival) >= SAME_RATE * rate_at(table, fastest))
        return NO_STEP;
    int step = table->records[rival].trials <= table->records[fastest].trials ? rival : fastest;
    return table->records[step].trials < TRIALS_MAX ? step : NO_STEP;
}

int size_to_try(const struct size_table *table, bool may_repeat)
{
    int fastest = size_fastest(table);
    if (size_record_is_lossy(&table->records[fastest])) {
        int step = try_for_preference(table, fastest);
        return step >= 0 ? step : try_smaller(table);
    }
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
    return step > STEP_4K && seconds_per_call(table, step) > 1.25 * wait_allowed(table);
}

bool size_beats(const struct size_table *table, int step, int other)
{
    if (!is_measured(table, step))
        return false;
    const struct size_record *records = table->records;
    double error = hypot(size_record_error(&records[step]), size_record_error(&records[other]));
    double gain = rate_at(table, step) / rate_at(table, other);
    if (gain > WORTH_TRYING * exp(2 * error))
        return true;
    return gain > SAME_RATE && !size_record_is_lossy(&records[step]) &&
           (step > other ? seconds_per_call(table, step) < 0.7 * wait_allowed(table)
                         : size_keeps_calls_waiting(table, other) && gain > (1 + SAME_RATE) / 2);
}
