/* The cache's lowest level: the bytes, the budget and the calls in flight. */
#pragma once

#include <errno.h>

#include "base/waiter.h"
#include "cache/store/extent.h"
#include "chunk/size_control.h"
#include "meta/attr_cache.h"
#include "stats/counters.h"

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

/* A weight is the bytes of some extents, and the cost of the extents themselves. */
struct file_store {
    unsigned holds;
    struct file_link idle_link;
    bool in_doubt;

    struct spans extents;
    struct extent_queue unstable;
    struct extent_queue committing;
    uint64_t written_end; /* 0 once the file is settled. */
    uint64_t unsettled_bytes;
    uint64_t unsettled_weight;
    uint64_t unstable_bytes;

    struct traffic traffic[DIRECTIONS];
    uint64_t advance; /* Unsettled bytes that were let past the held writers. */
    bool read_overdraws;
};

struct cache_store {
    struct timer pump; /* Deferred whenever something may have become possible. */
    struct file_queue idle;

    struct buffer_pool *pool; /* Its total is all the memory that counts against cache_size. */
    uint64_t weight[EXTENT_STATES];
    uint64_t direct_write_bytes;
    struct extent_queue clean;  /* Least recently used first. */
    struct extent_queue unread; /* Oldest first. */
    uint64_t read_overdraft;
    uint64_t advances;
    bool reads_need_memory; /* Both since the last pump. */
    bool advances_repaid;

    unsigned calls;
    struct flight {
        struct depth depth;
        struct size_control size;
        bool auto_size;
        uint64_t decisions_followed;
        uint64_t bytes;
        TAILQ_HEAD(, transfer) transfers; /* Oldest first. */
    } flights[DIRECTIONS];
    nanos commit_latency; /* The latest. */
    struct timer stall_timer;
};

/* store.c */
void file_queue_add(struct file_queue *queue, struct file_link *link);
void file_queue_remove(struct file_queue *queue, struct file_link *link);
void cache_wake(struct cache *cache);
void cache_wake_all(struct cache *cache, struct waiter_queue *waiters);
void cache_publish_size(struct cache *cache);
void file_check_idle(struct cached_file *file);
uint64_t file_size(const struct cached_file *file);

/* evict.c */
/* SPENT spares readahead that may yet be read. */
enum eviction { EVICT_SPENT, EVICT_ANY };

/* Evicts until `bytes` more would fit, and says whether they do. */
bool evict_for(struct cache *cache, uint64_t bytes, enum eviction eviction);

/* budget.c */
/* rdepth or wdepth. */
uint64_t depth_asked(const struct cache *cache, enum direction direction);
/* The bytes by which a stream may be ahead. UINT64_MAX on a slow link, or at a chosen depth. */
uint64_t budget_window(const struct cache *cache, enum direction direction);
bool budget_holds_writers(struct cache *cache);
bool budget_wants_commit(const struct cached_file *file);
uint64_t budget_for_writes_in_flight(const struct cache *cache);
/* Whether a write may go past the held writers. With no length: whether the next one is likely to.
 */
bool budget_allows_advance(const struct cached_file *file, uint64_t length);
void budget_advance(struct cached_file *file, uint64_t bytes);
void budget_repay(struct cached_file *file, uint64_t bytes);
/* For `bytes` of a read of `whole`. `overdraft` starts at 0, and goes to budget_read_over. */
bool budget_allows_read(struct cached_file *file, uint64_t bytes, uint64_t whole,
                        uint64_t *overdraft);
void budget_read_over(struct cached_file *file, uint64_t overdraft);
uint64_t budget_readahead_share(const struct cache *cache, unsigned readers);
bool budget_allows_readahead(struct cache *cache, uint64_t bytes);

/* transfer.c */
/* A READ or WRITE, as the controllers see it. */
struct transfer {
    struct call call;
    struct cached_file *file;
    TAILQ_ENTRY(transfer) link;
    struct observed_call observed;
    uint64_t charge; /* Against the budget. */
    unsigned losses; /* Those that the size controller has heard of. */
    bool counted;    /* It is in flight, and not waiting to be given back. */
};

/* For a READ that someone waits for. That of a stream must keep to the depth of its readahead. */
bool transfer_allows_read(const struct cached_file *file, bool streaming);
bool transfer_allows_readahead(const struct cached_file *file);
bool transfer_allows_write(const struct cached_file *file, bool small_and_awaited);
/* These bracket each COMMIT, and the next two each READ or WRITE. It holds its file in between. */
void file_submit(struct cached_file *file, struct call *call);
void file_call_over(struct cached_file *file);
void transfer_submit(struct transfer *transfer, enum short_reason reason);
/* One that was given back, to be cut smaller, becomes a short reply with a count of 0. */
void transfer_over(struct transfer *transfer);
/* Takes in the attributes from a WRITE that is over. */
enum authorship transfer_account_write(struct transfer *transfer);

/* The error judges the caller, and not the data. */
static inline bool call_refused(const struct call *call)
{
    return call->error == EACCES || call->error == EPERM;
}
