/*
 * Memory for the cache that goes back to the system page by page, where the heap would stay
 * resident around whatever lives longest. What it counts as used is resident or reserved.
 */
#pragma once

#include "base/range.h"

enum { POOL_ORDERS = 21, POOL_MOST_IN_PAGE = 127 };

/* All zero is empty, and keeps nothing that is freed. */
struct buffer_pool {
    uint64_t used; /* Whole pages, and what is charged. */

    uint64_t limit;
    uint64_t charged;
    uint64_t most_charged; /* Since the heap was last trimmed. */
    uint64_t warm_bytes;
    bool lacked_stream_slot; /* One has been wanted when none was warm. */
    bool abandoned;
    struct spans slabs;                                           /* By address. */
    LIST_HEAD(, pool_slab) with_room[POOL_ORDERS];                /* By the order of their slots. */
    LIST_HEAD(, warm_slot) warm[POOL_ORDERS];                     /* Newest first. */
    TAILQ_HEAD(, warm_slot) warm_by_age;                          /* Oldest first. */
    LIST_HEAD(, shared_page) shared_pages[POOL_MOST_IN_PAGE + 1]; /* With room, by capacity. */
};

/* A pool that keeps freed pages for reuse, within `limit`. Null if memory ran out. */
struct buffer_pool *pool_create(uint64_t limit);
/* It goes with the last of its memory. */
void pool_abandon(struct buffer_pool *pool);
/* The limit refuses nothing: it only bounds what stays resident beside the memory in use. */
void pool_set_limit(struct buffer_pool *pool, uint64_t limit);
/* Gives all that is not in use back to the system, the heap's too. */
void pool_trim(struct buffer_pool *pool);

/* Less than 4 GiB, aligned as by malloc. Null if memory ran out. */
void *pool_alloc(struct buffer_pool *pool, size_t size);
/*
 * The same in two steps, for data that comes later. Reserved memory counts as used, but is not to
 * be touched. Occupying it cannot fail, and gives in its place what was freed last, which is likely
 * still in the processor's cache.
 */
void *pool_reserve(struct buffer_pool *pool, size_t size);
void *pool_occupy(struct buffer_pool *pool, void *reserved, size_t size);
/* `size` is the one that was asked for. */
void pool_free(struct buffer_pool *pool, void *memory, size_t size);

/* For memory that others take from the heap on behalf of the pool's user. */
void pool_charge(struct buffer_pool *pool, uint64_t bytes);
void pool_refund(struct buffer_pool *pool, uint64_t bytes);
