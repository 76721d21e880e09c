/*
 * A file's cached bytes: extents that do not overlap, each a view of part of a buffer.
 *
 *   FETCHING -> UNREAD -> CLEAN
 *   DIRTY -> SENT -> UNSTABLE -> COMMITTING -> CLEAN, or DIRTY again if the COMMIT proves nothing
 *
 * A write replaces whatever extents it covers, and calls hold their own references to buffers. So
 * the bytes of a WRITE in flight never change, and a reply affects only the extents that are left.
 */
#pragma once

#include "backend/backend.h"
#include "base/range.h"

struct cache;
struct cached_file;

enum extent_state { FETCHING, UNREAD, CLEAN, DIRTY, SENT, UNSTABLE, COMMITTING };
enum { EXTENT_STATES = COMMITTING + 1 };

struct extent {
    struct span span;
    TAILQ_ENTRY(extent) link; /* On the queue of its state, if that has one. */
    struct cached_file *file;
    struct buffer *buffer;
    struct open_state *writer; /* From DIRTY to COMMITTING. */
    union {
        uint64_t verifier; /* UNSTABLE and COMMITTING: from the reply to its WRITE. */
        nanos fetched;     /* UNREAD. */
    };
    uint32_t buffer_offset;
    enum extent_state state;
    bool asked_stable; /* UNSTABLE and COMMITTING: the server ignored that its WRITE was stable. */
};

TAILQ_HEAD(extent_queue, extent);

static inline bool extent_unsettled(const struct extent *extent)
{
    return extent->state >= DIRTY;
}

static inline char *extent_data_at(const struct extent *extent, uint64_t offset)
{
    return extent->buffer->bytes + extent->buffer_offset + (offset - extent->span.range.start);
}

static inline bool extent_gather(const struct extent *extent, struct range range,
                                 struct pieces *pieces)
{
    return pieces_add(pieces, extent->buffer, extent_data_at(extent, range.start),
                      range_length(range));
}

struct extent *extent_first_in(const struct cached_file *file, struct range range);
struct extent *extent_next_in(struct extent *extent, struct range range);
struct extent *extent_at(const struct cached_file *file, uint64_t offset);
/* The gap between extents that holds `offset`. */
struct range extent_hole_at(const struct cached_file *file, uint64_t offset);

/* The body may remove or merge `each`. */
#define EXTENTS_IN(each, file, range)                                                              \
    for (struct extent *each = extent_first_in(file, range), *following_;                          \
         (each) && (following_ = extent_next_in(each, range), true); (each) = following_)

/* Null if memory ran out. One that is not inserted is discarded. */
struct extent *extent_blank(struct cached_file *file);
void extent_discard(struct cached_file *file, struct extent *blank);
/* Fills `blank` with the unused start of `buffer`, and puts it into a hole. */
void extent_insert(struct extent *blank, struct cached_file *file, struct range range,
                   struct buffer *buffer, enum extent_state state);
/* Changes where it ends, within its buffer and the hole after it. */
void extent_resize(struct extent *extent, uint64_t end);
/* It goes, from the same state too, to the recent end of its queue. */
void extent_set_state(struct extent *extent, enum extent_state state);
/* Joins it to the extent before, if they differ in nothing but their range. */
void extent_merge_back(struct extent *extent);
/* Moves it to a buffer of its own if it keeps a far larger one alive, and says whether it did. */
bool extent_compact(struct extent *extent);
void extent_remove(struct extent *extent);
/* Splits the extents that cross either end of `range`. False if memory ran out. */
bool extents_isolate(struct cached_file *file, struct range range);
