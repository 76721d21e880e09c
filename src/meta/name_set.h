/* The names that may exist in a directory, as hashes. It errs only by saying that one may. */
#pragma once

#include "base/util.h"

/* All zero is empty. */
struct name_set {
    uint32_t *slots; /* 0 where free. */
    size_t capacity; /* A power of two. */
    size_t count;
};

/* False if memory ran out, after which the set proves nothing. */
bool name_set_add(struct name_set *set, const char *name);
/* Whether a server that has listed all of the set's names would fail to find this one. */
bool name_set_excludes(const struct name_set *set, const char *name);
void name_set_clear(struct name_set *set);

static inline size_t name_set_bytes(const struct name_set *set)
{
    return set->capacity * sizeof *set->slots;
}
