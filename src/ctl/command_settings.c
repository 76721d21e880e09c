/* list, get and set. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "ctl/command.h"
#include "ctl/render/escape.h"
#include "ctl/render/render.h"
#include "ctl/report/json.h"

static bool wants_json(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool json = false;
    while (next_option(argc, argv, options) != -1)
        json = true;
    return json;
}

static void add_mount_row(struct table *table, const struct mount *mount,
                          const struct setting_list *settings)
{
    const char *version = settings_get(settings, "vers");
    const char *transport = settings_get(settings, "proto");
    table_add(table, "%s", mount->point);
    table_add(table, "%s", mount->source);
    table_add(table, "%s", format_size_setting(settings_size(settings, "rsize")).text);
    table_add(table, "%s", format_size_setting(settings_size(settings, "wsize")).text);
    table_add(table, "v%s %s %s%s", version ? version : "?", transport ? transport : "?",
              mount->read_only ? "ro" : "rw",
              settings_is(settings, "model", "on") ? ", model on" : "");
}

int command_list(int argc, char **argv)
{
    bool json = wants_json(argc, argv);
    if (optind < argc)
        return usage_error("list takes no '%s'", argv[optind]);
    struct error error;
    struct mount_list mounts;
    if (!mount_list_open(&mounts, &error))
        return exit_status(false, &error);
    json_t *array = json_array();
    struct document document;
    document_init(&document);
    struct table *table = document_table(&document, "", "llrrl");
    table_add_each(table, (const char *[]){"mount point", "source", "rsize", "wsize", "", NULL});
    for (size_t i = 0; i < mounts.count; i++) {
        struct setting_list settings;
        if (!mount_settings(&mounts.items[i], &settings, &error)) {
            log_warning("%s", error.text);
            continue;
        }
        add_mount_row(table, &mounts.items[i], &settings);
        json_array_append_new(array, mount_to_json(&mounts.items[i], &settings));
    }
    if (json)
        print_json(json_incref(array), 2, stdout);
    else if (json_array_size(array))
        print_document(&document);
    json_decref(array);
    document_free(&document);
    mount_list_close(&mounts);
    return EXIT_SUCCESS;
}

static bool print_settings(const struct setting_list *all, char *const *names, bool json,
                           struct error *error)
{
    struct setting_list chosen = *names ? (struct setting_list){0} : *all;
    for (char *const *name = names; *name; name++) {
        const char *value = settings_get(all, *name);
        if (!value)
            return error_set(error, "there is no setting '%.64s': leave it out to see them all",
                             *name);
        settings_put(&chosen, *name, value);
    }
    if (json) {
        print_json(settings_to_json(&chosen), 2, stdout);
        return true;
    }
    for (size_t i = 0; *names ? names[i] != NULL : i < all->count; i++) {
        const char *name = *names ? names[i] : all->items[i].name;
        char *value = escape_visible(settings_get(all, name));
        printf("%s%s%s\n", *names ? "" : name, *names ? "" : "=", value);
        free(value);
    }
    return true;
}

int command_get(int argc, char **argv)
{
    bool json = wants_json(argc, argv);
    if (optind == argc)
        return usage_error("get needs a path inside a mount");
    struct error error;
    struct mount mount;
    struct setting_list settings;
    bool ok = mount_open(&mount, argv[optind], &error) &&
              mount_settings(&mount, &settings, &error) &&
              print_settings(&settings, argv + optind + 1, json, &error);
    mount_close(&mount);
    return exit_status(ok, &error);
}

int command_set(int argc, char **argv)
{
    next_option(argc, argv, (const struct option[]){{0}});
    if (argc - optind < 2)
        return usage_error("set needs a path inside a mount, and then NAME=VALUE");
    struct error error;
    struct setting_list settings = {0};
    for (int i = optind + 1; i < argc; i++)
        if (!settings_put_assignment(&settings, argv[i], &error))
            return strchr(argv[i], '=') ? exit_status(false, &error)
                                        : usage_error("%s", error.text);
    struct mount mount;
    bool ok = mount_open(&mount, argv[optind], &error) && mount_set(&mount, &settings, &error);
    if (ok && error.text[0])
        log_warning("%s", error.text);
    mount_close(&mount);
    return exit_status(ok, &error);
}
