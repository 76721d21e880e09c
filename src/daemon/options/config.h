/* What to mount and how: a source and its options, with every default filled in. */
#pragma once

#include "base/mount_source.h"
#include "daemon/options/parse.h"
#include "fs/options.h"
#include "nfs/nfs.h"

struct mount_request {
    const char *source;
    const char *mountpoint;
    const char *options;
    bool by_helper; /* Through mount(8), where the defaults are those of the kernel's client. */
    struct cred user;
};

/* It points into itself and at the request's strings, so it cannot be copied. */
struct mount_config {
    struct mount_source source;
    struct options options;
    struct nfs_options nfs;
    struct fs_options fs;
    char fuse_options[sizeof((struct options *)0)->forwarded + 128];
};

bool config_make(const struct mount_request *request, struct mount_config *config,
                 struct error *error);
/* The part of `settings` that is fixed at mount time, with what was agreed with the server. */
void config_print_settings(const struct mount_config *config, const struct nfs_export *export,
                           FILE *out);
