#include "ctl/mount/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mount_table.h"
#include "ctl/util/alloc.h"
#include "settings/control.h"

/* Asks the server nothing, so it works during an outage. */
static bool device_of(int directory, const char *path, dev_t *device)
{
    struct statx status;
    if (statx(directory, path, AT_STATX_DONT_SYNC | AT_EMPTY_PATH, 0, &status) != 0)
        return false;
    *device = makedev(status.stx_dev_major, status.stx_dev_minor);
    return true;
}

static bool open_root(struct mount *mount, const struct mount_entry *entry, struct error *error)
{
    if (!entry->whole)
        return error_set(error, "%s shows only a part of a mount: name the mount itself",
                         entry->point);
    mount->root = open(entry->point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (mount->root < 0)
        return error_set(error, "cannot open %s: %s%s", entry->point, strerror(errno),
                         errno == ENOTCONN ? "; its daemon has gone, so unmount it" : "");
    dev_t device;
    if (!device_of(mount->root, "", &device) || device != entry->device) {
        mount_close(mount);
        return error_set(error, "%s is hidden under another mount", entry->point);
    }
    snprintf(mount->source, sizeof mount->source, "%s", entry->source);
    snprintf(mount->point, sizeof mount->point, "%s", entry->point);
    mount->read_only = entry->read_only;
    return true;
}

/* A bind mount shares its device with the original, so prefer the one that the path leads into. */
static bool open_device(struct mount *mount, dev_t device, FILE *table, struct error *error)
{
    struct mount_entry entry;
    struct error why;
    error_set(error, "%s is not in an nfschunkfs mount: 'nfschunkctl list' shows them",
              mount->path);
    while (mount_table_next(table, &entry)) {
        bool holds_path = strncmp(mount->path, entry.point, strlen(entry.point)) == 0;
        if (entry.device != device || (mount->root >= 0 && !holds_path))
            continue;
        struct mount found = *mount;
        if (open_root(&found, &entry, &why)) {
            mount_close(mount);
            *mount = found;
        } else {
            *error = why;
        }
    }
    return mount->root >= 0;
}

bool mount_open(struct mount *mount, const char *path, struct error *error)
{
    dev_t device;
    *mount = (struct mount){.root = -1};
    if (!realpath(path, mount->path) || !device_of(AT_FDCWD, mount->path, &device))
        return error_set(error, "cannot reach %s: %s", path, strerror(errno));
    FILE *table = mount_table_open(error);
    if (!table)
        return false;
    bool ok = open_device(mount, device, table, error);
    fclose(table);
    return ok;
}

void mount_close(struct mount *mount)
{
    if (mount->root >= 0)
        close(mount->root);
    mount->root = -1;
}

bool mount_only_reads(const struct mount *mount)
{
    struct stat status;
    return mount->read_only || (stat(mount->path, &status) == 0 && !S_ISDIR(status.st_mode));
}

bool mount_list_open(struct mount_list *list, struct error *error)
{
    *list = (struct mount_list){0};
    FILE *table = mount_table_open(error);
    if (!table)
        return false;
    struct mount_entry entry;
    while (mount_table_next(table, &entry)) {
        struct mount mount = {.root = -1};
        struct error why;
        if (open_root(&mount, &entry, &why))
            *APPEND(list->items, list->count) = mount;
        else if (entry.whole)
            log_warning("%s", why.text);
    }
    fclose(table);
    return true;
}

void mount_list_close(struct mount_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        mount_close(&list->items[i]);
    free(list->items);
}

/* Null, with errno, on failure. The buffer is the largest there can be, as a value may grow after a
 * probe. */
static char *read_attribute(const struct mount *mount, const char *name, struct error *error)
{
    char *text = allocate(CONTROL_VALUE_MAX + 1);
    if (fgetxattr(mount->root, name, text, CONTROL_VALUE_MAX) >= 0)
        return text;
    int cause = errno;
    error_set(error, "cannot read %s of %s: %s", name, mount->point, strerror(cause));
    free(text);
    errno = cause;
    return NULL;
}

bool mount_settings(const struct mount *mount, struct setting_list *settings, struct error *error)
{
    char *text = read_attribute(mount, CONTROL_PREFIX "settings", error);
    if (!text)
        return false;
    settings->count = 0;
    settings_parse(settings, text);
    free(text);
    return true;
}

bool mount_stats(const struct mount *mount, struct snapshot *stats, struct error *error)
{
    char *text = read_attribute(mount, CONTROL_PREFIX "stats", error);
    if (!text)
        return false;
    *stats = snapshot_parse(text);
    free(text);
    return true;
}

bool mount_timing(const struct mount *mount, struct snapshot *stats, struct error *error)
{
    char *text = read_attribute(mount, CONTROL_PREFIX "timing", error);
    if (!text && errno == ENODATA)
        error_set(error, "the daemon of %s is too old for this: mount it again", mount->point);
    bool ok = text && mount_stats(mount, stats, error);
    if (ok) {
        struct snapshot timing = snapshot_parse(text);
        json_object_update(stats->values, timing.values);
        snapshot_free(&timing);
    }
    free(text);
    return ok;
}

char *mount_decisions(const struct mount *mount)
{
    return read_attribute(mount, CONTROL_PREFIX "decisions", &(struct error){""});
}

bool mount_activity(const struct mount *mount, char **text, struct error *error)
{
    *text = read_attribute(mount, CONTROL_PREFIX "activity", error);
    return *text || errno == EPERM;
}

bool mount_set(const struct mount *mount, const struct setting_list *settings, struct error *error)
{
    error->text[0] = '\0';
    if (!settings->count)
        return true;
    struct control_request request = {0};
    char *lines = settings_join(settings, "\n");
    int length = snprintf(request.text, sizeof request.text, "%s\n", lines);
    free(lines);
    if (length >= (int)sizeof request.text)
        return error_set(error, "too many settings at once");
    if (ioctl(mount->root, CONTROL_SET, &request) != 0)
        return error_set(error, "cannot retune %s: %s", mount->point, strerror(errno));
    error_set(error, "%.*s", (int)sizeof error->text - 1, request.text);
    return !request.error;
}

bool mount_action(const struct mount *mount, const char *action, struct error *error)
{
    struct setting_list settings = {0};
    settings_put(&settings, "action", action);
    return mount_set(mount, &settings, error);
}
