#include "ctl/tune/latency_probe.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/timer.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"

#define PAUSE (5 * MILLISECOND)

enum { IDLE_PROBES = 5 };

struct prober {
    const struct mount *mount;
    const char *stream; /* The procedure that makes the load. */
    atomic_bool stop;
    double *seconds;
    size_t count;
};

static void probe_once(struct prober *prober)
{
    struct statvfs unused;
    nanos started = monotonic_now();
    if (fstatvfs(prober->mount->root, &unused) == 0)
        *APPEND(prober->seconds, prober->count) = to_seconds(monotonic_now() - started);
}

/* A wait in a queue would have hit any request at that time; a loss hits only the one. */
static struct small_latency summarize(struct prober *prober, bool queueing)
{
    struct small_latency latency = {0};
    if (prober->count) {
        latency.median = queueing
                             ? median_over_time(prober->seconds, prober->count, to_seconds(PAUSE))
                             : estimate_median(prober->seconds, prober->count).median;
        latency.worst = prober->seconds[prober->count - 1];
    }
    free(prober->seconds);
    return latency;
}

struct small_latency latency_probe_idle(const struct mount *mount)
{
    struct prober prober = {.mount = mount};
    for (size_t i = 0; i < IDLE_PROBES && !interrupted(); i++)
        probe_once(&prober);
    return summarize(&prober, false);
}

static uint64_t stream_calls(const struct prober *prober)
{
    struct snapshot stats = {0};
    struct error unused;
    mount_stats(prober->mount, &stats, &unused);
    uint64_t calls = snapshot_get(&stats, "rpc.%s.calls", prober->stream);
    snapshot_free(&stats);
    return calls;
}

/* Not before the stream has begun: the opening of its file is no load. */
static void *keep_probing(void *context)
{
    struct prober *prober = context;
    uint64_t before = stream_calls(prober);
    bool loaded = false;
    while (!prober->stop && sleep_until(monotonic_now() + PAUSE)) {
        loaded = loaded || stream_calls(prober) > before;
        if (loaded)
            probe_once(prober);
    }
    return NULL;
}

bool latency_probe_under_load(struct runner *runner, const struct mount *mount,
                              const struct measurement *model, const struct run_plan *plan,
                              struct small_latency *latency, struct error *error)
{
    struct prober prober = {.mount = mount, .stream = workload_name(model->workload)};
    pthread_t thread;
    int cause = thread_start(&thread, keep_probing, &prober);
    if (cause)
        return error_set(error, "cannot start a thread: %s", strerror(cause));
    struct measurement_list load = {0};
    struct measurement *cell = measurements_add(&load, model->workload);
    cell->settings = model->settings;
    cell->expected_rate = measurement_rate(model).median;
    cell->run_bytes = (uint64_t)(cell->expected_rate * to_seconds(plan->run_time)) + 1;
    cell->label = "small requests under load";
    bool ok = runner_measure(runner, load.items, 1, plan, error);
    prober.stop = true;
    pthread_join(thread, NULL);
    *latency = summarize(&prober, !measurement_is_lossy(model));
    measurements_free(&load);
    return ok;
}
