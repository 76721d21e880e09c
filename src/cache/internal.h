/*
 * What the files of the cache share. There are three levels, and each calls only downward:
 *
 *   scheduler, file, sizes            start what has become possible; lifetimes
 *   read/, write/, direct, invalidate
 *   store/                            the bytes, the budget and the calls in flight
 *
 * A lower level asks for the scheduler with cache_wake.
 */
#pragma once

#include "cache/cache.h"
#include "cache/read/read.h"
#include "cache/store/store.h"
#include "cache/write/write.h"

struct cached_file {
    struct cache *cache;
    const struct handle *handle;
    struct attr_cache *attrs;
    void *owner;

    struct file_store store;
    struct file_reading read;
    struct file_writing write;
};

struct cache {
    struct backend *backend;
    struct timers *timers;
    struct tuning *tuning;
    struct tunables in_force;
    const struct tunables *tunables; /* Those, for all but sizes.c. */
    struct stats *stats;
    const struct file_events *events;
    struct tuning_listener listener;

    struct cache_store store;
    struct cache_reading read;
    struct cache_writing write;
    TAILQ_HEAD(, direct_io) direct; /* Oldest first. */
};

static inline struct cached_file *written_file(struct file_link *link)
{
    return CONTAINER_OF(link, struct cached_file, write.written_link);
}

/* sizes.c */
void sizes_retune(struct cache *cache);
/* Puts in force what the controllers have decided. */
void sizes_pump(struct cache *cache);

/* direct.c */
void direct_pump(struct cache *cache);
/* The direct writes that overlap `range` send nothing more, and fail. */
void direct_abandon(struct cached_file *file, struct range range, int error);

/* invalidate.c */
/* Disowns the READs in flight too. It may drop more beyond the end of `range`. */
void file_drop_clean(struct cached_file *file, struct range range);
void file_note_author(struct cached_file *file, enum authorship author);
