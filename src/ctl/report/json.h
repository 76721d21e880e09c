/* The JSON forms of settings, mounts and reports. doc/nfschunkctl.1 lists their fields. */
#pragma once

#include "ctl/report/report.h"

json_t *settings_to_json(const struct setting_list *settings);
/* An object with the source, the mount point and the settings. */
json_t *mount_to_json(const struct mount *mount, const struct setting_list *settings);
/* Prints and releases it. `indent` 0 keeps it on one line. */
void print_json(json_t *value, size_t indent, FILE *out);

void report_print_json(const struct report *report, FILE *out);
