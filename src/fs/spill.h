/* An unnamed local file for the data of writes that must wait for memory. */
#pragma once

#include "base/util.h"

/* All zero is empty. */
struct spill {
    int fd; /* Open while `count` is not 0. */
    size_t count;
    uint64_t end;
    bool warned;
};

struct spilled {
    uint64_t offset;
    size_t length;
    char *memory; /* Where the file could not take the data. */
};

/* False if memory ran out too. */
bool spill_put(struct spill *spill, struct spilled *spilled, const char *data, size_t length);
/* The data, for the caller to free. Null, with errno set, if it cannot be had. */
char *spill_take(struct spill *spill, struct spilled *spilled);
void spill_discard(struct spill *spill, struct spilled *spilled);
