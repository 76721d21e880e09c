/* The life of a filesystem, from its start to delivering the last of what was written. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "fs/loss.h"
#include "fs/op/lock.h"
#include "fs/op/open.h"
#include "fs/op/readdir.h"
#include "fs/op/write.h"
#include "fs/open_retry.h"
#include "fs/revalidate.h"

/* For unlocking and for removing silly names, which are not worth hanging for. */
#define TIDYING_TIME (3 * SECOND)
#define REPORT_AFTER SECOND

static bool evict(struct node *node)
{
    if (node->file && file_held(node->file))
        return false;
    if (node->file)
        file_destroy(node->file);
    node_end_prefetch(node, false);
    return true;
}

static struct attr_times attr_times_of(const struct tunables *values)
{
    return (struct attr_times){values->acregmin, values->acregmax, values->acdirmin,
                               values->acdirmax};
}

static bool any_is_shorter(struct attr_times times, struct attr_times than)
{
    return times.regmin < than.regmin || times.regmax < than.regmax || times.dirmin < than.dirmin ||
           times.dirmax < than.dirmax;
}

static void follow_settings(struct tuning_listener *listener)
{
    struct fs *fs = CONTAINER_OF(listener, struct fs, listener);
    const struct tunables *values = &fs->tuning->values;
    bool shortened = any_is_shorter(attr_times_of(values), fs->meta.times);
    bool outdated = shortened || fs->blksize != values->blksize;
    fs->meta.times = attr_times_of(values);
    fs->blksize = values->blksize;
    for (struct node *node = fs->meta.nodes; outdated && node; node = node->hh.next)
        kernel_expire_attrs(node);
    if (shortened) {
        opens_watch_anew(fs);
        prefetch_forget(fs);
    }
    prefetch_retune(fs);
}

static void print_settings(struct tuning_listener *listener, FILE *out)
{
    static const char *const names[] = {
        [LOCKING_AUTO] = "auto", [LOCKING_SERVER] = "server", [LOCKING_LOCAL] = "local"};
    fprintf(out, "lock=%s\n", names[CONTAINER_OF(listener, struct fs, listener)->locks.in_force]);
}

struct fs *fs_start(const struct fs_options *options, const struct fs_parts *parts,
                    struct kernel *kernel, const struct handle *root, const struct attr *root_attr)
{
    static const struct file_events events = {node_file_outdated, loss_note, node_file_idle};
    struct fs *fs = malloc(sizeof *fs);
    if (!fs)
        return NULL;
    *fs = (struct fs){
        .options = *options,
        .timers = parts->timers,
        .backend = parts->backend,
        .tuning = parts->tuning,
        .stats = parts->stats,
        .kernel = kernel,
        .meta = {.timers = parts->timers,
                 .stats = parts->stats,
                 .times = attr_times_of(&parts->tuning->values),
                 .evict = evict},
        .listener = {.changed = follow_settings, .print_settings = print_settings},
        .blksize = parts->tuning->values.blksize,
    };
    TAILQ_INIT(&fs->meta.pages);
    TAILQ_INIT(&fs->meta.dir_caches);
    TAILQ_INIT(&fs->ops);
    TAILQ_INIT(&fs->deferred_writes);
    prefetch_retune(fs);
    tuning_listen(fs->tuning, &fs->listener);
    lock_queue_init(&fs->locks, fs->backend, fs->timers, &fs_lock_hooks, options->locking,
                    options->source);
    if ((fs->cache = cache_create(fs->backend, fs->timers, fs->tuning, fs->stats, &events)) &&
        (fs->meta.root = node_obtain(fs, root, root_attr, fs_now(fs))))
        return fs;
    fs_destroy(fs);
    return NULL;
}

bool fs_has_extensions(const struct fs *fs)
{
    return fs->backend->has_extensions;
}

struct node *fs_root(const struct fs *fs)
{
    return fs->meta.root;
}

struct cache *fs_cache(const struct fs *fs)
{
    return fs->cache;
}

void fs_drop_data(struct fs *fs)
{
    cache_drop_clean(fs->cache);
    for (struct node *node = fs->meta.nodes; node; node = node->hh.next)
        kernel_doubt_pages(node);
}

nanos fs_drop_metadata(struct fs *fs)
{
    nanos entries_expire = 0;
    prefetch_forget(fs);
    for (struct node *node = fs->meta.nodes; node; node = node->hh.next) {
        node_forget_all(node);
        kernel_expire_attrs(node);
        entries_expire = max_i64(entries_expire, kernel_entries_expire(node));
    }
    return entries_expire;
}

void fs_print_activity(struct fs *fs, FILE *out)
{
    activity_print(&fs->activity, fs_now(fs), out);
}

void fs_stop(struct fs *fs)
{
    struct open_node *open_node;
    LIST_FOREACH(open_node, &fs->open_nodes, link)
        if (kernel_may_dirty_pages(open_node->node))
            kernel_outdate(open_node->node); /* Dropping dirty pages writes them back first. */
    fs->state = FS_STOPPING;
    prefetch_retune(fs);
    writes_take_deferred(fs);
}

static void report_undelivered(const struct fs *fs)
{
    const struct open_node *open_node;
    LIST_FOREACH(open_node, &fs->open_nodes, link) {
        uint64_t bytes = file_unsettled(open_node->node->file);
        if (bytes)
            log_warning("%s%s: %" PRIu64 " written bytes are still to be delivered; signal again "
                        "to give them up",
                        fs->options.mountpoint, node_path(open_node->node).text, bytes);
    }
}

static void check_drained(struct timer *timer)
{
    struct fs *fs = CONTAINER_OF(timer, struct fs, drain_timer);
    nanos now = fs_now(fs);
    if (cache_settled(fs->cache) && !fs->deferred_attrs) {
        fs->settled_at = fs->settled_at ? fs->settled_at : now;
        bool tidy = TAILQ_EMPTY(&fs->ops) && fs->backend->quiet(fs->backend);
        if (tidy || now - fs->settled_at > TIDYING_TIME)
            fs->backend->abort(fs->backend);
        if (tidy && LIST_EMPTY(&fs->open_nodes) && cache_quiet(fs->cache)) {
            fs->state = FS_FINISHED;
            return;
        }
    } else if (!fs->reported_undelivered && now - fs->detached_at > REPORT_AFTER) {
        fs->reported_undelivered = true;
        report_undelivered(fs);
    }
    nanos pause = max_i64((now - fs->detached_at) / 8, MILLISECOND);
    timer_arm(fs->timers, timer, now + min_i64(pause, 200 * MILLISECOND));
}

void fs_detach(struct fs *fs)
{
    fs_abandon_callers(fs);
    fs->state = FS_DETACHED;
    fs->detached_at = fs_now(fs);
    prefetch_retune(fs);
    retries_end(fs);
    opens_release_all(fs);
    directories_release_all(fs);
    fs->drain_timer.fire = check_drained;
    timer_defer(fs->timers, &fs->drain_timer);
}

bool fs_finished(const struct fs *fs)
{
    return fs->state == FS_FINISHED;
}

bool fs_destroy(struct fs *fs)
{
    bool all_told = fs->untold_losses == 0;
    timer_cancel(fs->timers, &fs->watchdog);
    timer_cancel(fs->timers, &fs->drain_timer);
    lock_queue_destroy(&fs->locks);
    tuning_unlisten(fs->tuning, &fs->listener);
    prefetch_forget(fs);
    meta_clear(&fs->meta);
    if (fs->cache)
        cache_destroy(fs->cache);
    free(fs);
    return all_told;
}
