/* One look at a mount, and the formats of `stats` that show it. */
#pragma once

#include <stdio.h>

#include "ctl/mount/mount.h"
#include "ctl/render/document.h"

struct sample {
    const struct mount *mount;
    struct setting_list settings;
    struct snapshot total;  /* Since the mount or the last reset. */
    struct snapshot recent; /* Since the sample before; the first time, the same as `total`. */
};

void sample_view(const struct sample *sample, struct document *document);
json_t *sample_to_json(const struct sample *sample);
/* These two show totals, as their readers take the differences. */
void sample_print_mountstats(const struct sample *sample, FILE *out);
void samples_print_prometheus(const struct sample *samples, size_t count, FILE *out);
