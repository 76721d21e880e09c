/* An ordered list of NAME=VALUE settings. It is a plain value: all zero is empty, and = copies. */
#pragma once

#include "base/error.h"
#include "base/units.h"

enum { SETTINGS_MAX = 128 };

struct setting_list {
    size_t count;
    struct setting {
        char name[32];
        char value[96];
    } items[SETTINGS_MAX];
};

/* Replaces the value of `name` or appends it; actions add up. False if it does not fit. */
bool settings_put(struct setting_list *settings, const char *name, const char *value);
bool settings_put_number(struct setting_list *settings, const char *name, uint64_t value);
/* Takes "NAME=VALUE" as a user typed it. Only the mount knows which names and values it allows. */
bool settings_put_assignment(struct setting_list *settings, const char *assignment,
                             struct error *error);
void settings_merge(struct setting_list *settings, const struct setting_list *winners);
/* Adds the NAME=VALUE lines of `text`, and passes over any other. */
void settings_parse(struct setting_list *settings, const char *text);

/* Null if there is none of that name. */
const char *settings_get(const struct setting_list *settings, const char *name);
/* A size or count; 0 if it is missing or a word. */
uint64_t settings_number(const struct setting_list *settings, const char *name);
/* The same, but AUTO for "auto". */
uint64_t settings_size(const struct setting_list *settings, const char *name);
/* As format_size, but "auto" for AUTO. */
struct unit_text format_size_setting(uint64_t size);
bool settings_is(const struct setting_list *settings, const char *name, const char *value);
bool settings_equal(const struct setting_list *a, const struct setting_list *b);

/* Those that can change live. */
struct setting_list settings_live(const struct setting_list *settings);
/* "a=1,b=2", for the caller to free. */
char *settings_join(const struct setting_list *settings, const char *separator);
/* The largest "rsize" or "wsize" that a mount with these settings takes. */
uint64_t settings_size_max(const struct setting_list *settings, const char *name);
