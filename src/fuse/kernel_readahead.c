/*
 * How far the kernel reads ahead of a file in the page cache, which is also the size of its
 * requests. Each costs two wakeups, and at its default of 128k those limit a fast stream. INIT can
 * only lower it, so it is raised through sysfs, which takes root. A file keeps what it had at open.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/log.h"
#include "fuse/internal.h"

/* More gains nothing, and a fault in a mapping fetches this much around it. */
#define RAISED (512 * KIB)

static bool set_read_ahead(dev_t device, uint64_t bytes)
{
    char path[64];
    snprintf(path, sizeof path, "/sys/class/bdi/%u:%u/read_ahead_kb", major(device), minor(device));
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    fprintf(file, "%" PRIu64, bytes / KIB);
    return fclose(file) == 0;
}

/* Whoever limits our readahead would not want the kernel's to make up for it. */
static void follow_settings(struct kernel_mount *mount)
{
    struct kernel_readahead *readahead = &mount->readahead;
    const struct tunables *tunables = &mount->parts.tuning->values;
    bool raise = tunables->readahead == AUTO && tunables->rcluster != SWITCH_OFF;
    if (raise == readahead->raised || mount->state != MOUNT_SERVING)
        return;
    readahead->raised = raise;
    if (!set_read_ahead(mount->device, raise ? RAISED : readahead->initial))
        log_debug("cannot set the mount's read_ahead_kb: %s", strerror(errno));
}

static void retuned(struct tuning_listener *listener)
{
    follow_settings(CONTAINER_OF(listener, struct kernel_mount, readahead.listener));
}

static void init_answered(struct timer *timer)
{
    follow_settings(CONTAINER_OF(timer, struct kernel_mount, readahead.timer));
}

void kernel_readahead_start(struct kernel_mount *mount, uint64_t initial)
{
    mount->readahead = (struct kernel_readahead){
        .initial = initial, .timer.fire = init_answered, .listener.changed = retuned};
    tuning_listen(mount->parts.tuning, &mount->readahead.listener);
    timer_defer(mount->parts.timers, &mount->readahead.timer); /* INIT's reply would undo it. */
}

void kernel_readahead_stop(struct kernel_mount *mount)
{
    if (!mount->readahead.listener.changed)
        return;
    timer_cancel(mount->parts.timers, &mount->readahead.timer);
    tuning_unlisten(mount->parts.tuning, &mount->readahead.listener);
}
