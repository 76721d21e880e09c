/* A mount's settings, driven by lists of options as the daemon and the control code drive them. */
#pragma once

#include <string.h>

#include "settings/live.h"
#include "settings/profile.h"

static const struct server_limits roomy_server = {.rsize_max = 64 * MIB,
                                                  .wsize_max = 64 * MIB,
                                                  .rsize_preferred = 256 * KIB,
                                                  .wsize_preferred = 128 * KIB};

static struct tuning tuning;
static struct error error;

/* Takes "a=1,b=2", or the same on lines. */
static inline bool for_each_option(const char *options, struct tunables *values,
                                   bool (*take)(struct tunables *, const char *, const char *))
{
    char copy[4096];
    snprintf(copy, sizeof copy, "%s", options);
    for (char *rest = copy, *name; (name = strtok_r(rest, ",\n", &rest));) {
        char *value = strchr(name, '=');
        *value++ = '\0';
        if (!take(values, name, value))
            return false;
    }
    return true;
}

static inline bool take_mount_option(struct tunables *asked, const char *name, const char *value)
{
    return strcmp(name, "profile") == 0 ? profile_choose(value, asked, &error)
                                        : tunable_parse(tunable_find(name), value, asked, &error);
}

static inline bool take_live_setting(struct tunables *staged, const char *name, const char *value)
{
    return tuning_stage(&tuning, staged, name, value, &error);
}

static inline void mount_on(const struct server_limits *limits, const char *options)
{
    struct tunables asked = tunables_default();
    if (!for_each_option(options, &asked, take_mount_option))
        fail_msg("%s", error.text);
    tuning_init(&tuning, &asked, limits);
}

static inline void mount_with(const char *options)
{
    mount_on(&roomy_server, options);
}

static inline bool try_set(const char *settings)
{
    struct tunables staged = tuning.values;
    return for_each_option(settings, &staged, take_live_setting) &&
           tuning_apply(&tuning, &staged, &error);
}

static inline void set(const char *settings)
{
    if (!try_set(settings))
        fail_msg("%s", error.text);
}
