/* The results of a measuring command, and the formats that they go out in. */
#pragma once

#include <getopt.h>
#include <sys/utsname.h>

#include "ctl/measure/workload_choice.h"
#include "ctl/mount/mount.h"
#include "ctl/render/document.h"

/* Raised when a field of the JSON goes away or changes its meaning. */
enum { REPORT_FORMAT_VERSION = 1 };

enum output_format { OUTPUT_JSON, OUTPUT_CSV, OUTPUT_HTML };
enum { OUTPUT_FORMATS = OUTPUT_HTML + 1, OUTPUT_OPTION_BASE = 0x1000 };

/* Null where a format is not wanted. "-" is standard output, in place of the text. */
struct outputs {
    const char *paths[OUTPUT_FORMATS];
};

/* For a command's table of long options. */
/* clang-format off */
#define OUTPUT_OPTIONS                                                                             \
    {"json", required_argument, NULL, OUTPUT_OPTION_BASE + OUTPUT_JSON},                           \
    {"csv", required_argument, NULL, OUTPUT_OPTION_BASE + OUTPUT_CSV},                             \
    {"html", required_argument, NULL, OUTPUT_OPTION_BASE + OUTPUT_HTML}
/* clang-format on */

/* False if `option`, from getopt_long, is none of OUTPUT_OPTIONS. */
bool outputs_take(struct outputs *outputs, int option, const char *argument);

struct report {
    const char *kind; /* The command's name. */
    struct outputs outputs;
    struct workload_choice choice; /* The command sets it, if it takes one. */
    struct mount mount;
    struct setting_list settings; /* As the mount had them at the start. */
    struct utsname system;
    char date[sizeof "2000-01-01T00:00:00Z"];
    nanos started;
    nanos elapsed; /* This and the next two are final only in report_write. */
    bool interrupted;
    bool model_on;                 /* At the start, or in any run. */
    struct measurement_list cells; /* For JSON and CSV. */
    json_t *findings;              /* An object for the command's own JSON fields. */
    struct document document;      /* For text and HTML. */
};

/*
 * Opens the mount at `path`, and finds an output that cannot be written before time is spent on
 * measuring. Needs report_close even if it fails.
 */
bool report_open(struct report *report, const char *kind, const char *path,
                 const struct outputs *outputs, struct error *error);
void report_close(struct report *report);

/*
 * Call once, after the runner has closed. Around the command's document it puts a title, warnings
 * (a model was on, the run was interrupted), the method, the settings and the versions.
 */
bool report_write(struct report *report, struct error *error);
