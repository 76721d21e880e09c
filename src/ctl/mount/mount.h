/* A mount as seen from outside: found by any path in it, read and retuned through its root. */
#pragma once

#include <limits.h>

#include "ctl/mount/setting_list.h"
#include "ctl/mount/snapshot.h"

struct mount {
    char source[PATH_MAX];
    char point[PATH_MAX];
    char path[PATH_MAX]; /* What the user named, resolved. */
    bool read_only;
    int root; /* An open directory. */
};

struct mount_list {
    struct mount *items;
    size_t count;
};

bool mount_open(struct mount *mount, const char *path, struct error *error);
void mount_close(struct mount *mount);
/* Whether the mount is read-only, or the path names a file and so no place for scratch files. */
bool mount_only_reads(const struct mount *mount);

/* Opens each mount that this user may read. */
bool mount_list_open(struct mount_list *list, struct error *error);
void mount_list_close(struct mount_list *list);

bool mount_settings(const struct mount *mount, struct setting_list *settings, struct error *error);
bool mount_stats(const struct mount *mount, struct snapshot *stats, struct error *error);
/* The statistics together with the timing. */
bool mount_timing(const struct mount *mount, struct snapshot *stats, struct error *error);
/* The attribute's text, for the caller to free. It is null if this user may not see it. */
bool mount_activity(const struct mount *mount, char **text, struct error *error);
/* Likewise. It is null if the daemon is too old to have any. */
char *mount_decisions(const struct mount *mount);
/* All or nothing. On success, `error` is empty or holds the mount's warning of the settings now in
 * force. */
bool mount_set(const struct mount *mount, const struct setting_list *settings, struct error *error);
bool mount_action(const struct mount *mount, const char *action, struct error *error);
