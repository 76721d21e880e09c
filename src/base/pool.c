/*
 * A slab is a mapping cut into slots of 2^order pages, so that mappings stay few. Only the pages
 * that are counted are ever touched. A freed slot stays warm, that is resident, while the limit
 * has room for it: faulting a page in costs more than copying it. Small things share a page.
 */
#include "base/pool.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define POISON(memory, size) __asan_poison_memory_region(memory, size)
#define UNPOISON(memory, size) __asan_unpoison_memory_region(memory, size)
#else
#define POISON(memory, size) ((void)0)
#define UNPOISON(memory, size) ((void)0)
#endif

#define SLAB_SIZE (4 * MIB)
#define STREAM_SLOT (256 * KIB)
/* Free memory that may stay resident beyond the limit: once for warm slots, once for the heap. */
#define SLACK (4 * MIB)
enum { ALIGNMENT = 16 };

struct pool_slab {
    struct span span;
    LIST_ENTRY(pool_slab) link;
    char *start;
    unsigned order;
    unsigned slots;
    unsigned free_count;
    uint16_t free[];
};

/* These two stand at the start of the memory that they describe. */
struct warm_slot {
    LIST_ENTRY(warm_slot) link;
    TAILQ_ENTRY(warm_slot) age_link;
    size_t resident;
};

struct shared_page {
    LIST_ENTRY(shared_page) link;
    void *free; /* Each free object points to the next. */
    size_t taken;
    _Alignas(ALIGNMENT) char objects[];
};

static size_t page_size(void)
{
    return (size_t)getpagesize();
}

static size_t round_up(size_t size, size_t power_of_two)
{
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static unsigned order_for(size_t size)
{
    unsigned order = 0;
    while (page_size() << order < size)
        order++;
    return order;
}

static struct pool_slab *map_slab(struct buffer_pool *pool, unsigned order)
{
    size_t size = max_u64(SLAB_SIZE, page_size() << order);
    unsigned slots = (unsigned)(size / page_size() >> order);
    struct pool_slab *slab = malloc(sizeof *slab + slots * sizeof slab->free[0]);
    char *start = slab
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : MAP_FAILED;
    if (start == MAP_FAILED) {
        free(slab);
        return NULL;
    }
    madvise(start, size, MADV_NOHUGEPAGE); /* A huge page would make free slots resident. */
    POISON(start, size);
    *slab = (struct pool_slab){.span.range = {(uintptr_t)start, (uintptr_t)start + size},
                               .start = start,
                               .order = order,
                               .slots = slots};
    while (slots > 0)
        slab->free[slab->free_count++] = (uint16_t)--slots;
    spans_insert(&pool->slabs, &slab->span);
    LIST_INSERT_HEAD(&pool->with_room[order], slab, link);
    return slab;
}

static char *take_slot(struct buffer_pool *pool, size_t size)
{
    unsigned order = order_for(size);
    struct pool_slab *slab = LIST_FIRST(&pool->with_room[order]);
    if (!slab && !(slab = map_slab(pool, order)))
        return NULL;
    char *slot = slab->start + slab->free[--slab->free_count] * (page_size() << order);
    if (slab->free_count == 0)
        LIST_REMOVE(slab, link);
    return slot;
}

/* Only saves a fault for each page. */
static char *populate(char *slot, size_t size)
{
#ifdef MADV_POPULATE_WRITE
    if (slot && size > page_size())
        madvise(slot, size, MADV_POPULATE_WRITE);
#else
    (void)size;
#endif
    return slot;
}

static void release_slot(struct buffer_pool *pool, char *slot, size_t resident)
{
    struct pool_slab *slab =
        CONTAINER_OF(spans_at(&pool->slabs, (uintptr_t)slot), struct pool_slab, span);
    if (slab->free_count == 0)
        LIST_INSERT_HEAD(&pool->with_room[slab->order], slab, link);
    slab->free[slab->free_count++] =
        (uint16_t)((size_t)(slot - slab->start) / page_size() >> slab->order);
    if (slab->free_count < slab->slots) {
        if (resident)
            madvise(slot, resident, MADV_DONTNEED);
        return;
    }
    LIST_REMOVE(slab, link);
    spans_remove(&pool->slabs, &slab->span);
    UNPOISON(slab->start, range_length(slab->span.range));
    munmap(slab->start, range_length(slab->span.range));
    free(slab);
}

/* Returns how much of it is resident. */
static size_t take_warm(struct buffer_pool *pool, struct warm_slot *slot)
{
    size_t resident = slot->resident;
    LIST_REMOVE(slot, link);
    TAILQ_REMOVE(&pool->warm_by_age, slot, age_link);
    pool->warm_bytes -= resident;
    POISON(slot, sizeof *slot);
    return resident;
}

static void release_oldest(struct buffer_pool *pool)
{
    struct warm_slot *slot = TAILQ_FIRST(&pool->warm_by_age);
    release_slot(pool, (char *)slot, take_warm(pool, slot));
}

static void trim_heap(struct buffer_pool *pool)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    pool->most_charged = pool->charged;
}

/* The heap is taken to keep all that was ever charged at once. */
static bool over_limit(const struct buffer_pool *pool)
{
    uint64_t idle = pool->warm_bytes + pool->most_charged - pool->charged;
    return pool->used + idle > pool->limit + 2 * SLACK;
}

static void keep_to_limit(struct buffer_pool *pool)
{
    while (over_limit(pool) && pool->warm_bytes > SLACK)
        release_oldest(pool);
    if (over_limit(pool) && pool->most_charged - pool->charged > SLACK)
        trim_heap(pool);
    while (over_limit(pool) && pool->warm_bytes > 0)
        release_oldest(pool);
}

static void keep_warm(struct buffer_pool *pool, void *memory, size_t size)
{
    struct warm_slot *slot = memory;
    UNPOISON(slot, sizeof *slot);
    slot->resident = size;
    LIST_INSERT_HEAD(&pool->warm[order_for(size)], slot, link);
    TAILQ_INSERT_TAIL(&pool->warm_by_age, slot, age_link);
    pool->warm_bytes += size;
}

/* A stream's copies are a tenth cheaper in huge pages. Those are resident as a whole, so such a
 * slab begins with all its slots warm, and only if the limit has room for them. */
static void warm_a_slab(struct buffer_pool *pool, size_t size)
{
    unsigned order = order_for(size);
    if (size < STREAM_SLOT || size > SLAB_SIZE || size != page_size() << order ||
        !LIST_EMPTY(&pool->warm[order]))
        return;
    bool streams = pool->lacked_stream_slot && pool->used >= SLAB_SIZE;
    pool->lacked_stream_slot = true;
    bool fits = pool->used + pool->warm_bytes + SLAB_SIZE <= pool->limit;
    struct pool_slab *slab = streams && fits ? map_slab(pool, order) : NULL;
    if (!slab)
        return;
    madvise(slab->start, SLAB_SIZE, MADV_HUGEPAGE);
    populate(slab->start, SLAB_SIZE);
    madvise(slab->start, SLAB_SIZE, MADV_NOHUGEPAGE);
    while (slab->free_count > 0)
        keep_warm(pool, take_slot(pool, size), size);
}

static void *take_pages(struct buffer_pool *pool, size_t size)
{
    warm_a_slab(pool, size);
    struct warm_slot *warm = LIST_FIRST(&pool->warm[order_for(size)]);
    size_t resident = warm ? take_warm(pool, warm) : 0;
    char *slot = warm ? (char *)warm : populate(take_slot(pool, size), size);
    if (resident > size)
        madvise(slot + size, resident - size, MADV_DONTNEED);
    pool->used += slot ? size : 0;
    keep_to_limit(pool);
    return slot;
}

static void free_pages(struct buffer_pool *pool, void *memory, size_t size)
{
    POISON(memory, size);
    pool->used -= size;
    if (pool->limit == 0) {
        release_slot(pool, memory, size);
        return;
    }
    keep_warm(pool, memory, size);
    keep_to_limit(pool);
}

/* How many of that size share a page. Below 2, each has pages of its own. */
static size_t page_capacity(size_t size)
{
    size_t room = page_size() - sizeof(struct shared_page);
    return min_u64(room / round_up(max_u64(size, 1), ALIGNMENT), POOL_MOST_IN_PAGE);
}

static void *take_object(struct buffer_pool *pool, size_t capacity)
{
    struct shared_page *page = LIST_FIRST(&pool->shared_pages[capacity]);
    if (!page) {
        if (!(page = take_pages(pool, page_size())))
            return NULL;
        UNPOISON(page, sizeof *page);
        *page = (struct shared_page){0};
        LIST_INSERT_HEAD(&pool->shared_pages[capacity], page, link);
    }
    void **object = page->free;
    if (object) {
        UNPOISON(object, sizeof *object);
        page->free = *object;
        POISON(object, sizeof *object);
    } else {
        size_t stride = (page_size() - sizeof *page) / capacity / ALIGNMENT * ALIGNMENT;
        object = (void *)(page->objects + page->taken * stride);
    }
    if (++page->taken == capacity)
        LIST_REMOVE(page, link);
    return object;
}

static void free_object(struct buffer_pool *pool, void **object, size_t size)
{
    size_t capacity = page_capacity(size);
    struct shared_page *page = (void *)((char *)object - ((uintptr_t)object & (page_size() - 1)));
    UNPOISON(object, sizeof *object);
    *object = page->free;
    POISON(object, round_up(max_u64(size, 1), ALIGNMENT));
    page->free = object;
    if (page->taken-- == capacity)
        LIST_INSERT_HEAD(&pool->shared_pages[capacity], page, link);
    if (page->taken == 0) {
        LIST_REMOVE(page, link);
        free_pages(pool, page, page_size());
    }
}

void *pool_alloc(struct buffer_pool *pool, size_t size)
{
    size_t capacity = page_capacity(size);
    void *memory =
        capacity > 1 ? take_object(pool, capacity) : take_pages(pool, round_up(size, page_size()));
    if (memory)
        UNPOISON(memory, size);
    return memory;
}

void *pool_reserve(struct buffer_pool *pool, size_t size)
{
    if (page_capacity(size) > 1)
        return pool_alloc(pool, size);
    size_t whole = round_up(size, page_size());
    char *slot = take_slot(pool, whole);
    pool->used += slot ? whole : 0;
    keep_to_limit(pool);
    return slot;
}

void *pool_occupy(struct buffer_pool *pool, void *reserved, size_t size)
{
    if (page_capacity(size) > 1)
        return reserved;
    size_t whole = round_up(size, page_size());
    warm_a_slab(pool, whole);
    if (LIST_EMPTY(&pool->warm[order_for(whole)])) {
        UNPOISON(reserved, size);
        return populate(reserved, whole);
    }
    release_slot(pool, reserved, 0);
    pool->used -= whole;
    return pool_alloc(pool, size);
}

void pool_free(struct buffer_pool *pool, void *memory, size_t size)
{
    if (page_capacity(size) > 1)
        free_object(pool, memory, size);
    else
        free_pages(pool, memory, round_up(size, page_size()));
    if (pool->abandoned && spans_empty(&pool->slabs))
        free(pool);
}

void pool_charge(struct buffer_pool *pool, uint64_t bytes)
{
    pool->used += bytes;
    pool->charged += bytes;
    pool->most_charged = max_u64(pool->most_charged, pool->charged);
    keep_to_limit(pool);
}

void pool_refund(struct buffer_pool *pool, uint64_t bytes)
{
    pool->used -= bytes;
    pool->charged -= bytes;
    keep_to_limit(pool);
}

void pool_set_limit(struct buffer_pool *pool, uint64_t limit)
{
    pool->limit = limit;
    keep_to_limit(pool);
}

void pool_trim(struct buffer_pool *pool)
{
    while (pool->warm_bytes > 0)
        release_oldest(pool);
    trim_heap(pool);
}

struct buffer_pool *pool_create(uint64_t limit)
{
#ifdef __GLIBC__
    /* Otherwise libnfs's copy of each large RPC is mapped, faulted in and unmapped again. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);
#endif
    struct buffer_pool *pool = calloc(1, sizeof *pool);
    if (pool) {
        pool->limit = limit;
        TAILQ_INIT(&pool->warm_by_age);
    }
    return pool;
}

void pool_abandon(struct buffer_pool *pool)
{
    pool->limit = 0;
    pool->abandoned = true;
    while (pool->warm_bytes > 0)
        release_oldest(pool);
    if (spans_empty(&pool->slabs))
        free(pool);
}
