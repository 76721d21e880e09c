/* Profiles: named lists of tunables, built in or read from a user's file. */
#pragma once

#include "settings/table.h"

/* The first two of profile_names. A file's profile is called "custom". */
enum { PROFILE_NONE, PROFILE_CUSTOM };

/* Made from the files in profiles/. The names end with null, and each has a text. */
extern const char *const profile_names[];
extern const char *const profile_texts[];

/* Reads a profile as people type them. `given` is what it names, or the built-in profile that it
 * extends does; the rest are defaults. */
bool profile_parse(const char *bytes, size_t length, struct tunables *profile, struct error *error);
bool profile_builtin(unsigned index, struct tunables *profile, struct error *error);

/*
 * Puts `profile` in place of the one in `values`, around whatever was given beside it. What the
 * old one set goes back to `unprofiled`. A profile describes the whole model.
 */
void profile_switch(struct tunables *values, const struct tunables *profile,
                    const struct tunables *unprofiled);

/* The mount option: a built-in name, or else the path of a file. */
bool profile_choose(const char *name_or_path, struct tunables *asked, struct error *error);
/* The same for a live mount: prints the NAME=VALUE lines to send to it in one request. */
bool profile_expand(const char *name_or_path, FILE *out, struct error *error);
