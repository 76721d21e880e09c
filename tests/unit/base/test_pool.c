#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/units.h"

enum { COUNT = 3000 };

static struct buffer *buffers[COUNT];

/* As the kernel sees it. */
static uint64_t resident(struct buffer_pool *pool)
{
    uint64_t pages = 0;
    for (struct span *slab = spans_first_in(&pool->slabs, WHOLE_FILE); slab;
         slab = spans_next_in(slab, WHOLE_FILE)) {
        unsigned char present[1024] = {0};
        // NOLINTNEXTLINE(performance-no-int-to-ptr): slabs are kept by address.
        void *start = (void *)(uintptr_t)slab->range.start;
        assert_int_equal(mincore(start, range_length(slab->range), present), 0);
        for (size_t i = 0; i < sizeof present; i++)
            pages += present[i] & 1;
    }
    return pages * (uint64_t)getpagesize();
}

static void fill(struct buffer_pool *pool, size_t i, size_t size)
{
    buffers[i] = buffer_create(pool, size);
    assert_int_equal((uintptr_t)buffers[i]->bytes % 16, 0);
    memset(buffers[i]->bytes, (char)i, size);
}

static void check_and_release(size_t i)
{
    const char *bytes = buffers[i]->bytes;
    assert_true(bytes[0] == (char)i && memcmp(bytes, bytes + 1, buffers[i]->capacity - 1) == 0);
    buffer_release(buffers[i]);
}

static void buffers_of_any_size_keep_apart_and_count_what_is_resident(void **state)
{
    (void)state;
    struct buffer_pool *pool = pool_create(MIB);
    for (size_t i = 0; i < COUNT; i++)
        fill(pool, i, 1 + i);
    for (size_t turn = 1; turn < 10 * (size_t)COUNT; turn++) {
        size_t i = turn * turn / 7 % COUNT;
        check_and_release(i);
        fill(pool, i, 1 + turn * 7919 % ((size_t)2 << turn % 17));
    }
    pool_trim(pool);
    assert_int_equal(resident(pool), pool->used);
    for (size_t i = 0; i < COUNT; i++)
        check_and_release(i);
    assert_int_equal(pool->used, 0);
    pool_abandon(pool);
}

static void freed_pages_stay_only_within_the_limit(void **state)
{
    (void)state;
    struct buffer_pool *pool = pool_create(64 * MIB);
    for (size_t i = 0; i < COUNT; i++)
        fill(pool, i, 16 * KIB);
    uint64_t full = resident(pool);
    for (size_t i = 0; i < COUNT; i++)
        if (i % 100)
            check_and_release(i);
    assert_int_equal(resident(pool), full);
    pool_set_limit(pool, MIB);
    assert_in_range(resident(pool), pool->used, 9 * MIB);

    /* The last buffers outlive the pool's user. */
    pool_abandon(pool);
    for (size_t i = 0; i < COUNT; i += 100)
        check_and_release(i);
}

static void reserved_buffers_count_at_once_and_take_the_memory_freed_last(void **state)
{
    (void)state;
    enum { AHEAD = 30 };
    struct buffer_pool *pool = pool_create(64 * MIB);
    for (size_t i = 0; i < AHEAD; i++)
        buffers[i] = buffer_reserve(pool, MIB);
    assert_in_range(pool->used, AHEAD * MIB, (AHEAD + 1) * MIB);
    assert_in_range(resident(pool), 0, MIB / 4);

    char *first = buffer_room((struct buffer_place){buffers[0], 0});
    for (size_t i = 0; i < AHEAD; i++) {
        assert_ptr_equal(buffer_room((struct buffer_place){buffers[i], 5}), first + 5);
        memset(buffer_room((struct buffer_place){buffers[i], 0}), (char)i, MIB);
        check_and_release(i);
    }
    assert_in_range(resident(pool), MIB, MIB + MIB / 4);
    assert_int_equal(pool->used, 0);
    pool_abandon(pool);
}

static void reserved_buffers_of_any_size_keep_apart_whether_filled_or_not(void **state)
{
    (void)state;
    struct buffer_pool *pool = pool_create(MIB);
    for (size_t i = 0; i < COUNT; i++)
        buffers[i] = buffer_reserve(pool, 1 + i * 7919 % ((size_t)2 << i % 17));
    for (size_t i = 0; i < COUNT; i++) {
        if (i % 5)
            memset(buffer_room((struct buffer_place){buffers[i], 0}), (char)i,
                   buffers[i]->capacity);
        else
            buffer_release(buffers[i]);
    }
    for (size_t i = 0; i < COUNT; i++)
        if (i % 5)
            check_and_release(i);
    assert_int_equal(pool->used, 0);
    pool_abandon(pool);
}

static void a_stream_gets_whole_slabs_warm_only_within_the_limit(void **state)
{
    (void)state;
    struct buffer_pool *pool = pool_create(10 * MIB);
    const uint64_t warm_mib[] = {0, 0, 0, 0, 3, 2, 1, 0, 0, 0};
    char *taken[ARRAY_LENGTH(warm_mib)];
    for (size_t i = 0; i < ARRAY_LENGTH(taken); i++) {
        taken[i] = memset(pool_alloc(pool, MIB), (int)i, MIB);
        assert_int_equal(pool->warm_bytes, warm_mib[i] * MIB);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(taken); i++) {
        assert_true(taken[i][0] == (char)i && taken[i][MIB - 1] == (char)i);
        pool_free(pool, taken[i], MIB);
    }
    pool_trim(pool);
    assert_true(spans_empty(&pool->slabs));
    pool_abandon(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_gets_whole_slabs_warm_only_within_the_limit),
        cmocka_unit_test(buffers_of_any_size_keep_apart_and_count_what_is_resident),
        cmocka_unit_test(freed_pages_stay_only_within_the_limit),
        cmocka_unit_test(reserved_buffers_count_at_once_and_take_the_memory_freed_last),
        cmocka_unit_test(reserved_buffers_of_any_size_keep_apart_whether_filled_or_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
