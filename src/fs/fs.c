/*
 * The life of a mount. It ends in this order: the kernel writes back mapped pages, the session is
 * detached, all written data is delivered, and what is left of our own work gets a short while.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "fs/op/lock.h"
#include "fs/open_file.h"
#include "fs/operations.h"
#include "fs/pages.h"
#include "fs/reprieve.h"
#include "fuse/mount.h"
#include "meta/name_cache.h"

/* For unlocking and for removing silly names, which are not worth hanging for. */
#define TIDYING_TIME (3 * SECOND)
#define REPORT_AFTER SECOND

static void report_undelivered(const struct fs *fs)
{
    const struct open_node *usage;
    LIST_FOREACH(usage, &fs->usages, link) {
        uint64_t bytes = file_unsettled(usage->node->file);
        if (bytes)
            log_warning("%s%s: %" PRIu64
                        " written bytes are still to be delivered; signal again to "
                        "give them up",
                        fs->options.mountpoint, node_path(usage->node).text, bytes);
    }
}

static void check_drained(struct timer *timer)
{
    struct fs *fs = CONTAINER_OF(timer, struct fs, drain_timer);
    nanos now = fs_now(fs);
    if (fs->attached) {
        /* The notifier may be waiting for a page whose READ the server will never answer. */
        if (now - fs->draining_since > REPORT_AFTER)
            requests_abandon(fs, ENOTCONN);
        if (notifier_idle(fs->notifier)) {
            session_detach(fs);
            reprieves_end(fs);
            opens_close_all(fs);
            directories_close_all(fs);
        }
    }
    if (!fs->attached && cache_settled(fs->cache)) {
        fs->settled_since = fs->settled_since ? fs->settled_since : now;
        bool tidy = TAILQ_EMPTY(&fs->requests) && fs->backend->quiet(fs->backend);
        if (tidy || now - fs->settled_since > TIDYING_TIME)
            fs->backend->abort(fs->backend);
        if (tidy && LIST_EMPTY(&fs->usages) && cache_quiet(fs->cache)) {
            fs->state = FS_FINISHED;
            return;
        }
    } else if (!fs->reported_undelivered && now - fs->draining_since > REPORT_AFTER) {
        fs->reported_undelivered = true;
        report_undelivered(fs);
    }
    nanos pause = max_i64((now - fs->draining_since) / 8, MILLISECOND);
    timer_arm(fs->timers, timer, now + min_i64(pause, 200 * MILLISECOND));
}

void fs_begin_draining(struct fs *fs)
{
    if (fs->state >= FS_DRAINING)
        return;
    fs->state = FS_DRAINING;
    fs->draining_since = fs_now(fs);
    fs->drain_timer.fire = check_drained;
    timer_defer(fs->timers, &fs->drain_timer);
}

void fs_stop(struct fs *fs)
{
    if (fs->stop_requests++ > 0)
        fs->backend->abort(fs->backend);
    struct open_node *usage;
    LIST_FOREACH(usage, &fs->usages, link)
        if (fs->state == FS_SERVING && usage_may_be_dirtied(usage))
            pages_outdate(usage->node); /* Dropping dirty pages writes them back first. */
    fs_begin_draining(fs);
}

enum fs_state fs_state(const struct fs *fs)
{
    return fs->state;
}

struct fs *fs_mount(const struct fs_options *options, const struct fs_parts *parts,
                    const struct handle *root, const struct attr *root_attr, struct error *error)
{
    error_set(error, "out of memory");
    struct fs *fs = malloc(sizeof *fs);
    if (!fs)
        return NULL;
    *fs = (struct fs){.options = *options,
                      .loop = parts->loop,
                      .timers = &parts->loop->timers,
                      .backend = parts->backend,
                      .tuning = parts->tuning,
                      .stats = parts->stats};
    idmap_load(&fs->uids, "/proc/self/uid_map");
    idmap_load(&fs->gids, "/proc/self/gid_map");
    TAILQ_INIT(&fs->requests);
    TAILQ_INIT(&fs->awaiting_silly_removals);
    TAILQ_INIT(&fs->awaiting_removals);
    locks_start(fs);
    if ((fs->cache =
             cache_create(fs->backend, fs->timers, fs->tuning, fs->stats, &node_file_events)) &&
        (fs->root = node_obtain(fs, root, root_attr, fs_now(fs))) && session_open(fs, error) &&
        (fs->notifier = notifier_start(fs->session, fs->loop)))
        return fs;
    fs_destroy(fs);
    return NULL;
}

bool fs_destroy(struct fs *fs)
{
    bool all_accounted_for = !fs->lost_untold;
    timer_cancel(fs->timers, &fs->watchdog);
    timer_cancel(fs->timers, &fs->drain_timer);
    if (fs->notifier)
        notifier_stop(fs->notifier);
    session_destroy(fs);
    locks_stop(fs);
    nodes_destroy(fs);
    names_clear(fs);
    if (fs->cache)
        cache_destroy(fs->cache);
    free(fs);
    return all_accounted_for;
}
