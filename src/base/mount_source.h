/* Where to mount from: host:/path, [v6]:/path or nfs://host[:port]/path. */
#pragma once

#include "base/error.h"

enum {
    SOURCE_HOST_MAX = 255,  /* The longest name in the DNS. */
    SOURCE_PATH_MAX = 1024, /* The longest path in the MOUNT protocol. */
};

struct mount_source {
    char host[SOURCE_HOST_MAX + 1]; /* Without brackets. */
    char path[SOURCE_PATH_MAX + 1];
    uint16_t port; /* 0 unless a URL names one. */
};

bool mount_source_parse(const char *text, struct mount_source *source, struct error *error);
