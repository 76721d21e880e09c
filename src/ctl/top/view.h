/* One screen of `top`. */
#pragma once

#include "ctl/mount/mount.h"
#include "ctl/render/document.h"
#include "ctl/top/busiest.h"

struct top_look {
    struct setting_list settings;
    struct snapshot stats; /* With the timing. */
    char *activity;        /* Null if this user may not see it. */
    struct busy_list busy;
};

/* What happened between two looks, fitted to a screen of that size as far as may be. */
void top_view(const struct mount *mount, const struct top_look *before,
              const struct top_look *after, size_t columns, size_t lines,
              struct document *document);
