#include "tune/tuning.h"

#include <inttypes.h>

#include "base/log.h"

static uint64_t initial_size(const char *name, uint64_t asked, uint64_t preferred, uint64_t max)
{
    if (!asked)
        return min_u64(min_u64(max_u64(preferred, TRANSFER_MIN), TRANSFER_MAX), max);
    if (asked > max)
        log_warning("%s=%" PRIu64 " is above the server's maximum; using %" PRIu64, name, asked,
                    max);
    return min_u64(asked, max);
}

void tuning_init(struct tuning *tuning, const struct tunables *asked,
                 const struct server_limits *limits)
{
    *tuning = (struct tuning){.values = *asked, .limits = *limits};
    TAILQ_INIT(&tuning->listeners);
    tuning->values.rsize =
        initial_size("rsize", asked->rsize, limits->rsize_preferred, limits->rsize_max);
    tuning->values.wsize =
        initial_size("wsize", asked->wsize, limits->wsize_preferred, limits->wsize_max);
}

void tuning_listen(struct tuning *tuning, struct tuning_listener *listener)
{
    TAILQ_INSERT_TAIL(&tuning->listeners, listener, link);
}

void tuning_unlisten(struct tuning *tuning, struct tuning_listener *listener)
{
    TAILQ_REMOVE(&tuning->listeners, listener, link);
}

bool tuning_stage(const struct tuning *tuning, struct tunables *staged, const char *name,
                  const char *value, struct error *error)
{
    (void)tuning;
    const struct tunable *tunable = tunable_find(name);
    if (!tunable)
        return error_set(error, "'%.64s' is not a setting that can change live", name);
    return tunable_parse(tunable, value, staged, error);
}

static bool check_size(const char *name, uint64_t size, uint64_t max, struct error *error)
{
    return size <= max ||
           error_set(error,
                     "%s=%" PRIu64 " is above the server's maximum: use a size from %s to %s", name,
                     size, format_size(TRANSFER_MIN).text, format_size(max).text);
}

bool tuning_apply(struct tuning *tuning, const struct tunables *staged, struct error *error)
{
    if (!check_size("rsize", staged->rsize, tuning->limits.rsize_max, error) ||
        !check_size("wsize", staged->wsize, tuning->limits.wsize_max, error))
        return false;
    tuning->values = *staged;
    struct tuning_listener *listener;
    TAILQ_FOREACH(listener, &tuning->listeners, link)
        if (listener->changed)
            listener->changed(listener);
    return true;
}

void tuning_print(const struct tuning *tuning, FILE *out)
{
    for (size_t i = 0; i < tunable_count; i++)
        fprintf(out, "%s=%s\n", tunable_table[i].name,
                tunable_format(&tunable_table[i], &tuning->values).text);
    const struct server_limits *limits = &tuning->limits;
    fprintf(out, "server.rsize_max=%" PRIu64 "\n", limits->rsize_max);
    fprintf(out, "server.wsize_max=%" PRIu64 "\n", limits->wsize_max);
    fprintf(out, "server.rsize_preferred=%" PRIu64 "\n", limits->rsize_preferred);
    fprintf(out, "server.wsize_preferred=%" PRIu64 "\n", limits->wsize_preferred);
    fprintf(out, "server.file_size_max=%" PRIu64 "\n", limits->file_size_max);
    fprintf(out, "server.name_max=%" PRIu32 "\n", limits->name_max);
    struct tuning_listener *listener;
    TAILQ_FOREACH(listener, &tuning->listeners, link)
        if (listener->print_settings)
            listener->print_settings(listener, out);
}
