/* What is kept in memory of a trace that has been validated. Its events stay in the file. */
#pragma once

#include <limits.h>

#include "ctl/trace/format.h"

struct trace_path {
    uint32_t parent;
    uint32_t name;
    uint8_t depth;
};

/* What existed before the trace began. */
struct trace_found {
    uint32_t name;
    uint32_t parent; /* An index, and lower than its own. */
    uint8_t depth;
    enum trace_type type;
    uint64_t size;
    uint64_t filled; /* Nothing reads beyond it, so the rest may be a hole. */
};

struct trace_index {
    struct trace_path *paths; /* By number. */
    size_t path_count;
    struct trace_found *found; /* By rising name. The first is the root. */
    size_t found_count;
    uint64_t events;
    uint64_t dropped;
    uint64_t space; /* The most that a replay takes on the server. */
};

/* It must be freed after a failure too. */
bool trace_index_read(struct trace_index *index, struct trace_file *file, struct error *error);
void trace_index_free(struct trace_index *index);

/* Whether all its numbers are within bounds, where `earlier` events come before it. */
bool trace_event_valid(const struct trace_index *index, const struct trace_record *event,
                       uint64_t earlier);
/* Null if nothing was found under that name. */
const struct trace_found *trace_found_named(const struct trace_index *index, uint64_t name);

/* Relative, and made of nothing but "." and numbers. */
struct trace_path_text {
    char text[2 + TRACE_DEPTH_MAX * sizeof "16777216"];
};

const char *trace_path_text(const struct trace_index *index, uint32_t path,
                            struct trace_path_text *buffer);
const char *trace_found_text(const struct trace_index *index, const struct trace_found *found,
                             struct trace_path_text *buffer);
