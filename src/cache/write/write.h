/* Writing through the cache. */
#pragma once

#include "cache/store/store.h"
#include "chunk/write_cluster.h"

struct file_writing {
    struct clusters clusters; /* Exactly the DIRTY extents. */
    struct spans in_flight;   /* The WRITEs and the direct writes, whose ranges never overlap. */
    struct file_link sender_link;
    unsigned pauses;
    nanos resumed;
    unsigned direct_waiting; /* Direct calls that have yet to start. */
    unsigned direct_writes;

    struct waiter_queue flushers;
    struct waiter_queue held; /* Its writers that wait for memory. */
    struct file_link held_link;
    struct waiter_queue paced; /* Those that wait for a fast link to catch up. */
    struct file_link paced_link;
    bool advanced; /* The latest write was let past the held writers. */

    /* While this is queued the file is being written, and the fields after it are in use. */
    struct file_link written_link;
    nanos written_at; /* On the wall clock. */
    struct timer age_timer;
    bool commit_in_flight;
    bool commit_now;
    bool commit_when_sent;
    bool commit_refused;
    bool retrying;             /* Memory ran out; the timer will try again. */
    bool awaits_ticket;        /* The latest WRITE or COMMIT lacked one. */
    struct timer ticket_timer; /* No WRITE goes while it is armed. */
    unsigned verifier_changes; /* In a row. */
};

struct cache_writing {
    struct file_queue written;
    struct file_queue senders; /* Files that may have a WRITE due. */
    struct file_queue holding; /* Files whose own `held` may have waiters. */
    struct file_queue pacing;  /* Likewise for `paced`. */
    struct waiter_queue held;  /* Writers that wait for memory, whatever their file. */
    unsigned commits_in_flight;
    struct cached_file *latest; /* The file of the latest write, or null; and where that ended. */
    uint64_t latest_end;
    struct buffer *lent; /* Its room after `filled` may hold the data of the next write. */
};

/* commit.c */
/* The ends of a written extent: safe on the server, due to be sent again, or given up. */
void write_settle(struct extent *extent);
void write_redo(struct extent *extent, enum short_reason sealed);
void write_lose(struct extent *extent, int error);
/* Whether the call has failed for want of its user's ticket. The data is then to stay, and the file
 * tries again now and then, with no call in flight to take other files' place meanwhile. */
bool write_awaits_ticket(struct cached_file *file, const struct call *call);
/* False if memory ran out. */
bool commit_start(struct cached_file *file, void (*done)(struct cached_file *file));

/* flush.c */
void write_begin(struct cached_file *file);
/* Does whatever the state of the file's written data now calls for. */
void write_step(struct cached_file *file);
/* Whether someone waits for all of the file's cached writes. */
bool write_flushing(const struct cached_file *file);
void write_watch_age(struct cached_file *file);
/* There was no memory for a WRITE or COMMIT. The data stays. */
void write_retry_soon(struct cached_file *file);
void writes_retune(struct cache *cache);

/* rpc.c */
void send_pump(struct cache *cache);

/* accept.c */
/* Whether any are held, apart from those that wait for a ticket. */
bool writers_need_memory(const struct cache *cache);
void writers_pump(struct cache *cache);
