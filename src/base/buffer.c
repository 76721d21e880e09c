#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

static struct buffer *create(struct buffer_pool *pool, size_t capacity, bool reserved)
{
    struct buffer *buffer = pool_alloc(pool, sizeof *buffer);
    if (!buffer)
        return NULL;
    *buffer = (struct buffer){.pool = pool,
                              .bytes = (reserved ? pool_reserve : pool_alloc)(pool, capacity),
                              .references = 1,
                              .capacity = (uint32_t)capacity,
                              .reserved = reserved};
    if (buffer->bytes)
        return buffer;
    pool_free(pool, buffer, sizeof *buffer);
    return NULL;
}

struct buffer *buffer_create(struct buffer_pool *pool, size_t capacity)
{
    return create(pool, capacity, false);
}

struct buffer *buffer_reserve(struct buffer_pool *pool, size_t capacity)
{
    return create(pool, capacity, true);
}

char *buffer_room(struct buffer_place place)
{
    struct buffer *buffer = place.buffer;
    if (buffer->reserved)
        buffer->bytes = pool_occupy(buffer->pool, buffer->bytes, buffer->capacity);
    buffer->reserved = false;
    return buffer->bytes + place.offset;
}

struct buffer *buffer_hold(struct buffer *buffer)
{
    buffer->references++;
    return buffer;
}

void buffer_release(struct buffer *buffer)
{
    if (--buffer->references > 0)
        return;
    pool_free(buffer->pool, buffer->bytes, buffer->capacity);
    pool_free(buffer->pool, buffer, sizeof *buffer);
}

static bool pieces_grow(struct pieces *pieces)
{
    size_t capacity = pieces->capacity ? 2 * pieces->capacity : 2;
    struct iovec *vectors = reallocarray(pieces->vectors, capacity, sizeof(struct iovec));
    if (!vectors)
        return false;
    pieces->vectors = vectors;
    struct buffer **buffers = reallocarray(pieces->buffers, capacity, sizeof(struct buffer *));
    if (!buffers)
        return false;
    pieces->buffers = buffers;
    pieces->capacity = capacity;
    return true;
}

bool pieces_add(struct pieces *pieces, struct buffer *buffer, char *data, size_t length)
{
    if (pieces->count > 0 && pieces->buffers[pieces->count - 1] == buffer) {
        struct iovec *last = &pieces->vectors[pieces->count - 1];
        if ((char *)last->iov_base + last->iov_len == data) {
            last->iov_len += length;
            return true;
        }
    }
    if (pieces->count == pieces->capacity && !pieces_grow(pieces))
        return false;
    pieces->vectors[pieces->count] = (struct iovec){data, length};
    pieces->buffers[pieces->count++] = buffer_hold(buffer);
    return true;
}

void pieces_release(struct pieces *pieces)
{
    for (size_t i = 0; i < pieces->count; i++)
        buffer_release(pieces->buffers[i]);
    free(pieces->vectors);
    free(pieces->buffers);
    *pieces = (struct pieces){0};
}

char *pieces_copy(const struct pieces *pieces, char *to)
{
    for (size_t i = 0; i < pieces->count; i++)
        to = mempcpy(to, pieces->vectors[i].iov_base, pieces->vectors[i].iov_len);
    return to;
}
