/* One mount with all its layers, wired as the daemon wires them. */
#include "../server/network.h"
#include "../v4_client.h"
#include "cache/internal.h"
#include "fs/operation.h"
#include "model.h"

#define STOP_POLL (10 * MILLISECOND)
#define NOTICE_PATIENCE SECOND
#define CROWD_BYTES (512 * MIB)

static struct sim_mount *mount_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct sim_mount, backend);
}

static void submit(struct backend *backend, struct call *call)
{
    struct backend *v4 = mount_of(backend)->v4;
    if (speaks_v4)
        v4->submit(v4, call);
    else if (!nlm_client_take(&mount_of(backend)->locks, call))
        nfs_client_submit(&mount_of(backend)->client, call);
}

static void set_listener(struct backend *backend, struct backend_events *events)
{
    mount_of(backend)->listener = events;
}

static bool quiet(struct backend *backend)
{
    struct backend *v4 = mount_of(backend)->v4;
    return speaks_v4 ? v4->quiet(v4) : nlm_client_quiet(&mount_of(backend)->locks);
}

static void abort_calls(struct backend *backend)
{
    struct backend *v4 = mount_of(backend)->v4;
    if (speaks_v4) {
        v4->abort(v4);
        return;
    }
    rpc_client_abort(&mount_of(backend)->client.rpc);
    rpc_client_abort(&mount_of(backend)->locks.service.rpc);
}

static void interrupted(struct rpc_client *rpc)
{
    nlm_client_nfs_interrupted(&CONTAINER_OF(rpc, struct sim_mount, client.rpc)->locks);
}

static void recovery_began(struct backend_events *events)
{
    struct backend_events *listener = CONTAINER_OF(events, struct sim_mount, events)->listener;
    listener->recovery_began(listener);
}

static void recovery_ended(struct backend_events *events)
{
    struct backend_events *listener = CONTAINER_OF(events, struct sim_mount, events)->listener;
    listener->recovery_ended(listener);
}

static void state_lost(struct backend_events *events, struct open_state *state,
                       const struct lock_request *lock)
{
    struct sim_mount *mount = CONTAINER_OF(events, struct sim_mount, events);
    if (!server_has_crashed && !halted && !server_ended_state(mount->index))
        fail_seed("mount %u gives a lock up, though the server has run all along", mount->index);
    mount->lost_lock = true;
    mount->listener->state_lost(mount->listener, state, lock);
}

/* The lock service counts as found, since the search for it would ask a portmapper. */
static void start_v3(struct sim_mount *mount, bool datagrams)
{
    struct rpc_retry_policy policy = draw_policy(datagrams);
    nfs_client_init(&mount->client, 3, &policy, network_dialer(mount->index, datagrams), &timers,
                    &mount->stats);
    mount->client.rpc.interrupted = interrupted;
    mount->server.options.host = policy.server;
    nlm_client_init(&mount->locks, &mount->client, &mount->server);
    struct nlm_service *service = &mount->locks.service;
    service->presence = NLM_FOUND;
    service->host_state = 1;
    service->rpc.dialer = network_dialer(mount->index, datagrams && one_in(2));
    policy.connections = 1;
    rpc_client_set_policy(&service->rpc, &policy);
    mount->locks.recovery.events = &mount->events;
}

static void start_backend(struct sim_mount *mount, bool datagrams)
{
    if (speaks_v4) {
        mount->v4 = v4_client_start(mount->index, &mount->stats);
        mount->v4->listen(mount->v4, &mount->events);
    } else {
        start_v3(mount, datagrams);
    }
    mount->events = (struct backend_events){recovery_began, recovery_ended, state_lost};
    mount->backend = (struct backend){
        .submit = submit, .listen = set_listener, .quiet = quiet, .abort = abort_calls};
}

static void draw_options(struct fs_options *options, unsigned index)
{
    *options = (struct fs_options){
        .source = "simulated:/", .mountpoint = index ? "/b" : "/a", .owner.uid = 1000 + index};
    options->many_users = one_in(4);
    options->sync = one_in(16);
    options->rdirplus = !one_in(4);
}

static void draw_cache_rules(struct tunables *values)
{
    values->lookupcache = one_in(2) ? LOOKUPCACHE_ALL : (enum lookupcache)draw(3);
    nanos unit = one_in(8) ? 0 : one_in(2) ? SECOND : 50 * MILLISECOND;
    values->acregmin = 3 * unit;
    values->acdirmin = 30 * unit;
    values->acregmax = values->acdirmax = 60 * unit;
}

/* The cache rules stay as they are, since results are judged by them. */
static struct tunables draw_mount_tunables(const struct tunables *rules)
{
    struct tunables values = tunables_default();
    for (const char *const *name = actimeo_parts; *name; name++)
        tunables_copy(&values, rules, tunable_bit(tunable_find(*name)));
    values.lookupcache = rules->lookupcache;
    draw_tunables(&values, extent);
    values.cto = keeps_cto ? CTO_ON : CTO_OFF;
    values.prefetch = one_in(8) ? PREFETCH_OFF : PREFETCH_AUTO;
    values.pagecache = one_in(2) ? SWITCH_AUTO : (enum auto_switch)draw(3);
    return values;
}

void mount_start(struct sim_mount *mount, unsigned index, bool datagrams)
{
    static const struct server_limits limits = {MIB, MIB, MIB, MIB, INT64_MAX, 255};
    memset(mount, 0, sizeof *mount);
    mount->index = index;
    stats_init(&mount->stats, timers.fake_now);
    start_backend(mount, datagrams);
    draw_options(&mount->options, index);
    struct tunables rules = tunables_default();
    draw_cache_rules(&rules);
    struct tunables asked = draw_mount_tunables(&rules);
    tuning_init(&mount->tuning, &asked, &limits);

    struct fake_kernel *kernel = &mount->kernel;
    fake_kernel_init(kernel);
    kernel->cred = mount->options.owner;
    kernel->page_size = page_size;
    kernel->checks_mtime = asked.acregmax == 0;
    kernel->lists_plus = mount->options.rdirplus;
    kernel->shows_calls = !one_in(3);
    kernel->old = kernel->kernel.drops_refused_entries = one_in(2);
    kernel->kernel.maps_direct_files = !kernel->old && one_in(2);

    struct fs_parts parts = {&timers, &mount->backend, &mount->tuning, &mount->stats};
    struct handle root = object_handle(server_root());
    mount->fs = fs_start(&mount->options, &parts, &kernel->kernel, &root, &server_root()->attr);
    fake_kernel_mount(kernel, mount->fs);
}

void mount_retune(struct sim_mount *mount)
{
    struct tunables values = draw_mount_tunables(&mount->tuning.values);
    struct error error;
    if (!tuning_apply(&mount->tuning, &values, &error))
        fail_seed("%s", error.text);
    totals->retunes++;
}

static void end_shortage(struct timer *timer)
{
    struct cache *cache = CONTAINER_OF(timer, struct sim_mount, shortage)->fs->cache;
    cache->store.pool->used -= CROWD_BYTES;
    cache->store.advances -= CROWD_BYTES;
    cache->store.advances_repaid = true;
    cache_wake(cache);
}

void mount_run_short(struct sim_mount *mount)
{
    if (timer_armed(&mount->shortage))
        return;
    mount->fs->cache->store.pool->used += CROWD_BYTES;
    mount->fs->cache->store.advances += CROWD_BYTES;
    mount->shortage.fire = end_shortage;
    arm_after(&mount->shortage, (nanos)draw(4 * SECOND));
}

bool mount_is_truncating(const struct sim_mount *mount)
{
    const struct fs_op *op;
    TAILQ_FOREACH(op, &mount->fs->ops, link)
        if (op->call.op == OP_SETATTR)
            return true;
    return false;
}

void mount_stop(struct sim_mount *mount, bool gives_up)
{
    nanos began = timers.fake_now;
    fs_stop(mount->fs);
    if (gives_up)
        abort_calls(&mount->backend);
    while (mount->kernel.notices) {
        if (timers.fake_now - began > NOTICE_PATIENCE)
            fs_abandon_callers(mount->fs);
        thread_sleep(STOP_POLL);
    }
    fs_detach(mount->fs);
    mount->kernel.fs = NULL;
    while (!fs_finished(mount->fs) || timer_armed(&mount->shortage))
        thread_sleep(STOP_POLL);
}

/* fs_destroy frees each node whatever holds it, and so would hide a hold that was never let go. */
static void check_holds(const struct sim_mount *mount)
{
    for (const struct node *node = mount->fs->meta.nodes; node; node = node->hh.next) {
        unsigned holds = (node == fs_root(mount->fs)) + (node->unsynced_error != 0);
        const struct node *child;
        LIST_FOREACH(child, &node->children, sibling)
            holds++;
        if (node->holds != holds || node->attrs.changing || node->removals ||
            (!holds && !node->lookups))
            fail_seed("mount %u: %s has %u holds for %u, %u changes and %u removals", mount->index,
                      node_path(node).text, node->holds, holds, node->attrs.changing,
                      node->removals);
    }
}

void mount_check_lookups(const struct sim_mount *mount)
{
    for (const struct node *node = mount->fs->meta.nodes; node; node = node->hh.next)
        if (node->lookups != fake_kernel_lookups(&mount->kernel, node))
            fail_seed("mount %u: the kernel has another count of lookups for %s", mount->index,
                      node_path(node).text);
}

static void close_v3(struct sim_mount *mount)
{
    nlm_client_close(&mount->locks);
    if (mount->stats.now.rpcs_in_flight || mount->client.opens)
        fail_seed("mount %u: calls or open states are left over", mount->index);
    nfs_client_close(&mount->client);
}

bool mount_destroy(struct sim_mount *mount)
{
    check_holds(mount);
    fake_kernel_destroy(&mount->kernel);
    bool all_told = fs_destroy(mount->fs);
    const struct stats *stats = &mount->stats;
    if (speaks_v4)
        v4_client_close(mount->v4);
    else
        close_v3(mount);
    if (stats->now.cache_bytes || stats->now.nodes)
        fail_seed("mount %u: memory or nodes are left over", mount->index);
    totals->guesses += stats->count.prefetch_files.used + stats->count.prefetch_listings.used;
    totals->kept_listings += stats->count.listing_hits;
    totals->deferred_setattrs += stats->count.setattrs_deferred;
    totals->rewritten_bytes += stats->count.rewritten_bytes;
    return all_told;
}
