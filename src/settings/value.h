/* The kinds of number that tunables take, and how each is written. */
#pragma once

#include "base/units.h"

/* A chance is kept in parts per million. */
#define CERTAIN UINT64_C(1000000)

/* 68 years, which serve as well as the longer cache times that nfs(5) allows. */
#define SECONDS_MAX INT64_C(2147483647)

struct value_kind {
    const char *noun;
    bool (*parse)(const char *text, uint64_t *value);
    struct unit_text (*format)(uint64_t value);
    struct unit_text (*format_limit)(uint64_t value);
};

extern const struct value_kind size_kind;
extern const struct value_kind count_kind;
extern const struct value_kind duration_kind;
extern const struct value_kind seconds_kind;   /* Whole ones, kept in nanoseconds. */
extern const struct value_kind bit_rate_kind;  /* 10Mbit, 2.5Gb/s, 100Mbps: powers of 1000. */
extern const struct value_kind byte_rate_kind; /* A size, with or without "/s". */
extern const struct value_kind chance_kind;    /* 0.4% */
