#include "ctl/tune/advice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/mount_source.h"
#include "ctl/render/escape.h"
#include "ctl/util/alloc.h"
#include "settings/table.h"

/* The kernel's own default, which is never worth lowering. */
#define KERNEL_READAHEAD (128 * KIB)
#define KERNEL_SIZE_MIN KIB
#define KERNEL_UDP_SIZE_MAX (32 * KIB)
/* It counts readahead in pages, and none are larger. */
#define LARGEST_PAGE (64 * KIB)

/* What it takes to reach the server in the way that was measured. Both clients spell it alike. */
static char *connection_options(const struct mount *mount, const struct setting_list *mounted)
{
    static const char *const names[] = {"vers", "proto", "port", "mountport"};
    char *options = text_printf("%s_netdev", mount->read_only ? "ro," : "");
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        const char *value = settings_get(mounted, names[i]);
        if (value && strcmp(value, "0") != 0 && strcmp(value, "auto") != 0)
            text_append(&options, ",", "%s=%s", names[i], value);
    }
    if (settings_number(mounted, "nconnect") > 1)
        text_append(&options, ",", "nconnect=%s", settings_get(mounted, "nconnect"));
    if (settings_get(mounted, "recovery") && !settings_is(mounted, "recovery", "hard"))
        text_append(&options, ",", "%s", settings_get(mounted, "recovery"));
    if (settings_is(mounted, "sync", "on"))
        text_append(&options, ",", "sync");
    return options;
}

static char *fstab_line(const char *source, const struct mount *mount, const char *type,
                        char *options)
{
    char *source_field = escape_field(source);
    char *point_field = escape_field(mount->point);
    char *line = text_printf("%s %s %s %s 0 0", source_field, point_field, type, options);
    free(source_field);
    free(point_field);
    free(options);
    return line;
}

/* The advice was measured with the user's other tunables in force, so the line keeps them. */
static bool is_users_candidate(const struct setting *setting)
{
    const struct tunable *tunable = tunable_find(setting->name);
    struct tunables defaults = tunables_default();
    return tunable && tunable->initial && !tunable->of_model &&
           strcmp(setting->name, "profile") != 0 &&
           strcmp(tunable_format(tunable, &defaults).text, setting->value) != 0;
}

char *advice_fstab(const struct mount *mount, const struct setting_list *mounted,
                   const struct setting_list *advised)
{
    char *options = connection_options(mount, mounted);
    for (const struct setting *item = mounted->items; item < mounted->items + mounted->count;
         item++)
        if (is_users_candidate(item) && !settings_get(advised, item->name))
            text_append(&options, ",", "%s=%s", item->name, item->value);
    for (size_t i = 0; i < advised->count; i++)
        text_append(&options, ",", "%s=%s", advised->items[i].name, advised->items[i].value);
    return fstab_line(mount->source, mount, "nfschunkfs", options);
}

/* The kernel takes only host:/path. The port of a URL is among the options already. */
static char *plain_source(const char *source)
{
    struct mount_source parts;
    if (!mount_source_parse(source, &parts, &(struct error){""}))
        return text_printf("%s", source);
    return text_printf(strchr(parts.host, ':') ? "[%s]:%s" : "%s:%s", parts.host, parts.path);
}

/* Which other sizes it takes depends on its version, the page size and the transport. */
bool advice_kernel_takes(const struct setting_list *mounted, const struct setting_list *changed,
                         const char *name)
{
    uint64_t size = settings_number(changed, name);
    bool udp = settings_is(mounted, "proto", "udp") || settings_is(mounted, "proto", "udp6");
    return size >= KERNEL_SIZE_MIN && (size & (size - 1)) == 0 &&
           size <= (udp ? KERNEL_UDP_SIZE_MAX : TRANSFER_MAX);
}

char *advice_kernel_fstab(const struct mount *mount, const struct setting_list *mounted,
                          const struct setting_list *advised)
{
    static const char *const names[] = {"rsize", "wsize"};
    char *options = connection_options(mount, mounted);
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (advice_kernel_takes(mounted, advised, names[i]))
            text_append(&options, ",", "%s=%" PRIu64, names[i], settings_number(advised, names[i]));
    char *source = plain_source(mount->source);
    char *line = fstab_line(source, mount, "nfs", options);
    free(source);
    return line;
}

uint64_t advice_read_ahead_kb(const struct setting_list *advised)
{
    if (!settings_number(advised, "readahead"))
        return 0;
    uint64_t bytes = max_u64(settings_number(advised, "readahead"), KERNEL_READAHEAD);
    return (bytes + LARGEST_PAGE - 1) / LARGEST_PAGE * LARGEST_PAGE / KIB;
}
