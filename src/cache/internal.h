/* What the files of the cache share. */
#pragma once

#include <errno.h>

#include "cache/cache.h"
#include "cache/store/extent.h"
#include "chunk/depth_control.h"
#include "chunk/read_stream.h"
#include "chunk/write_cluster.h"

/* What an extent costs beside its bytes, so that tiny writes cannot outgrow the budget. Of that, a
 * cluster is on the heap. */
enum { EXTENT_COST = 256, CLUSTER_COST = 96 };

/* Streams pass through the cache without displacing it, apart from the head of each file. */
#define KEPT_HEAD MIB
/* So little written data does not wait its turn behind streams. */
#define SMALL_WRITE (256 * KIB)

/* Membership of one of the cache's queues of files. */
struct file_link {
    TAILQ_ENTRY(file_link) link;
    bool queued;
};

TAILQ_HEAD(file_queue, file_link);

/* The READs or the WRITEs in flight. */
struct traffic {
    uint64_t calls;
    uint64_t bytes;
};

struct cached_file {
    struct cache *cache;
    const struct handle *handle;
    struct attr_cache *attrs;
    void *owner;
    unsigned holds;
    bool in_doubt;
    struct file_link idle_link;

    struct spans extents;
    TAILQ_HEAD(, read) reads; /* Those that wait. */
    unsigned pauses;
    nanos resumed;
    struct traffic traffic[DIRECTIONS];
    bool read_overdraws;

    struct clusters clusters; /* Exactly the DIRTY extents. */
    struct spans in_flight;   /* The WRITEs, whose ranges never overlap. */
    struct extent_queue unstable;
    struct extent_queue committing;
    uint64_t unsettled_bytes;
    uint64_t unsettled_weight;
    uint64_t unstable_bytes;
    uint64_t advance; /* Unsettled bytes that were let past the held writers. */
    bool advanced;    /* The latest write was. */
    struct waiter_queue held;
    struct file_link held_link;
    struct waiter_queue flushers;
    struct file_link sender_link;
    unsigned direct_waiting; /* Direct calls that have yet to start. */
    unsigned direct_writes;

    /* While this is queued the file is being written, and the fields after it are in use. */
    struct file_link written_link;
    uint64_t written_end;
    nanos written_at; /* On the wall clock. */
    struct timer age_timer;
    bool commit_in_flight;
    bool commit_now;
    bool commit_when_sent;
    bool commit_refused;
    bool retrying;             /* Memory ran out; the timer will try again. */
    unsigned verifier_changes; /* In a row. */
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

struct cache {
    struct backend *backend;
    struct timers *timers;
    struct tuning *tuning;
    const struct tunables *tunables;
    struct stats *stats;
    const struct file_events *events;
    struct tuning_listener listener;

    struct timer pump; /* Deferred whenever something may have become possible. */
    struct file_queue idle;
    unsigned calls;
    nanos last_progress;

    struct buffer_pool *pool; /* Its total is all the memory that counts against cache_size. */
    uint64_t weight[EXTENT_STATES]; /* The bytes in each state, and the cost of their extents. */
    struct extent_queue clean;      /* Least recently used first. */
    struct extent_queue unread;     /* Oldest first. */

    struct flight {
        struct depth depth;
        uint64_t bytes;
        TAILQ_HEAD(, transfer) transfers; /* Oldest first. */
    } flights[DIRECTIONS];
    struct timer stall_timer;

    uint64_t read_overdraft;
    TAILQ_HEAD(, read) starved; /* Reads with bytes not yet asked for, oldest first. */
    bool reads_need_memory;
    TAILQ_HEAD(, reader) readers; /* Recently active, least so first. */
    unsigned reader_count;
    TAILQ_HEAD(, reader) hungry; /* Readers that may be due readahead. */

    uint64_t advances;
    bool advances_repaid;      /* Since the last pump. */
    struct file_queue holding; /* Files whose own `held` may have waiters. */
    unsigned commits_in_flight;
    struct file_queue written;
    struct file_queue senders; /* Files that may have a WRITE due. */
    struct waiter_queue held;  /* Writers waiting for memory. */

    TAILQ_HEAD(, direct_io) direct; /* Oldest first. */
    uint64_t direct_write_bytes;
};

/* cache.c */
void cache_wake(struct cache *cache);
void cache_wake_all(struct cache *cache, struct waiter_queue *waiters);
void file_queue_add(struct file_queue *queue, struct file_link *link);
void file_queue_remove(struct file_queue *queue, struct file_link *link);

/* A READ or WRITE, as the depth controller sees it. */
struct transfer {
    struct call call;
    struct cached_file *file;
    TAILQ_ENTRY(transfer) link;
    bool went_alone;
    bool full_size;
};

static inline bool call_refused(const struct call *call)
{
    return call->error == EACCES || call->error == EPERM;
}

/* These bracket each call, which holds its file in between. */
void file_submit(struct cached_file *file, struct call *call);
void file_call_over(struct cached_file *file);
void transfer_submit(struct transfer *transfer, enum short_reason reason);
void transfer_over(struct transfer *transfer);
enum authorship transfer_account_write(struct transfer *transfer);
bool transfer_allows_read(const struct cached_file *file);
bool transfer_allows_readahead(const struct cached_file *file);
bool transfer_allows_write(const struct cached_file *file, bool small_and_awaited);

/* direct.c */
void direct_pump(struct cache *cache);

/* budget.c */
enum eviction { EVICT_SPENT, EVICT_ANY };

/* Evicts until `bytes` more would fit, and says whether they do. */
bool budget_make_room(struct cache *cache, uint64_t bytes, enum eviction eviction);
bool budget_holds_writers(struct cache *cache);
bool budget_wants_commit(const struct cached_file *file);
bool budget_allows_read(struct cached_file *file, uint64_t bytes, uint64_t whole,
                        uint64_t *overdraft);
void budget_read_over(struct cached_file *file, uint64_t overdraft);
bool budget_has_held_writers(const struct cache *cache);
bool budget_allows_advance(const struct cached_file *file, uint64_t length);
void budget_note_write(struct cached_file *file, uint64_t length, bool advanced);
void budget_repay(struct cached_file *file, uint64_t bytes);
uint64_t budget_for_writes_in_flight(const struct cache *cache);
uint64_t budget_readahead_share(const struct cache *cache);
bool budget_allows_readahead(struct cache *cache, uint64_t bytes);

/* file.c */
uint64_t file_size(const struct cached_file *file);
void file_drop_clean(struct cached_file *file, struct range range);
void file_check_idle(struct cached_file *file);
void file_note_author(struct cached_file *file, enum authorship author);

/* read.c */
/* The READ for `range` is over, with an error for the reads of `state` or without. */
void reads_advance(struct cached_file *file, struct range range, struct open_state *state,
                   int error);
void reads_pump(struct cache *cache);

/* readahead.c */
void reader_note_activity(struct reader *reader);
/* Whether a whole block for each active reader would not fit in the budget. */
bool readers_crowded(const struct cache *cache);
void readahead_pump(struct cache *cache);

/* fetch.c */
/* Reserves the hole `cut.range` and sends its READ. False if memory ran out. */
bool fetch_start(struct cached_file *file, struct open_state *state, struct cut cut);

/* write.c */
/* Does whatever the state of the file's written data now calls for. */
void write_step(struct cached_file *file);
void write_begin(struct cached_file *file);
bool write_flushing(const struct cached_file *file);
void write_watch_age(struct cached_file *file);
/* There was no memory for a WRITE or COMMIT. The data stays. */
void write_retry_soon(struct cached_file *file);
/* The ends of a written extent: safe on the server, due to be sent again, or given up. */
void write_settle(struct extent *extent);
void write_redo(struct extent *extent, enum short_reason sealed);
void write_lose(struct extent *extent, int error);
void writers_pump(struct cache *cache);
void writes_retune(struct cache *cache);

/* send.c */
void send_pump(struct cache *cache);

/* commit.c */
void commit_start(struct cached_file *file);
