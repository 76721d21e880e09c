/* File data between applications and the backend: readahead, write-behind, one memory budget. */
#pragma once

#include "backend/backend.h"
#include "base/range.h"
#include "base/waiter.h"
#include "meta/attr_cache.h"
#include "settings/live.h"
#include "stats/counters.h"

struct cache;
struct cached_file;
struct reader;

/* What the cache tells the owner of a file. */
struct file_events {
    /* Another client changed the file, and its clean data has been dropped. */
    void (*outdated)(void *owner);
    /* Written bytes could not be delivered, and are gone. It must leave the file's data alone. */
    void (*lost)(void *owner, struct range range, int error);
    /* Nothing holds the file now, so it may be destroyed. `empty`: it has no data either. */
    void (*idle)(void *owner, bool empty);
};

/* Null if memory ran out, as for all constructors here. */
struct cache *cache_create(struct backend *backend, struct timers *timers, struct tuning *tuning,
                           struct stats *stats, const struct file_events *events);
/* Its files go first. */
void cache_destroy(struct cache *cache);
void cache_drop_clean(struct cache *cache);
/* Whether writes, which cannot be refused, have taken it well past its budget. */
bool cache_overdrawn(const struct cache *cache);
/* Waits with the held writers, for memory alone. The wait also ends when some writes
 * may be admitted again, so ask anew. */
void cache_throttle(struct cache *cache, struct waiter *waiter);
/* All that was written is committed or lost. */
bool cache_settled(const struct cache *cache);
/* It is settled, and has no call in flight and nothing left to do. */
bool cache_quiet(const struct cache *cache);

/* `handle` and `attrs` outlive the file. It starts with one hold. */
struct cached_file *file_create(struct cache *cache, const struct handle *handle,
                                struct attr_cache *attrs, void *owner);
void file_hold(struct cached_file *file);
void file_release(struct cached_file *file);
/* Calls in flight and uncommitted data hold a file too, and the last hold lasts until `idle`. Only
 * a file that is not held may be destroyed. */
bool file_held(const struct cached_file *file);
void file_destroy(struct cached_file *file);

/* The server's attributes, with what it has not seen yet. */
struct attr file_attr(const struct cached_file *file);
/* Its size once the direct writes under way have succeeded. */
uint64_t file_end(const struct cached_file *file);
/* All that was written is committed or lost, and no call for it is in flight. */
bool file_settled(const struct cached_file *file);
/* Its written data stays unsent until its writer has a Kerberos ticket again. */
bool file_awaits_ticket(const struct cached_file *file);
/* Bytes written and not yet committed. */
uint64_t file_unsettled(const struct cached_file *file);

/* Drops clean data, and disowns the READs in flight. */
void file_invalidate(struct cached_file *file);
/* Whether, since last asked, another client's change may have hidden among our own. */
bool file_take_doubt(struct cached_file *file);

/* No WRITE goes out in between. Around a SETATTR, after a flush, none can race with it. */
void file_pause(struct cached_file *file);
void file_resume(struct cached_file *file);
/* Before resuming: the server has cut or extended the file to `size`. */
void file_truncated(struct cached_file *file, uint64_t size);

/* Gives up what was written to `range` and is not yet safe. False if memory ran out. */
bool file_abandon(struct cached_file *file, struct range range, int error);

/* Whether to take a write in now. If not, wait with cache_throttle and ask again. An overdrawn
 * cache still admits a little for files that have little unsettled. */
bool file_admits(struct cached_file *file, size_t length);
/* Takes the bytes in, and returns 0 or an errno value. `writer` must last until the file is
 * settled. */
int file_write(struct cached_file *file, struct open_state *writer, uint64_t offset,
               const char *data, size_t length);
/* Where a write of `length` would be put if it followed the latest, or nothing. file_write does
 * not copy data that is in its place already. Take the room back before anything else is written.
 */
struct iovec cache_lend_room(struct cache *cache, size_t length);
void cache_take_room_back(struct cache *cache);
/* Whether the writer should wait before it is answered. If so, pass a waiter to file_throttle. */
bool file_congested(struct cached_file *file);
/* The part of that which is for want of memory. */
bool cache_congested(struct cache *cache);
void file_throttle(struct cached_file *file, struct waiter *waiter);
/* Waits until all that was written to the file is committed or lost. */
void file_flush(struct cached_file *file, struct waiter *waiter);

/* The reading done through one descriptor. Its reads must be over before it is destroyed. */
struct reader *reader_create(struct cached_file *file, struct open_state *state);
void reader_destroy(struct reader *reader);

/* The pieces are valid during the call only. Fewer bytes than asked for means end of file. */
typedef void read_done(void *context, int error, const struct iovec *pieces, size_t count);

/* Calls `done` before it returns if the bytes are cached. */
void reader_read(struct reader *reader, struct range range, read_done *done, void *context);

/*
 * Direct I/O: nothing is cached or read ahead, and each call follows the earlier writes to its
 * range. Each holds the file and `state` until `done`, which may come before it returns. A flush
 * waits for the direct writes before it.
 */
typedef void write_done(void *context, int error);

/* It ends where the server's file does, whatever size is cached. */
void file_read_direct(struct cached_file *file, struct open_state *state, struct range range,
                      read_done *done, void *context);
/* Copies `data`. The bytes are stable on the server before `done`, which alone hears of an error.
 */
void file_write_direct(struct cached_file *file, struct open_state *state, uint64_t offset,
                       const char *data, size_t length, write_done *done, void *context);
/* If that write has not started, it never will, so that it cannot land over later ones. */
void file_withdraw_direct(struct cached_file *file, const void *context);
