#include "meta/name_cache.h"

#include <limits.h>
#include <stdlib.h>

/* About 8 MiB of names of ordinary length. */
enum { NAMES_MAX = 50000, NAME_BYTES_MAX = 2 * 1024 * 1024 };

struct name {
    UT_hash_handle hh;
    struct node *child;
    LIST_ENTRY(name) link; /* Among the child's. */
    char key[];
};

/* A directory drops all its names at once by taking a new generation; they then age out. */
struct key {
    char bytes[sizeof(uint64_t) + NAME_MAX];
    unsigned length;
};

static struct key key_of(const struct node *dir, const char *text)
{
    struct key key;
    size_t length = strnlen(text, NAME_MAX);
    memcpy(key.bytes, &dir->generation, sizeof dir->generation);
    memcpy(key.bytes + sizeof dir->generation, text, length);
    key.length = (unsigned)(sizeof dir->generation + length);
    return key;
}

static struct name *find(const struct node *dir, const char *text)
{
    struct key key = key_of(dir, text);
    struct name *name;
    HASH_FIND(hh, dir->fs->names, key.bytes, key.length, name);
    return name;
}

static void discard(struct fs *fs, struct name *name)
{
    if (name->child)
        LIST_REMOVE(name, link);
    fs->name_bytes -= name->hh.keylen;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds `name`. */
    HASH_DEL(fs->names, name);
    free(name);
}

bool names_find(struct node *dir, const char *text, struct node **child)
{
    const struct name *name = find(dir, text);
    *child = name ? name->child : NULL;
    return name != NULL;
}

void names_remove(struct node *dir, const char *text)
{
    struct name *name = find(dir, text);
    if (name)
        discard(dir->fs, name);
}

void names_set(struct node *dir, const char *text, struct node *child)
{
    struct fs *fs = dir->fs;
    if (child)
        node_place(child, dir, text);
    names_remove(dir, text);
    while (fs->names && (HASH_COUNT(fs->names) >= NAMES_MAX || fs->name_bytes > NAME_BYTES_MAX))
        discard(fs, fs->names);

    struct key key = key_of(dir, text);
    struct name *name = malloc(sizeof *name + key.length);
    if (!name)
        return;
    name->child = child;
    memcpy(name->key, key.bytes, key.length);
    HASH_ADD(hh, fs->names, key, key.length, name);
    if (!name->hh.tbl) {
        free(name);
        return;
    }
    fs->name_bytes += key.length;
    if (child)
        LIST_INSERT_HEAD(&child->names, name, link);
}

void names_forget(struct node *child)
{
    struct name *name;
    struct name *next;
    LIST_FOREACH_SAFE(name, &child->names, link, next)
        discard(child->fs, name);
}

void names_clear(struct fs *fs)
{
    while (fs->names)
        discard(fs, fs->names);
}
