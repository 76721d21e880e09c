/* An ordered list of NAME=VALUE settings. It is a plain value: all zero is empty, and = copies. */
#pragma once

#include "base/error.h"

enum { SETTINGS_MAX = 128 };

struct settings {
    size_t count;
    struct setting {
        char name[32];
        char value[96];
    } items[SETTINGS_MAX];
};

/* Replaces the value of `name` or appends it; actions add up. False if it does not fit. */
bool settings_put(struct settings *settings, const char *name, const char *value);
bool settings_put_number(struct settings *settings, const char *name, uint64_t value);
/* Takes "NAME=VALUE" as a user typed it. Only the mount knows which names and values it allows. */
bool settings_put_assignment(struct settings *settings, const char *assignment,
                             struct error *error);
void settings_merge(struct settings *settings, const struct settings *winners);
/* Adds the NAME=VALUE lines of `text`, and passes over any other. */
void settings_parse(struct settings *settings, const char *text);

/* Null if there is none of that name. */
const char *settings_get(const struct settings *settings, const char *name);
/* A size or count; 0 if it is missing or a word. */
uint64_t settings_number(const struct settings *settings, const char *name);
bool settings_is(const struct settings *settings, const char *name, const char *value);
bool settings_equal(const struct settings *a, const struct settings *b);

/* Those that can change live. */
struct settings settings_live(const struct settings *settings);
/* "a=1,b=2", for the caller to free. */
char *settings_join(const struct settings *settings, const char *separator);
/* The largest "rsize" or "wsize" that a mount with these settings takes. */
uint64_t settings_size_max(const struct settings *settings, const char *name);
