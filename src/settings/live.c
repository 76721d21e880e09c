#include "settings/live.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "settings/profile.h"

static tunable_set bit_of(const char *name)
{
    return tunable_bit(tunable_find(name));
}

/* The real server's limit, or the modelled one's if that is lower. */
static uint64_t size_limit(const struct tunables *values, uint64_t real_max)
{
    uint64_t modelled = values->model.server_transfer_max;
    return modelled ? min_u64(modelled, real_max) : real_max;
}

uint64_t tuning_size_max(const struct tuning *tuning, uint64_t server_max)
{
    return min_u64(size_limit(&tuning->values, server_max), TRANSFER_MAX);
}

static uint64_t settled_size(uint64_t asked, uint64_t preferred, uint64_t max)
{
    if (asked == AUTO)
        return asked;
    return min_u64(asked ? asked : min_u64(max_u64(preferred, TRANSFER_MIN), TRANSFER_MAX), max);
}

static void settle_sizes(struct tunables *values, const struct server_limits *limits)
{
    values->rsize =
        settled_size(values->rsize, limits->rsize_preferred, size_limit(values, limits->rsize_max));
    values->wsize =
        settled_size(values->wsize, limits->wsize_preferred, size_limit(values, limits->wsize_max));
}

static void warn_if_lowered(const char *name, uint64_t asked, uint64_t size)
{
    if (asked > size)
        log_warning("%s=%" PRIu64 " is above the server's maximum; using %" PRIu64, name, asked,
                    size);
}

/* A profile that limits transfers decides the sizes, whether or not it names them. */
static void claim_limited_sizes(struct tunables *values)
{
    if (values->profile != PROFILE_NONE && values->model.server_transfer_max)
        values->profiled |= bit_of("rsize") | bit_of("wsize");
}

void tuning_init(struct tuning *tuning, const struct tunables *asked,
                 const struct server_limits *limits)
{
    *tuning = (struct tuning){.values = *asked, .unprofiled = *asked, .limits = *limits};
    TAILQ_INIT(&tuning->listeners);

    /* Mount options for the client outlast the profile. Those for its model are part of it. */
    struct tunables defaults = tunables_default();
    tunable_set lasting = asked->given & ~tunables_of_model();
    tunables_copy(&tuning->unprofiled, &defaults, asked->profiled & ~lasting);
    settle_sizes(&tuning->unprofiled, limits);
    cache_times_settle(&tuning->unprofiled, lasting);

    cache_times_settle(&tuning->values, asked->given | asked->profiled);
    settle_sizes(&tuning->values, limits);
    claim_limited_sizes(&tuning->values);
    tuning->values.given = 0;
    warn_if_lowered("rsize", asked->rsize, tuning->values.rsize);
    warn_if_lowered("wsize", asked->wsize, tuning->values.wsize);
}

void tuning_listen(struct tuning *tuning, struct tuning_listener *listener)
{
    TAILQ_INSERT_TAIL(&tuning->listeners, listener, link);
}

void tuning_unlisten(struct tuning *tuning, struct tuning_listener *listener)
{
    TAILQ_REMOVE(&tuning->listeners, listener, link);
}

/* What the profile set for the client stays, but no longer goes by the profile's name. */
static bool stage_model(struct tunables *staged, const char *value, struct error *error)
{
    if (!model_parse(value, staged, error))
        return false;
    staged->profiled &= ~tunables_of_model();
    staged->profile = staged->profiled ? PROFILE_CUSTOM : PROFILE_NONE;
    return true;
}

bool tuning_stage(const struct tuning *tuning, struct tunables *staged, const char *name,
                  const char *value, struct error *error)
{
    if (strcmp(name, "model") == 0)
        return stage_model(staged, value, error);
    if (strcmp(name, "actimeo") == 0)
        return actimeo_parse(value, staged, error);
    const struct tunable *tunable = tunable_find(name);
    if (!tunable)
        return error_set(error, "'%.64s' is not a setting that can change live", name);
    if (!tunable_parse(tunable, value, staged, error))
        return false;
    if (tunable != tunable_find("profile"))
        return true;
    struct tunables profile;
    if (!profile_builtin(staged->profile, &profile, error))
        return false;
    profile_switch(staged, &profile, &tuning->unprofiled);
    return true;
}

/* A size that was asked for must fit. One that a new profile or limit came upon gives way. */
static bool fit_size(const char *name, uint64_t *size, uint64_t max, tunable_set given,
                     struct error *error)
{
    if (*size == AUTO)
        return true;
    if (!(given & bit_of(name)) && (given & (bit_of("profile") | bit_of("server_transfer_max"))))
        *size = min_u64(*size, max);
    return *size <= max ||
           error_set(error,
                     "%s=%" PRIu64 " is above the server's maximum: use a size from %s to %s", name,
                     *size, format_size(TRANSFER_MIN).text, format_size(max).text);
}

bool tuning_apply(struct tuning *tuning, const struct tunables *staged, struct error *error)
{
    struct tunables next = *staged;
    const struct server_limits *limits = &tuning->limits;
    if (!fit_size("rsize", &next.rsize, size_limit(&next, limits->rsize_max), next.given, error) ||
        !fit_size("wsize", &next.wsize, size_limit(&next, limits->wsize_max), next.given, error))
        return false;
    settle_sizes(&next, limits);
    cache_times_settle(&next, next.given);
    if (next.profile == PROFILE_CUSTOM && (next.given & bit_of("profile")))
        next.profiled |= next.given;
    claim_limited_sizes(&next);
    next.given = 0;
    tunables_copy(&tuning->unprofiled, &next, ~next.profiled);
    tuning->values = next;

    struct tuning_listener *listener;
    TAILQ_FOREACH(listener, &tuning->listeners, link)
        if (listener->changed)
            listener->changed(listener);
    return true;
}

void tuning_print(const struct tuning *tuning, FILE *out)
{
    tunables_print(&tuning->values, ~(tunable_set)0, out);
    fprintf(out, "model=%s\n", model_is_on(&tuning->values.model) ? "on" : "off");
    const struct server_limits *limits = &tuning->limits;
    fprintf(out, "server.rsize_max=%" PRIu64 "\n", size_limit(&tuning->values, limits->rsize_max));
    fprintf(out, "server.wsize_max=%" PRIu64 "\n", size_limit(&tuning->values, limits->wsize_max));
    fprintf(out, "server.rsize_preferred=%" PRIu64 "\n", limits->rsize_preferred);
    fprintf(out, "server.wsize_preferred=%" PRIu64 "\n", limits->wsize_preferred);
    fprintf(out, "server.file_size_max=%" PRIu64 "\n", limits->file_size_max);
    fprintf(out, "server.name_max=%" PRIu32 "\n", limits->name_max);
    struct tuning_listener *listener;
    TAILQ_FOREACH(listener, &tuning->listeners, link)
        if (listener->print_settings)
            listener->print_settings(listener, out);
}

const char *tuning_warning(const struct tuning *tuning)
{
    struct tuning_listener *listener;
    TAILQ_FOREACH(listener, &tuning->listeners, link) {
        const char *warning = listener->warning ? listener->warning(listener) : NULL;
        if (warning)
            return warning;
    }
    return NULL;
}
