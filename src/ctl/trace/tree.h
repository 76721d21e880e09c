/*
 * What a recording has learnt of the mount's names. Each name in each directory gets the next
 * number, and the real one never leaves this memory. Functions take null for what is unknown, which
 * follows from dropped events, and then give null or 0.
 */
#pragma once

#include <sys/types.h>

#include "base/hash.h"
#include "ctl/trace/format.h"
#include "ctl/trace/order.h"

struct trace_object {
    struct trace_object *older;
    struct trace_entry *entry;  /* The first of those that lead here now. */
    struct trace_entry *origin; /* Where it was before the recording, or null. */
    uint8_t depth;              /* Of that place. */
    bool type_guessed;
    enum trace_type type;
    uint64_t size; /* When it was first seen. */
    uint64_t read_end;
    uint32_t handle; /* The latest that is still open on it, or 0. */
    struct trace_marks marks;
};

struct trace_entry {
    UT_hash_handle hh;
    struct trace_object *dir;
    uint32_t name;
    bool seen;                   /* It is too late to learn how it began. */
    struct trace_object *found;  /* What it led to before the recording. */
    struct trace_object *object; /* What it leads to now. */
    struct trace_entry *next;    /* Of that object's. */
    uint32_t path;
    uint32_t dir_path; /* That under which `path` was defined. */
    struct trace_marks marks;
    char key[];
};

struct trace_tree {
    struct trace_file *file; /* Gets the definitions of paths. */
    struct trace_entry *root;
    struct trace_entry *entries; /* By directory and real name, oldest first. */
    struct trace_object *objects;
    struct trace_object **nodes; /* By the mount's number. */
    size_t node_count;
    uint32_t last_name;
    uint32_t last_path;
};

void tree_init(struct trace_tree *tree, struct trace_file *file);
/* Writes what was found existing, and frees all. */
void tree_finish(struct trace_tree *tree);

struct trace_object *tree_node(const struct trace_tree *tree, uint32_t node);
struct trace_entry *tree_entry(struct trace_tree *tree, struct trace_object *dir, const char *name);
/* Null for the root. */
struct trace_entry *tree_parent(const struct trace_entry *entry);
uint32_t tree_path(struct trace_tree *tree, struct trace_entry *entry);

/* The entry exists. `node` and `mode` may be 0. */
void tree_see(struct trace_tree *tree, struct trace_entry *entry, uint32_t node, mode_t mode,
              uint64_t size);
/* The application has made it. */
void tree_make(struct trace_tree *tree, struct trace_entry *entry, uint32_t node, mode_t mode);
/* Makes the entry lead to `object`, or nowhere. */
void tree_point(struct trace_entry *entry, struct trace_object *object);
