#include "daemon/mount_retry.h"

#include <time.h>

#include "base/log.h"
#include "daemon/background.h"
#include "daemon/mountpoint.h"

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (10 * SECOND)

static enum nfs_mount_result attempt(const struct mount_config *config, struct loop *loop,
                                     struct stats *stats, struct mounted_export *mounted,
                                     struct error *error)
{
    enum mountpoint_state state = mountpoint_resolve(config, mounted->mountpoint, error);
    if (state == MOUNTPOINT_READY)
        return nfs_attach(&config->nfs, loop, stats, &mounted->export, error);
    /* As in nfs(5): the directory may be on another background mount. */
    return state == MOUNTPOINT_MISSING && config->options.values.bg ? NFS_UNREACHABLE : NFS_REFUSED;
}

static void pause_for(nanos duration)
{
    nanosleep(&(struct timespec){.tv_sec = duration / SECOND, .tv_nsec = duration % SECOND}, NULL);
}

bool mount_with_retries(const struct mount_config *config, struct loop *loop, struct stats *stats,
                        struct mounted_export *mounted, struct error *error)
{
    const struct option_values *values = &config->options.values;
    nanos deadline = monotonic_now() + 60 * SECOND * values->retry;
    for (nanos pause = FIRST_PAUSE;; pause = min_i64(2 * pause, LONGEST_PAUSE)) {
        enum nfs_mount_result result = attempt(config, loop, stats, mounted, error);
        nanos left = deadline - monotonic_now();
        if (result != NFS_UNREACHABLE || left <= 0)
            return result == NFS_MOUNTED;
        if (pause == FIRST_PAUSE) {
            log_warning("%s (still trying%s, for retry=%u minutes)", error->text,
                        values->bg ? " in the background" : "", values->retry);
            if (values->bg)
                background_detach(config->fs.source, config->fs.mountpoint);
        }
        pause_for(min_i64(pause, left));
    }
}
