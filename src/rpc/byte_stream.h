/* The bytes of a connection, as they are or under TLS. Nothing here blocks. */
#pragma once

#include <sys/uio.h>

#include "base/units.h"

/* Each function returns 0, EAGAIN where it says so, or why the stream has ended. */
struct byte_stream {
    int fd;
    /* It holds bytes that the socket has not taken. Any `write`, even of nothing, sends more. */
    bool has_output;
    bool has_input; /* `read` has something to give that poll would not announce. */
    nanos cost;     /* Spent on protection. Its user may clear it. */
    /* Null for a plain one. Once the socket is connected, until it no longer gives EAGAIN. */
    int (*establish)(struct byte_stream *stream);
    /* At least one byte, or EAGAIN. */
    int (*read)(struct byte_stream *stream, const struct iovec *parts, size_t count, size_t *got);
    /* Optional: from now on, poll need not announce fewer bytes than these. */
    void (*await)(struct byte_stream *stream, size_t bytes);
    /* As many as there is room for, which may be none. */
    int (*write)(struct byte_stream *stream, const struct iovec *parts, size_t count,
                 size_t *taken);
    /* Null for a plain one. Leaves the socket open. */
    void (*destroy)(struct byte_stream *stream);
};
