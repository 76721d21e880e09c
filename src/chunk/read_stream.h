/* Tells sequential reading from random, and sizes the readahead window. */
#pragma once

#include "base/range.h"
#include "settings/table.h"

/* Threads that share one descriptor may each read a part of the file in order. */
enum { STREAMS_PER_READER = 8 };

struct stream {
    uint64_t id;       /* Changes when the slot is reused. 0 while it is empty. */
    uint64_t used;     /* For replacing the least recently used. */
    uint64_t position; /* The end of the furthest read. */
    uint64_t stride;   /* The length of the latest read. */
    uint64_t frontier; /* The end of the furthest READ: the next one starts here. */
    uint64_t window;   /* The automatic readahead. */
    unsigned followed; /* How many reads have continued the first. */
    bool sequential;
};

/* All zero has seen no read. */
struct streams {
    struct stream slots[STREAMS_PER_READER];
    uint64_t reads;
};

/* Accounts for a read, and returns the stream that it continues or starts. */
struct stream *streams_follow(struct streams *streams, struct range read);
/* The reader had to wait, so the window grows, up to `share`. */
void stream_stalled(struct stream *stream, uint64_t rsize, uint64_t share);
/* The reader did not have to wait, so the window falls to `enough`. If that is a limit at all, the
 * window shrinks further while the link waits for the reader. */
void stream_served(struct stream *stream, uint64_t enough, bool link_idle);
/* What is due for readahead. `share` is the memory that the stream may use. */
struct range stream_ahead(const struct stream *stream, const struct tunables *tunables,
                          uint64_t share);
