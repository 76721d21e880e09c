#include "ctl/report/json.h"
#include "ctl/mount/distribution.h"
#include "ctl/stats/sample.h"

static json_t *latencies_to_json(const struct snapshot *stats)
{
    json_t *object = json_object();
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++) {
        const char *name = proc_name(proc);
        if (latency_quantile(stats, name, 1) > 0)
            json_object_set_new(object, name,
                                json_pack("{sf sf sf sf}", "mean",
                                          latency_mean(stats, name, "latency_us"), "p50",
                                          latency_quantile(stats, name, 0.5), "p90",
                                          latency_quantile(stats, name, 0.9), "p99",
                                          latency_quantile(stats, name, 0.99)));
    }
    return object;
}

json_t *sample_to_json(const struct sample *sample)
{
    const struct snapshot *stats = &sample->recent;
    return json_pack("{si ss sb so sO so}", "format_version", REPORT_FORMAT_VERSION, "kind",
                     "stats", "model_on", snapshot_get(stats, "model.on") != 0, "mount",
                     mount_to_json(sample->mount, &sample->settings), "stats", stats->values,
                     "latency_seconds", latencies_to_json(stats));
}
