#include "ctl/report/json.h"

#include <stdlib.h>

#include "config.h"
#include "ctl/mount/distribution.h"
#include "ctl/render/escape.h"
#include "ctl/util/format.h"

json_t *settings_to_json(const struct setting_list *settings)
{
    json_t *object = json_object();
    for (size_t i = 0; i < settings->count; i++)
        json_object_set_new(object, settings->items[i].name, escape_json(settings->items[i].value));
    return object;
}

json_t *mount_to_json(const struct mount *mount, const struct setting_list *settings)
{
    return json_pack("{so so sb so}", "source", escape_json(mount->source), "mountpoint",
                     escape_json(mount->point), "read_only", mount->read_only, "settings",
                     settings_to_json(settings));
}

void print_json(json_t *value, size_t indent, FILE *out)
{
    json_dumpf(value, out, JSON_INDENT(indent) | JSON_REAL_PRECISION(9));
    fputc('\n', out);
    json_decref(value);
}

static json_t *words_to_json(char *const *words)
{
    json_t *array = json_array();
    for (; words && *words; words++)
        json_array_append_new(array, escape_json(*words));
    return array;
}

static json_t *estimate_to_json(struct estimate estimate)
{
    if (!estimate.count)
        return json_null();
    return json_pack("{sf sf sf sf}", "median", estimate.median, "low", estimate.low, "high",
                     estimate.high, "confidence", estimate.confidence);
}

static json_t *sizes_to_json(const struct snapshot *traffic, const char *layer)
{
    json_t *both = json_object();
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        struct sizes sizes = sizes_of(traffic, layer, direction_name(direction));
        json_t *array = json_array();
        for (const struct size_count *item = sizes.items; sizes.count--; item++)
            json_array_append_new(array,
                                  json_pack("{sI sb sI}", "size", (json_int_t)item->size, "exact",
                                            item->exact, "calls", (json_int_t)item->count));
        json_object_set_new(both, direction_name(direction), array);
        free(sizes.items);
    }
    return both;
}

static json_t *runs_to_json(const struct measurement *cell)
{
    json_t *array = json_array();
    for (size_t i = 0; i < cell->run_count; i++)
        json_array_append_new(array, json_pack("{sI sf}", "bytes", (json_int_t)cell->runs[i].bytes,
                                               "seconds", to_seconds(cell->runs[i].elapsed)));
    return array;
}

static void put_number(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)value));
}

static json_t *calls_to_json(const struct measurement *cell)
{
    json_t *object = json_object();
    for (enum proc proc = PROC_NULL; proc <= PROC_LAST; proc++)
        if (measurement_calls(cell, proc) > 0)
            json_object_set_new(object, proc_name(proc), json_real(measurement_calls(cell, proc)));
    return object;
}

static json_t *measurement_to_json(const struct measurement *cell)
{
    json_t *object = json_pack("{ss}", "workload", workload_name(cell->workload));
    if (cell->label)
        json_object_set_new(object, "label", escape_json(cell->label));
    if (cell->command)
        json_object_set_new(object, "command", words_to_json(cell->command));
    put_number(object, "rsize", cell->rpc_size[READING]);
    put_number(object, "wsize", cell->rpc_size[WRITING]);
    put_number(object, "block_size", cell->block_size);
    json_object_set_new(object, "settings", settings_to_json(&cell->settings));
    json_object_set_new(object, "bytes_per_second",
                        !workload_is_stream(cell->workload)
                            ? json_null()
                            : estimate_to_json(measurement_rate(cell)));
    json_object_set_new(object, "seconds", estimate_to_json(measurement_seconds(cell)));
    json_object_set_new(object, "runs", runs_to_json(cell));
    json_object_set_new(object, "rpc_sizes", sizes_to_json(&cell->traffic, "rpc"));
    json_object_set_new(object, "app_sizes", sizes_to_json(&cell->traffic, "app"));
    json_object_set_new(object, "sizes_differ", json_boolean(measurement_sizes_differ(cell)));
    json_object_set_new(object, "ramp", json_boolean(measurement_is_ramp(cell)));
    put_number(object, "streams", measurement_streams(cell));
    put_number(object, "disturbed_runs", cell->disturbed_runs);
    json_object_set_new(object, "rpcs_per_run", calls_to_json(cell));
    put_number(object, "commits", snapshot_get(&cell->traffic, "rpc.commit.calls"));
    put_number(object, "retransmissions", snapshot_retransmissions(&cell->traffic));
    json_object_set_new(object, "model_on", json_boolean(measurement_is_modelled(cell)));
    if (cell->reference_rate > 0)
        json_object_set_new(object, "reference_bytes_per_second", json_real(cell->reference_rate));
    if (cell->reference_note)
        json_object_set_new(object, "reference_note", escape_json(cell->reference_note));
    return object;
}

void report_print_json(const struct report *report, FILE *out)
{
    json_t *cells = json_array();
    for (size_t i = 0; i < report->cells.count; i++)
        json_array_append_new(cells, measurement_to_json(report->cells.items[i]));
    json_t *root = json_pack("{si ss ss}", "format_version", REPORT_FORMAT_VERSION, "kind",
                             report->kind, "nfschunkctl_version", PACKAGE_VERSION);
    json_object_set_new(root, "kernel", escape_json(report->system.release));
    json_object_set_new(root, "date", json_string(report->date));
    json_object_set_new(root, "elapsed_seconds", json_real(to_seconds(report->elapsed)));
    json_object_set_new(root, "interrupted", json_boolean(report->interrupted));
    json_object_set_new(root, "model_on", json_boolean(report->model_on));
    json_object_set_new(root, "warm", json_boolean(report->choice.warm));
    if (report->choice.trace)
        json_object_set_new(root, "trace", escape_json(report->choice.trace));
    if (report->choice.prepare)
        json_object_set_new(root, "prepare", escape_json(report->choice.prepare));
    json_object_set_new(root, "mount", mount_to_json(&report->mount, &report->settings));
    json_object_set(root, "findings", report->findings);
    json_object_set_new(root, "cells", cells);
    print_json(root, 2, out);
}
