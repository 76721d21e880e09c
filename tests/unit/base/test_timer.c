#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>

#include "base/timer.h"

struct probe {
    struct timer timer;
    char name;
    struct probe *defers;
};

static struct timers timers;
static char fired[64]; /* Each firing, as its name and time. */

static void note(struct timer *timer)
{
    struct probe *probe = CONTAINER_OF(timer, struct probe, timer);
    size_t used = strlen(fired);
    snprintf(fired + used, sizeof fired - used, "%c%d ", probe->name, (int)timers_now(&timers));
    if (probe->defers)
        timer_defer(&timers, &probe->defers->timer);
}

static struct probe a, b, c;

static void start(void)
{
    timers = (struct timers){.fake = true};
    fired[0] = '\0';
    a = (struct probe){.timer.fire = note, .name = 'a'};
    b = (struct probe){.timer.fire = note, .name = 'b'};
    c = (struct probe){.timer.fire = note, .name = 'c'};
}

static void timers_fire_by_time_and_then_in_the_order_armed(void **state)
{
    (void)state;
    start();
    timer_arm(&timers, &c.timer, 20);
    timer_arm(&timers, &a.timer, 20);
    timer_arm(&timers, &b.timer, 10);
    timers_advance(&timers, 19);
    assert_string_equal(fired, "b10 ");
    timers_advance(&timers, 50);
    assert_string_equal(fired, "b10 c20 a20 ");
    assert_int_equal(timers_now(&timers), 50);
    assert_int_equal(timers_next_due(&timers), NEVER);
}

static void arming_again_moves_and_cancelling_stops(void **state)
{
    (void)state;
    start();
    timer_arm(&timers, &a.timer, 10);
    timer_arm(&timers, &a.timer, 30);
    timer_arm(&timers, &b.timer, 20);
    timer_cancel(&timers, &b.timer);
    timer_cancel(&timers, &b.timer);
    assert_false(timer_armed(&b.timer));
    timers_advance(&timers, 100);
    assert_string_equal(fired, "a30 ");
}

static void what_a_timer_defers_fires_in_the_same_run(void **state)
{
    (void)state;
    start();
    a.defers = &b;
    timer_arm(&timers, &a.timer, 10);
    timer_arm(&timers, &b.timer, 90);
    timers.fake_now = 15;
    timers_run(&timers);
    assert_string_equal(fired, "a15 b15 ");
}

static void deferring_twice_keeps_the_first_place(void **state)
{
    (void)state;
    start();
    timer_defer(&timers, &a.timer);
    timer_defer(&timers, &b.timer);
    timer_defer(&timers, &a.timer);
    assert_string_equal(fired, "");
    timers_run(&timers);
    assert_string_equal(fired, "a0 b0 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_by_time_and_then_in_the_order_armed),
        cmocka_unit_test(arming_again_moves_and_cancelling_stops),
        cmocka_unit_test(what_a_timer_defers_fires_in_the_same_run),
        cmocka_unit_test(deferring_twice_keeps_the_first_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
