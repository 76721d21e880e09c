/* The server's name for an object. */
#pragma once

#include <string.h>

#include "base/util.h"

enum { HANDLE_MAX = 128 };

/* One that is kept for long may be cut off after `handle_size` bytes, so never assign one whole
 * from a pointer. */
struct handle {
    uint8_t length;
    uint8_t bytes[HANDLE_MAX];
};

static inline size_t handle_size(const struct handle *handle)
{
    return offsetof(struct handle, bytes) + handle->length;
}

static inline void handle_copy(struct handle *to, const struct handle *from)
{
    memcpy(to, from, handle_size(from));
}

static inline bool handle_equal(const struct handle *a, const struct handle *b)
{
    return a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
}
