#include <stdlib.h>

#include "base/timer.h"
#include "ctl/command.h"
#include "ctl/render/render.h"
#include "ctl/report/json.h"
#include "ctl/stats/sample.h"
#include "ctl/stats/schedule.h"
#include "ctl/util/alloc.h"
#include "ctl/util/interrupt.h"

enum stats_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_PROMETHEUS, FORMAT_MOUNTSTATS };

struct stats_options {
    enum stats_format format;
    const char *path; /* Null for all mounts. */
    struct schedule schedule;
};

static bool parse_options(int argc, char **argv, struct stats_options *options, struct error *error)
{
    static const struct option flags[] = {
        {"json", no_argument, NULL, FORMAT_JSON},
        {"prometheus", no_argument, NULL, FORMAT_PROMETHEUS},
        {"mountstats", no_argument, NULL, FORMAT_MOUNTSTATS},
        {0},
    };
    for (int option; (option = next_option(argc, argv, flags)) != -1;) {
        if (options->format != FORMAT_TEXT)
            return error_set(error, "choose one of --json, --prometheus and --mountstats");
        options->format = (enum stats_format)option;
    }
    for (int i = optind; i < argc; i++)
        if (!schedule_take_operand(&options->schedule, &options->path, argv[i], error))
            return false;
    if (!options->schedule.interval)
        options->schedule.count = 1;
    return true;
}

/* Mounts are open only for a moment each time, so that watching one does not keep it busy. */
static bool open_mounts(const struct stats_options *options, struct mount_list *mounts,
                        struct error *error)
{
    *mounts = (struct mount_list){0};
    if (options->path)
        return mount_open(APPEND(mounts->items, mounts->count), options->path, error);
    /* A collector should report an empty set, and not a failure. */
    return mount_list_open(mounts, error) && (mounts->count || options->format != FORMAT_TEXT ||
                                              error_set(error, "there is no nfschunkfs mount"));
}

/* `history` has the previous totals of each mount point. */
static bool take_sample(const struct mount *mount, json_t *history, struct sample *sample,
                        struct error *error)
{
    sample->mount = mount;
    if (!mount_settings(mount, &sample->settings, error) ||
        !mount_stats(mount, &sample->total, error))
        return false;
    struct snapshot before = {json_object_get(history, mount->point)};
    bool remounted =
        snapshot_get(&sample->total, "time.mounted_us") < snapshot_get(&before, "time.mounted_us");
    sample->recent = snapshot_since(remounted ? &(struct snapshot){0} : &before, &sample->total);
    json_object_set_nocheck(history, mount->point, sample->total.values);
    return true;
}

static void print_samples(enum stats_format format, const struct sample *samples, size_t count)
{
    struct document document;
    document_init(&document);
    if (format == FORMAT_PROMETHEUS)
        samples_print_prometheus(samples, count, stdout);
    for (size_t i = 0; i < count; i++) {
        if (format == FORMAT_JSON)
            print_json(sample_to_json(&samples[i]), 0, stdout);
        else if (format == FORMAT_MOUNTSTATS)
            sample_print_mountstats(&samples[i], stdout);
        else if (format == FORMAT_TEXT)
            sample_view(&samples[i], &document);
    }
    print_document(&document);
    document_free(&document);
}

static bool report_once(const struct stats_options *options, json_t *history, struct error *error)
{
    struct mount_list mounts;
    bool ok = open_mounts(options, &mounts, error);
    struct sample *samples = allocate(mounts.count * sizeof *samples);
    for (size_t i = 0; ok && i < mounts.count; i++)
        ok = take_sample(&mounts.items[i], history, &samples[i], error);
    if (ok)
        print_samples(options->format, samples, mounts.count);
    for (size_t i = 0; i < mounts.count; i++) {
        snapshot_free(&samples[i].total);
        snapshot_free(&samples[i].recent);
    }
    free(samples);
    mount_list_close(&mounts);
    return ok;
}

int command_stats(int argc, char **argv)
{
    struct error error;
    struct stats_options options = {0};
    if (!parse_options(argc, argv, &options, &error))
        return usage_error("%s", error.text);
    /* Resolving a deep path again would need the server, and add to what is counted. */
    struct mount first;
    if (options.path) {
        if (!mount_open(&first, options.path, &error))
            return exit_status(false, &error);
        mount_close(&first);
        options.path = first.point;
    }
    json_t *history = json_object();
    nanos due = monotonic_now();
    bool ok;
    while ((ok = report_once(&options, history, &error)) && fflush(stdout) == 0 &&
           (!options.schedule.count || --options.schedule.count)) {
        due = max_i64(due + options.schedule.interval, monotonic_now());
        sleep_until(due);
        if (options.format == FORMAT_TEXT)
            putchar('\n');
    }
    json_decref(history);
    return exit_status(ok, &error);
}
