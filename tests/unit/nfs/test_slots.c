/* Which of a session's slots a call takes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"
#include "nfs/v4/session.h"

static void a_call_takes_the_lowest_free_slot_and_names_the_highest_taken(void **state)
{
    (void)state;
    static struct session session;
    static struct sequence4 held[SLOTS_MAX];
    bool taken[SLOTS_MAX] = {0};
    uint64_t seed = 1;
    size_t count = 0;
    size_t most = 0;
    assert_true(session_begin(&session, &(struct create_session){.granted = session_wishes}));
    for (unsigned step = 0; step < 40 * SLOTS_MAX; step++) {
        bool filling = step / (5 * SLOTS_MAX) % 2 == 0;
        bool takes = random_next(&seed) % 3 < (filling ? 2U : 1U);
        assert_int_equal(session_has_room(&session, SLOT_FOR_OTHER, false, false),
                         count < SLOTS_MAX);
        if (takes && count < SLOTS_MAX) {
            uint32_t lowest = 0;
            while (taken[lowest])
                lowest++;
            taken[lowest] = true;
            uint32_t highest = SLOTS_MAX - 1;
            while (!taken[highest])
                highest--;
            session_take(&session, SLOT_FOR_OTHER, &held[count]);
            assert_int_equal(held[count].slot, lowest);
            assert_int_equal(held[count].highest_used, highest);
            most = max_u64(most, ++count);
        } else if (count) {
            struct sequence4 *over = &held[random_next(&seed) % count];
            session_release(&session, over, true);
            taken[over->slot] = false;
            *over = held[--count];
        }
    }
    assert_int_equal(most, 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_takes_the_lowest_free_slot_and_names_the_highest_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
