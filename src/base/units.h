/* Sizes, counts and durations as people write them. Parsers ignore surrounding white space. */
#pragma once

#include "base/util.h"

/* A duration, or a point on some clock. */
typedef int64_t nanos;

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* A suffix and what it multiplies by. A list of units ends with a null suffix. */
struct unit {
    const char *suffix;
    uint64_t scale;
};

/* A decimal number and one of `units`, in any case. A fraction must come out whole. */
bool parse_quantity(const char *text, const struct unit *units, uint64_t *value);
bool parse_count(const char *text, uint64_t *count);
/* 4096, 4k, 4K, 4KB, 4KiB, 1.5M. Every suffix is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* 5 (seconds), 1.5s, 250ms, 80us, 2m, 1h. */
bool parse_duration(const char *text, nanos *duration);

/* Whether `text` is `word`, apart from case and surrounding white space. */
bool text_is(const char *text, const char *word);

struct word_list {
    char text[128];
};

/* Such as "a, b or c". `words` ends with null. */
struct word_list join_words(const char *const *words, const char *separator,
                            const char *last_separator);

struct unit_text {
    char text[32];
};

/* Exact, in the largest unit that gives a whole number. The parsers read them back. */
struct unit_text format_size(uint64_t bytes);
struct unit_text format_duration(nanos duration);
