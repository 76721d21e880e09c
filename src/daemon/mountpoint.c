#include "daemon/mountpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mount_table.h"
#include "settings/control.h"
#include "settings/profile.h"

static const char *remedy(int cause)
{
    if (cause == ENOENT)
        return "; create the directory first";
    return cause == ENOTCONN ? "; its daemon is gone, so clear it with fusermount3 -u" : "";
}

static enum mountpoint_state resolve(const char *typed, char *resolved, struct error *error)
{
    if (realpath(typed, resolved))
        return MOUNTPOINT_READY;
    int cause = errno;
    error_set(error, "cannot use mount point %s: %s%s", typed, strerror(cause), remedy(cause));
    return cause == ENOENT ? MOUNTPOINT_MISSING : MOUNTPOINT_UNUSABLE;
}

enum mountpoint_state mountpoint_resolve(const struct mount_config *config, char resolved[PATH_MAX],
                                         struct error *error)
{
    enum mountpoint_state state = resolve(config->fs.mountpoint, resolved, error);
    if (state == MOUNTPOINT_READY && mount_table_has(resolved, config->fs.source)) {
        error_set(error, "%s is already mounted on %s; unmount it first with fusermount3 -u",
                  config->fs.source, resolved);
        return MOUNTPOINT_UNUSABLE;
    }
    return state;
}

static bool describe_tunables(const struct options *options, struct control_request *request,
                              struct error *error)
{
    FILE *out = fmemopen(request->text, sizeof request->text, "w");
    if (!out)
        return error_set(error, "cannot list the tunables: %s", strerror(errno));
    bool described = !options->profile[0] || profile_expand(options->profile, out, error);
    tunables_print(&options->tunables, options->tunables.given, out);
    fclose(out);
    return described;
}

static bool retune(const char *directory, const struct options *options, struct error *error)
{
    struct control_request request = {0};
    if (!describe_tunables(options, &request, error))
        return false;
    if (!request.text[0])
        return true;
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, CONTROL_SET, &request) != 0) {
        request.error = errno;
        snprintf(request.text, sizeof request.text, "%s", strerror(request.error));
    }
    if (fd >= 0)
        close(fd);
    if (!request.error && request.text[0])
        log_warning("%s", request.text);
    return !request.error || error_set(error, "cannot retune %s: %.256s", directory, request.text);
}

/* A mount whose daemon has gone, or lets nobody else in, can still be made read-only. */
static bool check_fixed_options(const char *directory, const struct option_values *values,
                                struct error *error)
{
    char settings[CONTROL_VALUE_MAX + 1] = "";
    return getxattr(directory, CONTROL_PREFIX "settings", settings, CONTROL_VALUE_MAX) < 0 ||
           option_table_check_remount(values, settings, error);
}

bool mountpoint_remount(const struct mount_config *config, struct error *error)
{
    char directory[PATH_MAX];
    if (resolve(config->fs.mountpoint, directory, error) != MOUNTPOINT_READY)
        return false;
    if (!mount_table_has(directory, NULL))
        return error_set(error, "%s is not an nfschunkfs mount; leave out remount", directory);
    const struct option_values *values = &config->options.values;
    if (!check_fixed_options(directory, values, error))
        return false;
    unsigned long flags = MS_REMOUNT;
    flags |= values->ro ? MS_RDONLY : 0;
    flags |= values->sync ? MS_SYNCHRONOUS : 0;
    flags |= values->suid ? 0 : MS_NOSUID;
    flags |= values->dev ? 0 : MS_NODEV;
    flags |= values->exec ? 0 : MS_NOEXEC;
    if (mount(NULL, directory, NULL, flags, NULL) != 0)
        return error_set(error, "cannot remount %s: %s", directory, strerror(errno));
    return retune(directory, &config->options, error);
}
