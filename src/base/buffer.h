/* Counted buffers for file data, and lists of pieces of them. */
#pragma once

#include <sys/uio.h>

#include "base/pool.h"

struct buffer {
    struct buffer_pool *pool;
    char *bytes;
    uint32_t references;
    uint32_t capacity;
    uint32_t filled; /* Bytes below this are in use, and never handed out again. */
    bool reserved;   /* `bytes` is not to be touched, and may yet move. */
};

struct buffer_place {
    struct buffer *buffer;
    uint32_t offset;
};

/* With one reference. Null if memory ran out. */
struct buffer *buffer_create(struct buffer_pool *pool, size_t capacity);
/* The same for data that comes later. It gets its memory from the first buffer_room. */
struct buffer *buffer_reserve(struct buffer_pool *pool, size_t capacity);
char *buffer_room(struct buffer_place place);
struct buffer *buffer_hold(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

/* Bytes gathered from buffers, with the references that keep them. All zero is empty. */
struct pieces {
    struct iovec *vectors;
    struct buffer **buffers;
    size_t count;
    size_t capacity;
};

/* `data` lies in `buffer`. False if memory ran out. */
bool pieces_add(struct pieces *pieces, struct buffer *buffer, char *data, size_t length);
void pieces_release(struct pieces *pieces);
/* Copies them to `to`, and returns the end of the copy. */
char *pieces_copy(const struct pieces *pieces, char *to);
