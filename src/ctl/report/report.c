#include "ctl/report/report.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/timer.h"
#include "config.h"
#include "ctl/render/render.h"
#include "ctl/report/common_views.h"
#include "ctl/report/csv.h"
#include "ctl/report/json.h"
#include "ctl/util/alloc.h"
#include "ctl/util/format.h"
#include "ctl/util/interrupt.h"

bool outputs_take(struct outputs *outputs, int option, const char *argument)
{
    int format = option - OUTPUT_OPTION_BASE;
    if (format < 0 || format >= OUTPUT_FORMATS)
        return false;
    outputs->paths[format] = argument;
    return true;
}

static bool is_stdout(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool can_write(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        errno = EISDIR;
        return !S_ISDIR(status.st_mode) && access(path, W_OK) == 0;
    }
    if (errno != ENOENT || !*path)
        return false;
    char *copy = text_printf("%s", path);
    bool ok = access(dirname(copy), W_OK | X_OK) == 0;
    free(copy);
    return ok;
}

static bool outputs_check(const struct outputs *outputs, struct error *error)
{
    for (size_t i = 0; i < OUTPUT_FORMATS; i++) {
        const char *path = outputs->paths[i];
        for (size_t j = 0; path && j < i; j++)
            if (outputs->paths[j] && strcmp(outputs->paths[j], path) == 0)
                return error_set(error, "two formats cannot both go to '%s'", path);
        if (path && !is_stdout(path) && !can_write(path))
            return error_set(error, "cannot write '%s': %s", path, strerror(errno));
    }
    return true;
}

bool report_open(struct report *report, const char *kind, const char *path,
                 const struct outputs *outputs, struct error *error)
{
    *report = (struct report){.kind = kind,
                              .outputs = *outputs,
                              .mount.root = -1,
                              .started = monotonic_now(),
                              .findings = json_object()};
    document_init(&report->document);
    uname(&report->system);
    time_t now = time(NULL);
    struct tm parts;
    strftime(report->date, sizeof report->date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    struct snapshot stats;
    struct mount *mount = &report->mount;
    if (!outputs_check(outputs, error) || !mount_open(mount, path, error) ||
        !mount_settings(mount, &report->settings, error) || !mount_stats(mount, &stats, error))
        return false;
    report->model_on = snapshot_get(&stats, "model.on") != 0;
    snapshot_free(&stats);
    return true;
}

void report_close(struct report *report)
{
    mount_close(&report->mount);
    measurements_free(&report->cells);
    json_decref(report->findings);
    document_free(&report->document);
}

static bool file_limited_runs(const struct report *report)
{
    struct stat status;
    if (stat(report->mount.path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    for (size_t i = 0; i < report->cells.count; i++) {
        const struct measurement *cell = report->cells.items[i];
        if (workload_is_stream(cell->workload) && !cell->file_size && cell->run_count &&
            cell->runs[0].bytes + measurement_rpc_size(cell) > (uint64_t)status.st_size)
            return true;
    }
    return false;
}

static void add_opening(struct report *report, const char *profile)
{
    struct document opening;
    document_init(&opening);
    document_add(&opening, BLOCK_TITLE, "nfschunkctl %s: %s on %s", report->kind,
                 report->mount.source, report->mount.point);
    if (report->model_on)
        view_model_warning(&opening, profile);
    if (file_limited_runs(report))
        document_add(&opening, BLOCK_WARNING,
                     "The file was too short for some runs: a larger one gives truer figures.");
    if (report->interrupted)
        document_add(&opening, BLOCK_WARNING, "Interrupted, so these results are incomplete.");
    STAILQ_CONCAT(&opening.blocks, &report->document.blocks);
    STAILQ_CONCAT(&report->document.blocks, &opening.blocks);
}

static void add_method(struct document *document, const struct workload_choice *choice)
{
    document->html_only = false;
    document_add(
        document, BLOCK_PARAGRAPH,
        "%s The server's cache is not controlled: reads may come from its memory.",
        choice->warm ? "The client's caches were kept from run to run."
        : workload_choice_is_streams(choice)
            ? "The client's cached data was dropped before each run, and a write's time includes "
              "its COMMIT."
            : "The client's caches of data, names and attributes were dropped before each run.");
    if (choice->prepare)
        document_add(document, BLOCK_PARAGRAPH, "Before each run, untimed: %s", choice->prepare);
    document->html_only = true;
    document_add(document, BLOCK_PARAGRAPH,
                 "The data is incompressible. Unless a file size was given, the rate of a "
                 "sequential stream is that of its steady state, without the ramp at its start. "
                 "Repeats of different cells are interleaved. A figure "
                 "is the median of its runs, and its interval is taken from their ranks: it holds "
                 "the true median with 95%% confidence from six runs on, and less below that.");
}

static void add_settings(struct report *report)
{
    struct document *document = &report->document;
    document_add(document, BLOCK_HEADING, "Settings and versions");
    document_add(document, BLOCK_PARAGRAPH,
                 "Measured at %s in %s, by nfschunkctl " PACKAGE_VERSION " on %s %s (%s). "
                 "The mount had these settings, except where a cell names its own.",
                 report->date, format_seconds(to_seconds(report->elapsed)).text,
                 report->system.sysname, report->system.release, report->system.machine);
    char *settings = NULL;
    for (size_t i = 0; i < report->settings.count; i++) {
        const struct setting *item = &report->settings.items[i];
        const struct tunable *tunable = tunable_find(item->name);
        if (!tunable || !tunable->of_model || report->model_on)
            text_append(&settings, " ", "%s=%s", item->name, item->value);
    }
    document_add(document, BLOCK_CODE, "%s", settings ? settings : "");
    free(settings);
}

static bool write_format(const struct report *report, enum output_format format, const char *path)
{
    FILE *out = is_stdout(path) ? stdout : fopen(path, "we");
    if (!out)
        return false;
    if (format == OUTPUT_JSON)
        report_print_json(report, out);
    else if (format == OUTPUT_CSV)
        report_print_csv(report, out);
    else
        render_html(&report->document, out);
    bool ok = fflush(out) == 0 && !ferror(out);
    return (out == stdout || fclose(out) == 0) && ok;
}

bool report_write(struct report *report, struct error *error)
{
    report->elapsed = monotonic_now() - report->started;
    report->interrupted = interrupted();
    const char *profile = report->model_on ? settings_get(&report->settings, "profile") : NULL;
    for (size_t i = 0; i < report->cells.count; i++) {
        const struct measurement *cell = report->cells.items[i];
        report->model_on |= measurement_is_modelled(cell);
        if (settings_get(&cell->settings, "profile"))
            profile = NULL;
    }
    add_opening(report, profile);
    add_method(&report->document, &report->choice);
    add_settings(report);

    /* Files come first: a reader of the text may go away, and take this process with it. */
    bool ok = true;
    bool text_wanted = true;
    for (enum output_format format = OUTPUT_JSON; format <= OUTPUT_HTML; format++) {
        const char *path = report->outputs.paths[format];
        text_wanted &= !is_stdout(path);
        if (path && !write_format(report, format, path))
            ok = error_set(error, "cannot write '%s': %s", path, strerror(errno));
    }
    if (text_wanted)
        print_document(&report->document);
    return ok;
}
