#include "chunk/size_table.h"

#include <math.h>

#include "base/retransmit.h"

#define LOSSY 0.005
#define USELESS_LOSS 0.22
#define FRAGMENT_BYTES 1480.0
#define HEADER_BYTES 150.0
/* The window's mean, over what it grows by in a timeout. Halving it that often would give 1.5, but
 * the next loss takes a while to come. */
#define SAWTOOTH 2.0
/* Fitted on simulated links. */
#define BLEND 4.0

enum { SMALLEST_BUCKET = 10 };

static nanos least_known(nanos one, nanos other)
{
    return one && other ? min_i64(one, other) : one + other;
}

void size_record_add(struct size_record *record, const struct observed_call *call, nanos span)
{
    double seconds = (double)max_i64(call->finished - call->submitted, 1) / SECOND;
    double bytes = (double)call->bytes_meanwhile;
    struct size_record one = {.seconds = seconds,
                              .bytes = bytes,
                              .squares = bytes * bytes / seconds,
                              .span = (double)span / SECOND,
                              .own_bytes = call->length,
                              .calls = 1,
                              .depth = call->depth};
    if (call->losses) {
        one.repaired = 1;
        one.repair_span = one.span;
        one.least_repair = call->finished - call->sent;
    }
    size_record_merge(record, &one);
}

void size_record_merge(struct size_record *into, const struct size_record *from)
{
    into->seconds += from->seconds;
    into->bytes += from->bytes;
    into->squares += from->squares;
    into->span += from->span;
    into->own_bytes += from->own_bytes;
    into->calls += from->calls;
    into->depth = max_u64(into->depth, from->depth);
    into->least_latency = least_known(into->least_latency, from->least_latency);
    into->trials += from->trials;
    into->losses += from->losses;
    into->repaired += from->repaired;
    into->repair_span += from->repair_span;
    into->least_repair = least_known(into->least_repair, from->least_repair);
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
    double rate = size_record_rate(record);
    double variance = fmax(record->squares / record->seconds / (rate * rate) - 1, 0);
    /* Calls that overlap saw the same bytes arrive. */
    double independent = record->span / (record->seconds / (double)record->calls);
    return sqrt(variance / fmax(independent, 1));
}

double size_record_call_seconds(const struct size_record *record)
{
    if (!size_record_is_lossy(record) || record->repaired == record->calls)
        return (double)record->own_bytes / (double)record->calls / size_record_rate(record);
    /* A stall ends with the reply to a lost call. */
    return (record->span - record->repair_span) / (double)(record->calls - record->repaired);
}

int size_step_of(uint64_t length)
{
    return (int)max_u64(size_bucket(length), SMALLEST_BUCKET) - SMALLEST_BUCKET;
}

uint64_t size_at(const struct size_table *table, int step)
{
    return min_u64(KIB << step, table->size_max);
}

bool size_is_measured(const struct size_table *table, int step)
{
    return table->records[step].calls && step < table->blocked;
}

/* On Ethernet, with the one packet that goes the other way. */
static double packets_at(const struct size_table *table, int step)
{
    return ceil(((double)size_at(table, step) + HEADER_BYTES) / FRAGMENT_BYTES) + 1;
}

/* As if every packet ran the same risk, which all sizes together tell best. */
static double pooled_loss(const struct size_table *table, int step)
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

/* That, as far as the size's own count of losses allows, within two standard errors. */
static double loss_at(const struct size_table *table, int step)
{
    const struct size_record *record = &table->records[step];
    double pooled = pooled_loss(table, step);
    double sent = (double)(record->calls + record->losses);
    if (!record->calls)
        return pooled;
    double root = sqrt((double)record->losses);
    /* Its latest losses have not timed out yet. */
    double unseen = 1 + (double)RETRANSMIT_TIMEOUT_MIN / SECOND / record->span;
    return fmin(fmax(pooled, pow(fmax(root - 1, 0), 2) / sent), unseen * pow(root + 1, 2) / sent);
}

bool size_is_usable(const struct size_table *table, int step)
{
    return step >= 0 && step < table->blocked && step <= size_step_of(table->size_max) &&
           (step == 0 || pooled_loss(table, step) < USELESS_LOSS);
}

static double timeout(const struct size_table *table)
{
    nanos least = 0;
    for (int i = 0; i < SIZE_STEPS; i++)
        least = least_known(least, table->records[i].least_repair);
    return (double)max_i64(least, RETRANSMIT_TIMEOUT_MIN) / SECOND;
}

/*
 * The rate of calls that take the link for `seconds` and are back after `latency`, unless lost.
 *
 * A call holds its place in the congestion window for its latency, and for a timeout that doubles
 * with each loss. The window grows by one in that time and is halved once in a timeout. So it is
 * in proportion to timeout / hold, and lets a call through every hold^2 / timeout.
 */
static double rate_under_loss(const struct size_table *table, int step, double seconds,
                              double latency, double depth)
{
    double size = (double)size_at(table, step);
    double loss = loss_at(table, step);
    if (loss < LOSSY)
        return size / seconds;
    double hold = latency + timeout(table) * loss / fmax(1 - 2 * loss, 0.1);
    double paced = hold * hold / (SAWTOOTH * timeout(table));
    /* Where the link and the window set about the same pace, each is the limit at times. */
    double slower = pow(pow(seconds, BLEND) + pow(paced, BLEND), 1 / BLEND);
    return size / fmax(slower, hold / fmin(depth, RETRANSMIT_WINDOW_MAX));
}

double size_call_seconds(const struct size_table *table, int step)
{
    return size_record_call_seconds(&table->records[step]);
}

static double least_latency(const struct size_table *table, int step)
{
    return (double)table->records[step].least_latency / SECOND;
}

double size_expected_rate(const struct size_table *table, int step)
{
    return rate_under_loss(table, step, size_call_seconds(table, step), least_latency(table, step),
                           (double)table->records[step].depth);
}

static int measured_below(const struct size_table *table, int step)
{
    while (--step >= 0 && !size_is_measured(table, step))
        continue;
    return step;
}

/* A call's further bytes cost at least what they did between any two sizes so far. */
static double least_seconds_per_byte(const struct size_table *table)
{
    double least = INFINITY;
    int pairs = 0;
    for (int i = 0; i < SIZE_STEPS; i++) {
        int below = measured_below(table, i);
        if (!size_is_measured(table, i) || below < 0)
            continue;
        pairs++;
        least = fmin(least, (size_call_seconds(table, i) - size_call_seconds(table, below)) /
                                (double)(size_at(table, i) - size_at(table, below)));
    }
    /* A single pair may have the limit between them above which calls are punished. */
    return pairs > 1 ? fmax(least, 0) : 0;
}

double size_possible_rate(const struct size_table *table, int step)
{
    int below = measured_below(table, step);
    if (below >= 0) {
        double further = (double)(size_at(table, step) - size_at(table, below));
        double seconds = size_call_seconds(table, below) + least_seconds_per_byte(table) * further;
        return rate_under_loss(table, step, seconds, least_latency(table, below), INFINITY);
    }
    int above = step;
    while (!size_is_measured(table, above))
        above++;
    /* From 4k on, all of the larger call's time may be a punishment for its size. */
    double theirs = size_call_seconds(table, above);
    double share =
        step < STEP_4K ? (double)size_at(table, step) / (double)size_at(table, above) : 0;
    double latency = fmax(least_latency(table, above) - (1 - share) * theirs, 0);
    return rate_under_loss(table, step, share * theirs, latency, INFINITY);
}
