#include "meta/name_cache.h"

#include <limits.h>
#include <stdlib.h>

/* About 8 MiB of names of ordinary length. */
enum { NAMES_MAX = 50000, NAME_BYTES_MAX = 2 * 1024 * 1024 };

struct cached_name {
    UT_hash_handle hh;
    struct node *child;
    LIST_ENTRY(cached_name) link; /* Among the child's. */
    char key[];
};

/* A directory drops all its names at once by taking a new generation; they then age out. */
struct name_key {
    char bytes[sizeof(uint64_t) + NAME_MAX];
    unsigned length;
};

static struct name_key key_of(const struct node *dir, const char *text)
{
    struct name_key key;
    size_t length = strnlen(text, NAME_MAX);
    memcpy(key.bytes, &dir->generation, sizeof dir->generation);
    memcpy(key.bytes + sizeof dir->generation, text, length);
    key.length = (unsigned)(sizeof dir->generation + length);
    return key;
}

static struct cached_name *find(const struct node *dir, const char *text)
{
    struct name_key key = key_of(dir, text);
    struct cached_name *name;
    HASH_FIND(hh, dir->meta->names, key.bytes, key.length, name);
    return name;
}

static void discard(struct meta *meta, struct cached_name *name)
{
    if (name->child)
        LIST_REMOVE(name, link);
    meta->name_bytes -= name->hh.keylen;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds `name`. */
    HASH_DEL(meta->names, name);
    free(name);
}

bool names_find(struct node *dir, const char *text, struct node **child)
{
    const struct cached_name *name = find(dir, text);
    *child = name ? name->child : NULL;
    return name != NULL;
}

void names_remove(struct node *dir, const char *text)
{
    struct cached_name *name = find(dir, text);
    if (name)
        discard(dir->meta, name);
}

void names_set(struct node *dir, const char *text, struct node *child)
{
    struct meta *meta = dir->meta;
    names_remove(dir, text);
    while (meta->names &&
           (HASH_COUNT(meta->names) >= NAMES_MAX || meta->name_bytes > NAME_BYTES_MAX))
        discard(meta, meta->names);

    struct name_key key = key_of(dir, text);
    struct cached_name *name = malloc(sizeof *name + key.length);
    if (!name)
        return;
    name->child = child;
    memcpy(name->key, key.bytes, key.length);
    HASH_ADD(hh, meta->names, key, key.length, name);
    if (!name->hh.tbl) {
        free(name);
        return;
    }
    meta->name_bytes += key.length;
    if (child)
        LIST_INSERT_HEAD(&child->names, name, link);
}

void names_forget(struct node *child)
{
    struct cached_name *name;
    struct cached_name *next;
    LIST_FOREACH_SAFE(name, &child->names, link, next)
        discard(child->meta, name);
}

void names_clear(struct meta *meta)
{
    while (meta->names)
        discard(meta, meta->names);
}
