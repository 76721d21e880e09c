#include "ctl/trace/tree.h"

#include <sys/stat.h>

#include "ctl/util/alloc.h"

static enum trace_type type_of(mode_t mode)
{
    return S_ISDIR(mode) ? TRACE_FOLDER : S_ISLNK(mode) ? TRACE_SYMBOLIC_LINK : TRACE_FILE;
}

static void describe(struct trace_object *object, mode_t mode, uint64_t size)
{
    object->type = type_of(mode);
    object->type_guessed = !mode;
    object->size = S_ISREG(mode) ? size : 0;
}

static struct trace_object *new_object(struct trace_tree *tree, mode_t mode, uint64_t size)
{
    struct trace_object *object = allocate(sizeof *object);
    describe(object, mode, size);
    object->older = tree->objects;
    return tree->objects = object;
}

static void bind_node(struct trace_tree *tree, uint32_t node, struct trace_object *object)
{
    while (tree->node_count <= node)
        *APPEND(tree->nodes, tree->node_count) = NULL;
    if (node)
        tree->nodes[node] = object;
}

void tree_init(struct trace_tree *tree, struct trace_file *file)
{
    *tree = (struct trace_tree){.file = file,
                                .root = allocate(sizeof *tree->root),
                                .last_name = TRACE_ROOT,
                                .last_path = TRACE_ROOT};
    tree->root->name = tree->root->path = TRACE_ROOT;
    tree_make(tree, tree->root, 1, S_IFDIR);
    tree->root->object->origin = tree->root;
}

void tree_finish(struct trace_tree *tree)
{
    struct trace_entry *entry = tree->entries;
    HASH_CLEAR(hh, tree->entries);
    for (const struct trace_entry *each = entry; each; each = each->hh.next) {
        const struct trace_object *found = each->found;
        if (found)
            trace_write(tree->file,
                        &(struct trace_record){.op = TRACE_FOUND,
                                               .flags = (uint8_t)found->type,
                                               .path = each->dir->origin->name,
                                               .other = each->name,
                                               .offset = min_u64(found->read_end, found->size),
                                               .length = found->size});
    }
    for (struct trace_entry *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
    for (struct trace_object *older; tree->objects; tree->objects = older) {
        older = tree->objects->older;
        free(tree->objects);
    }
    free(tree->root);
    free(tree->nodes);
}

struct trace_object *tree_node(const struct trace_tree *tree, uint32_t node)
{
    return node < tree->node_count ? tree->nodes[node] : NULL;
}

struct trace_entry *tree_entry(struct trace_tree *tree, struct trace_object *dir, const char *name)
{
    if (!dir || dir->type != TRACE_FOLDER)
        return NULL;
    uintptr_t address = (uintptr_t)dir;
    size_t length = sizeof address + strlen(name);
    struct trace_entry *entry = allocate(sizeof *entry + length + 1);
    memcpy(entry->key, &address, sizeof address);
    memcpy(entry->key + sizeof address, name, strlen(name) + 1);
    struct trace_entry *known;
    HASH_FIND(hh, tree->entries, entry->key, (unsigned)length, known);
    if (!known && tree->last_name < TRACE_NAMES_MAX)
        HASH_ADD(hh, tree->entries, key, (unsigned)length, entry);
    if (!entry->hh.tbl) {
        free(entry);
        return known;
    }
    entry->dir = dir;
    entry->name = ++tree->last_name;
    return entry;
}

struct trace_entry *tree_parent(const struct trace_entry *entry)
{
    return entry->dir ? entry->dir->entry : NULL;
}

uint32_t tree_path(struct trace_tree *tree, struct trace_entry *entry)
{
    struct trace_entry *chain[TRACE_DEPTH_MAX];
    size_t depth = 0;
    for (; entry != tree->root; entry = tree_parent(entry)) {
        if (!entry || depth == TRACE_DEPTH_MAX)
            return 0;
        chain[depth++] = entry;
    }
    uint32_t path = TRACE_ROOT;
    while (depth > 0) {
        entry = chain[--depth];
        if (entry->dir_path != path) {
            if (tree->last_path == TRACE_NAMES_MAX)
                return 0;
            trace_write(tree->file, &(struct trace_record){
                                        .op = TRACE_PATH, .path = path, .other = entry->name});
            entry->dir_path = path;
            entry->path = ++tree->last_path;
        }
        path = entry->path;
    }
    return path;
}

void tree_point(struct trace_entry *entry, struct trace_object *object)
{
    if (!entry)
        return;
    if (entry->object) {
        struct trace_entry **link = &entry->object->entry;
        while (*link != entry)
            link = &(*link)->next;
        *link = entry->next;
    }
    entry->seen = true;
    entry->object = object;
    if (object) {
        entry->next = object->entry;
        object->entry = entry;
    }
}

void tree_see(struct trace_tree *tree, struct trace_entry *entry, uint32_t node, mode_t mode,
              uint64_t size)
{
    if (!entry)
        return;
    if (entry->object && entry->object->type_guessed)
        describe(entry->object, mode, size);
    struct trace_object *object = tree_node(tree, node);
    if (!object && entry->object && entry->object->type == type_of(mode))
        object = entry->object;
    if (!object)
        object = new_object(tree, mode, size);
    bind_node(tree, node, object);
    /* A directory that another client has moved stays where the replay will have it. */
    if (object->type == TRACE_FOLDER && object->entry)
        return;
    if (!entry->seen && entry->dir->origin && entry->dir->depth < TRACE_DEPTH_MAX) {
        entry->found = object;
        if (!object->origin) {
            object->origin = entry;
            object->depth = (uint8_t)(entry->dir->depth + 1);
        }
    }
    tree_point(entry, object);
}

void tree_make(struct trace_tree *tree, struct trace_entry *entry, uint32_t node, mode_t mode)
{
    struct trace_object *object = new_object(tree, mode, 0);
    bind_node(tree, node, object);
    tree_point(entry, object);
}
