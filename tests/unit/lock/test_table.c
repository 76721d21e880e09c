#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "lock/table.h"

enum { OWNERS = 3, BYTES = 24 };
enum kind { FREE, SHARED, EXCLUSIVE };

static void assert_table_is(const struct lock_table *locks, enum kind model[OWNERS][BYTES])
{
    enum kind actual[OWNERS][BYTES] = {{FREE}};
    const struct lock *lock;
    TAILQ_FOREACH(lock, locks, link) {
        enum kind kind = lock->exclusive ? EXCLUSIVE : SHARED;
        for (uint64_t at = lock->range.start; at < lock->range.end; at++) {
            assert_int_equal(actual[lock->owner][at], FREE);
            actual[lock->owner][at] = kind;
        }
        if (lock->range.end < BYTES)
            assert_int_not_equal(model[lock->owner][lock->range.end], kind); /* They merge. */
    }
    assert_memory_equal(actual, model, sizeof actual);
}

static bool conflicts(enum kind model[OWNERS][BYTES], const struct lock *lock)
{
    for (uint64_t owner = 0; owner < OWNERS; owner++)
        for (uint64_t at = lock->range.start; owner != lock->owner && at < lock->range.end; at++)
            if (model[owner][at] == EXCLUSIVE || (model[owner][at] && lock->exclusive))
                return true;
    return false;
}

static void locks_split_merge_and_conflict_byte_by_byte(void **state)
{
    (void)state;
    enum kind model[OWNERS][BYTES] = {{FREE}};
    struct lock_table locks = TAILQ_HEAD_INITIALIZER(locks);
    struct open_state open = {.references = 1};
    unsigned seed = 1;
    for (int i = 0; i < 20000; i++) {
        enum kind kind = rand_r(&seed) % 3;
        uint64_t start = rand_r(&seed) % BYTES;
        struct lock lock = {.owner = rand_r(&seed) % OWNERS,
                            .range = {start, start + 1 + rand_r(&seed) % (BYTES - start)},
                            .exclusive = kind == EXCLUSIVE,
                            .state = &open};
        assert_int_equal(lock_table_conflict(&locks, &lock, false) != NULL,
                         conflicts(model, &lock));
        if (kind != FREE && conflicts(model, &lock))
            continue;
        struct lock_spares spares = {0};
        assert_true(lock_spares_get(&spares));
        if (kind == FREE)
            lock_table_clear(&locks, lock.owner, lock.range, &spares);
        else
            lock_table_set(&locks, &lock, &spares);
        lock_spares_free(&spares);
        for (uint64_t at = start; at < lock.range.end; at++)
            model[lock.owner][at] = kind;
        assert_table_is(&locks, model);
    }
    for (uint64_t owner = 0; owner < OWNERS; owner++)
        lock_table_clear(&locks, owner, WHOLE_FILE, NULL);
    assert_true(TAILQ_EMPTY(&locks));
    assert_int_equal(open.references, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(locks_split_merge_and_conflict_byte_by_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
