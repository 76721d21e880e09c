#include "ctl/mount/setting_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/util/alloc.h"
#include "settings/profile.h"
#include "settings/table.h"

static size_t find(const struct setting_list *settings, const char *name)
{
    size_t i = 0;
    while (i < settings->count && strcmp(settings->items[i].name, name) != 0)
        i++;
    return i;
}

bool settings_put(struct setting_list *settings, const char *name, const char *value)
{
    struct setting item;
    size_t i = strcmp(name, "action") == 0 ? settings->count : find(settings, name);
    if (i == SETTINGS_MAX || strlen(name) >= sizeof item.name || strlen(value) >= sizeof item.value)
        return false;
    snprintf(item.name, sizeof item.name, "%s", name);
    snprintf(item.value, sizeof item.value, "%s", value);
    settings->items[i] = item;
    if (i == settings->count)
        settings->count++;
    return true;
}

bool settings_put_number(struct setting_list *settings, const char *name, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    return settings_put(settings, name, value == AUTO ? "auto" : text);
}

void settings_merge(struct setting_list *settings, const struct setting_list *winners)
{
    for (size_t i = 0; i < winners->count; i++)
        settings_put(settings, winners->items[i].name, winners->items[i].value);
}

/* The mount never opens a file, so a profile goes to it as the settings that it holds. */
static bool put_profile(struct setting_list *settings, const char *profile, struct error *error)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return error_set(error, "out of memory");
    bool ok = profile_expand(profile, out, error);
    fclose(out);
    if (ok) {
        struct setting_list beside = *settings;
        settings->count = 0;
        settings_parse(settings, text);
        for (size_t i = 0; i < beside.count; i++)
            if (strcmp(beside.items[i].name, "profile") != 0)
                settings_put(settings, beside.items[i].name, beside.items[i].value);
    }
    free(text);
    return ok;
}

/* A mount shows, and so can be put back to, only the parts of actimeo. */
static bool put_expanded(struct setting_list *settings, const char *name, const char *value)
{
    if (strcmp(name, "actimeo") != 0)
        return settings_put(settings, name, value);
    bool ok = true;
    for (const char *const *part = actimeo_parts; ok && *part; part++)
        ok = settings_put(settings, *part, value);
    return ok;
}

bool settings_put_assignment(struct setting_list *settings, const char *assignment,
                             struct error *error)
{
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return error_set(error, "'%.64s' is not NAME=VALUE", assignment);
    char *name = text_printf("%.*s", (int)(equals - assignment), assignment);
    bool ok;
    if (strcmp(name, "profile") == 0)
        ok = put_profile(settings, equals + 1, error);
    else if (strchr(assignment, '\n'))
        ok = error_set(error, "'%.64s' holds a line break", assignment);
    else
        ok = put_expanded(settings, name, equals + 1) ||
             error_set(error, "'%.64s' is too long, or one setting too many", assignment);
    free(name);
    return ok;
}

void settings_parse(struct setting_list *settings, const char *text)
{
    char *copy = text_printf("%s", text);
    char *rest = copy;
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, "=");
        if (value)
            settings_put(settings, name, value);
    }
    free(copy);
}

const char *settings_get(const struct setting_list *settings, const char *name)
{
    size_t i = find(settings, name);
    return i < settings->count ? settings->items[i].value : NULL;
}

uint64_t settings_number(const struct setting_list *settings, const char *name)
{
    const char *text = settings_get(settings, name);
    uint64_t number;
    return text && parse_size(text, &number) ? number : 0;
}

uint64_t settings_size(const struct setting_list *settings, const char *name)
{
    return settings_is(settings, name, "auto") ? AUTO : settings_number(settings, name);
}

struct unit_text format_size_setting(uint64_t size)
{
    return size == AUTO ? (struct unit_text){"auto"} : format_size(size);
}

bool settings_is(const struct setting_list *settings, const char *name, const char *value)
{
    const char *text = settings_get(settings, name);
    return text && strcmp(text, value) == 0;
}

bool settings_equal(const struct setting_list *a, const struct setting_list *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (!settings_is(b, a->items[i].name, a->items[i].value))
            return false;
    return a->count == b->count;
}

struct setting_list settings_live(const struct setting_list *settings)
{
    struct setting_list live = {0};
    for (size_t i = 0; i < settings->count; i++)
        if (tunable_find(settings->items[i].name))
            live.items[live.count++] = settings->items[i];
    return live;
}

char *settings_join(const struct setting_list *settings, const char *separator)
{
    char *text = allocate(1);
    for (size_t i = 0; i < settings->count; i++)
        text_append(&text, separator, "%s=%s", settings->items[i].name, settings->items[i].value);
    return text;
}

uint64_t settings_size_max(const struct setting_list *settings, const char *name)
{
    char *limit_name = text_printf("server.%s_max", name);
    const uint64_t limits[] = {settings_number(settings, limit_name),
                               settings_number(settings, "server_transfer_max")};
    free(limit_name);
    uint64_t most = TRANSFER_MAX;
    for (size_t i = 0; i < ARRAY_LENGTH(limits); i++)
        if (limits[i])
            most = min_u64(most, limits[i]);
    return max_u64(most, TRANSFER_MIN);
}
