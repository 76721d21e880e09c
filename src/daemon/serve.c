#include "daemon/serve.h"

#include "config.h"

#include <unistd.h>

#include "base/log.h"
#include "daemon/background.h"
#include "daemon/mount_retry.h"
#include "daemon/signals.h"
#include "filter/model/filter.h"

struct daemon {
    const struct mount_config *config;
    struct loop loop;
    struct stats stats;
    struct tuning tuning;
    struct tuning_listener listener;
    struct mounted_export mounted;
    struct fs_options fs_options;
    struct fs_parts parts;
    struct signals signals;
};

static void print_settings(struct tuning_listener *listener, FILE *out)
{
    const struct daemon *daemon = CONTAINER_OF(listener, struct daemon, listener);
    config_print_settings(daemon->config, &daemon->mounted.export, out);
    fprintf(out, "version=%s\n", PACKAGE_VERSION);
    fprintf(out, "version.libfuse=%s\n", libfuse_version());
    fprintf(out, "version.libnfs=%s\n", nfs_library_version());
}

/* Everything between the server and the filesystem. */
static bool wire(struct daemon *daemon, struct error *error)
{
    struct nfs_export *export = &daemon->mounted.export;
    tuning_init(&daemon->tuning, &daemon->config->options.tunables, &export->limits);
    daemon->listener.print_settings = print_settings;
    tuning_listen(&daemon->tuning, &daemon->listener);
    struct backend *backend =
        model_wrap(export->backend, &daemon->loop.timers, &daemon->tuning, &daemon->stats);
    daemon->fs_options = daemon->config->fs;
    daemon->fs_options.mountpoint = daemon->mounted.mountpoint;
    daemon->parts = (struct fs_parts){
        .timers = &daemon->loop.timers,
        .backend = backend ? backend : export->backend,
        .tuning = &daemon->tuning,
        .stats = &daemon->stats,
    };
    return backend || error_set(error, "out of memory");
}

static int run(struct daemon *daemon, struct kernel_mount *mount)
{
    signals_watch(&daemon->signals, &daemon->loop, mount);
    while (kernel_mount_state(mount) == MOUNT_STARTING)
        loop_run_once(&daemon->loop);
    bool served = kernel_mount_state(mount) == MOUNT_SERVING;
    if (served)
        background_detach(daemon->fs_options.source, daemon->fs_options.mountpoint);
    else
        log_error("%s was unmounted before it was ready", daemon->fs_options.mountpoint);
    while (kernel_mount_state(mount) != MOUNT_FINISHED)
        loop_run_once(&daemon->loop);
    if (!kernel_mount_close(mount))
        return STATUS_DATA_LOST;
    return served ? STATUS_OK : STATUS_MOUNT_FAILED;
}

static int mount_and_run(struct daemon *daemon)
{
    struct error error;
    if (!signals_open(&daemon->signals, &error))
        return fail_with(STATUS_SYSTEM, &error);
    const struct nfs_export *export = &daemon->mounted.export;
    struct kernel_mount *mount =
        kernel_mount_open(&daemon->fs_options, &daemon->parts, &daemon->loop, &export->root,
                          &export->root_attr, &error);
    int status = mount ? run(daemon, mount) : fail_with(STATUS_MOUNT_FAILED, &error);
    signals_close(&daemon->signals, &daemon->loop);
    return status;
}

int serve(const struct mount_config *config)
{
    static struct daemon daemon;
    struct error error;
    daemon.config = config;
    stats_init(&daemon.stats, monotonic_now());
    /* Until the mount exists there is nothing to undo, so a signal may simply end the process. */
    if (!mount_with_retries(config, &daemon.loop, &daemon.stats, &daemon.mounted, &error))
        return fail_with(STATUS_MOUNT_FAILED, &error);
    if (chdir("/") != 0)
        log_warning("cannot leave the working directory, which stays busy until unmount");
    int status = wire(&daemon, &error) ? mount_and_run(&daemon) : fail_with(STATUS_SYSTEM, &error);
    daemon.parts.backend->destroy(daemon.parts.backend);
    return status;
}
