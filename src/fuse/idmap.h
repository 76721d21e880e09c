/*
 * User and group ids between the kernel and the server, when we run in a user namespace.
 *
 * A namespace with a range of ids is like a machine of its own, and the server sees its ids. One
 * with a single id is a user in disguise, and the server sees who that user is outside.
 */
#pragma once

#include "base/cred.h"

enum { ID_RANGES_MAX = 340 }; /* The kernel's limit. */

struct id_range {
    uint32_t inside;
    uint32_t outside;
    uint32_t count;
};

struct idmap {
    struct id_range ranges[ID_RANGES_MAX];
    size_t count;
};

/* `path` is /proc/self/uid_map or gid_map. Without that file, every id stands for itself. */
void idmap_load(struct idmap *map, const char *path);

uint32_t idmap_to_server(const struct idmap *map, uint32_t id);
/* Always an id that the namespace has: the kernel refuses to change a file of any other owner. */
uint32_t idmap_from_server(const struct idmap *map, uint32_t id);
struct cred idmap_cred(const struct idmap *uids, const struct idmap *gids, const struct cred *cred);
