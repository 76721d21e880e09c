/* From what each size has given: which one to try next, and which one to keep. */
#pragma once

#include "chunk/depth_control.h"

/* The automatic sizes are the powers of two from 1 KiB, and the largest that the server takes. */
enum { SIZE_STEPS = 11, STEP_4K = 2, NO_STEP = -1 };

/* Calls of one size, with the rate at which bytes arrived while each was in flight. */
struct size_record {
    double seconds; /* The sum of their latencies, by which each call's rate is weighted. */
    double bytes;
    double squares;
    double span; /* The seconds for which the link was in use. */
    uint64_t own_bytes;
    uint64_t calls;
    uint64_t losses;
    nanos least_latency;
    unsigned trials; /* With no calls: the traffic had none of this size. */
};

struct size_table {
    struct size_record records[SIZE_STEPS];
    uint64_t size_max;
    int blocked; /* Calls of this step and above keep being lost. SIZE_STEPS if none do. */
};

void size_record_add(struct size_record *record, const struct observed_call *call, nanos span);
void size_record_merge(struct size_record *into, const struct size_record *from);
/* In bytes a second; 0 without calls. */
double size_record_rate(const struct size_record *record);
/* The standard error of the rate's logarithm. */
double size_record_error(const struct size_record *record);
/* The share of transmissions. */
double size_record_loss(const struct size_record *record);
bool size_record_is_lossy(const struct size_record *record);

/* The least step whose size holds `length`. */
int size_step_of(uint64_t length);
uint64_t size_at(const struct size_table *table, int step);
/* Whether the server takes it, and too many of its calls are not expected to be lost. */
bool size_is_usable(const struct size_table *table, int step);
/* Both give NO_STEP if nothing is measured. */
int size_fastest(const struct size_table *table);
int size_preferred(const struct size_table *table);
/* Whether it is preferred, or would be if the noise were judged a little differently. */
bool size_is_worth_keeping(const struct size_table *table, int step);
/* The next to measure, or NO_STEP if none is likely to be preferred. A size is measured again
 * only with `may_repeat`. */
int size_to_try(const struct size_table *table, bool may_repeat);
/* Whether a smaller size would be preferred to this measured one, if it were as fast. */
bool size_keeps_calls_waiting(const struct size_table *table, int step);
/* Whether `step` is so much better than its neighbour `other` that it is no matter of chance. */
bool size_beats(const struct size_table *table, int step, int other);
