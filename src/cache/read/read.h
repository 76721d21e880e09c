/* Reading through the cache. */
#pragma once

#include "cache/store/store.h"
#include "chunk/read_cut.h"
#include "chunk/read_stream.h"

struct file_reading {
    TAILQ_HEAD(, read) waiting;
};

struct cache_reading {
    TAILQ_HEAD(, read) starved;   /* Reads with bytes not yet asked for, oldest first. */
    TAILQ_HEAD(, reader) readers; /* Recently active, least so first. */
    unsigned reader_count;
    TAILQ_HEAD(, reader) hungry; /* Readers that may be due readahead. */
};

struct reader {
    struct cached_file *file;
    struct open_state *state;
    struct streams streams;
    unsigned waiting_reads;
    nanos last_read;
    bool active; /* On the cache's `readers`. */
    bool hungry; /* On the cache's `hungry`. */
    TAILQ_ENTRY(reader) active_link;
    TAILQ_ENTRY(reader) hungry_link;
};

/* reader.c */
void reader_note_activity(struct reader *reader);
void reader_set_hungry(struct reader *reader, bool hungry);
/* The memory that its readahead may use. */
uint64_t reader_share(const struct reader *reader);
/* Whether a whole block for each active reader would not fit in the budget. */
bool readers_crowded(const struct cache *cache);
/* What was read ahead from `offset` on may be gone. */
void readers_rewind(struct cached_file *file, uint64_t offset);

/* rpc.c */
/* The READ for `range` is over, with an error for the reads of `state` or without. */
typedef void fetch_done(struct cached_file *file, struct range range, struct open_state *state,
                        int error);
/* Reserves the hole `cut.range` and sends its READ. False if memory ran out. */
bool fetch_start(struct cached_file *file, struct open_state *state, struct cut cut,
                 fetch_done *done);

/* hole.c */
/* Caches zeros for the gap at the start of `wanted`, if the server is known to have nothing there.
 */
bool hole_fill(struct cached_file *file, struct range wanted);

/* request.c */
fetch_done reads_advance;
void reads_pump(struct cache *cache);

/* ahead.c */
void readahead_pump(struct cache *cache, bool writers_held);
