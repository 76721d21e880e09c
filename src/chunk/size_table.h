/* What each size has given, and the rate that it can be expected to keep up. */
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
    uint64_t depth; /* The greatest. */
    nanos least_latency;
    unsigned trials; /* With no calls: the traffic had none of this size. */

    uint64_t losses;
    uint64_t repaired;  /* The calls that finished after a loss. */
    double repair_span; /* The part of `span` that ended with one of them. */
    nanos least_repair; /* Their least latency. */
};

struct size_table {
    struct size_record records[SIZE_STEPS];
    uint64_t size_max;
    int blocked; /* Calls of this step and above keep being lost. SIZE_STEPS if none do. */
};

void size_record_add(struct size_record *record, const struct observed_call *call, nanos span);
void size_record_merge(struct size_record *into, const struct size_record *from);
/* As measured, in bytes a second; 0 without calls. */
double size_record_rate(const struct size_record *record);
/* The standard error of the rate's logarithm, without loss. */
double size_record_error(const struct size_record *record);
/* The time for which a call takes the link, losses aside. */
double size_record_call_seconds(const struct size_record *record);
/* The share of transmissions. */
double size_record_loss(const struct size_record *record);
bool size_record_is_lossy(const struct size_record *record);

/* The least step whose size holds `length`. */
int size_step_of(uint64_t length);
uint64_t size_at(const struct size_table *table, int step);
bool size_is_measured(const struct size_table *table, int step);
/* Whether the server takes it, and too many of its calls are not expected to be lost. */
bool size_is_usable(const struct size_table *table, int step);
/* Of a measured size: the time for which a call takes the link, losses aside. */
double size_call_seconds(const struct size_table *table, int step);
/* Of a measured size. Under loss it is computed, since a short trial's rate is mostly luck. */
double size_expected_rate(const struct size_table *table, int step);
/* The most that a size which is not measured could give. */
double size_possible_rate(const struct size_table *table, int step);
