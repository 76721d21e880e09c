#include "fuse/idmap.h"

#include <stdio.h>
#include <stdlib.h>

void idmap_load(struct idmap *map, const char *path)
{
    map->count = 0;
    FILE *file = fopen(path, "re");
    char line[64];
    while (file && map->count < ID_RANGES_MAX && fgets(line, sizeof line, file)) {
        struct id_range *range = &map->ranges[map->count++];
        char *next = line;
        range->inside = (uint32_t)strtoul(next, &next, 10);
        range->outside = (uint32_t)strtoul(next, &next, 10);
        range->count = (uint32_t)strtoul(next, &next, 10);
    }
    if (file)
        fclose(file);
    if (!map->count)
        map->ranges[map->count++] = (struct id_range){.count = UINT32_MAX};
}

static bool is_disguise(const struct idmap *map)
{
    return map->count == 1 && map->ranges[0].count == 1;
}

static bool has_id(const struct idmap *map, uint32_t id)
{
    for (size_t i = 0; i < map->count; i++)
        if (id - map->ranges[i].inside < map->ranges[i].count)
            return true;
    return false;
}

uint32_t idmap_to_server(const struct idmap *map, uint32_t id)
{
    return is_disguise(map) ? map->ranges[0].outside : id;
}

uint32_t idmap_from_server(const struct idmap *map, uint32_t id)
{
    if (has_id(map, id))
        return id;
    return has_id(map, NOBODY) ? NOBODY : map->ranges[0].inside;
}

struct cred idmap_cred(const struct idmap *uids, const struct idmap *gids, const struct cred *cred)
{
    struct cred mapped = *cred;
    mapped.uid = idmap_to_server(uids, cred->uid);
    mapped.gid = idmap_to_server(gids, cred->gid);
    if (is_disguise(gids))
        mapped.group_count = 0; /* The namespace hides what the other groups are. */
    return mapped;
}
