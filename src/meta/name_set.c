#include "meta/name_set.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FIRST_CAPACITY = 16 };

/* FNV-1a, without regard to case, which some servers ignore. */
static uint32_t hash_name(const char *name)
{
    uint32_t hash = UINT32_C(0x811c9dc5);
    for (; *name; name++)
        hash = (hash ^ ((unsigned char)*name | 0x20U)) * UINT32_C(0x01000193);
    hash ^= hash >> 16;
    return hash ? hash : 1;
}

/* The slot that has the hash, or else the free one where it belongs. */
static uint32_t *slot_for(const struct name_set *set, uint32_t hash)
{
    size_t index = hash & (set->capacity - 1);
    while (set->slots[index] && set->slots[index] != hash)
        index = (index + 1) & (set->capacity - 1);
    return &set->slots[index];
}

static bool grow(struct name_set *set)
{
    struct name_set larger = {.capacity = max_u64(2 * set->capacity, FIRST_CAPACITY),
                              .count = set->count};
    if (!(larger.slots = calloc(larger.capacity, sizeof *larger.slots)))
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->slots[i])
            *slot_for(&larger, set->slots[i]) = set->slots[i];
    free(set->slots);
    *set = larger;
    return true;
}

bool name_set_add(struct name_set *set, const char *name)
{
    if (set->count >= set->capacity / 2 && !grow(set))
        return false;
    uint32_t hash = hash_name(name);
    uint32_t *slot = slot_for(set, hash);
    set->count += !*slot;
    *slot = hash;
    return true;
}

/* Servers find names that they do not list: their snapshots, the short names of DOS, and other
 * spellings of what is not ASCII. */
static bool may_be_unlisted(const char *name)
{
    static const char *const hidden[] = {".snap", ".zfs", ".ckpt", ".vfs"};
    for (size_t i = 0; i < ARRAY_LENGTH(hidden); i++)
        if (strncasecmp(name, hidden[i], strlen(hidden[i])) == 0)
            return true;
    for (; *name; name++)
        if (*name == '~' || (unsigned char)*name >= 0x80)
            return true;
    return false;
}

bool name_set_excludes(const struct name_set *set, const char *name)
{
    return !may_be_unlisted(name) && !(set->count && *slot_for(set, hash_name(name)));
}

void name_set_clear(struct name_set *set)
{
    free(set->slots);
    *set = (struct name_set){0};
}
