/* The files and processes of a mount's `activity` attribute. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct busy_row {
    bool is_file;
    uint64_t serial;
    pid_t process;
    uint64_t requests;
    uint64_t bytes_read;
    uint64_t bytes_written;
    uint64_t waited_us;
    const char *name; /* Any bytes, within the text that was parsed. */
};

/* Free `items` when done. */
struct busy_list {
    struct busy_row *items;
    size_t count;
};

/* `text` has records that each end with a null byte, and then another. */
struct busy_list busy_parse(const char *text);
/* The files, or the processes with their threads added up, that were busy in between: busiest
 * first. */
struct busy_list busy_since(const struct busy_list *before, const struct busy_list *after,
                            bool files);
