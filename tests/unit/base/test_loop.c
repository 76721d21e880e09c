#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/loop.h"

static struct pollfd wanted;
static short seen;

static struct pollfd prepare(struct watch *watch)
{
    (void)watch;
    return wanted;
}

static void note(struct watch *watch, short revents)
{
    (void)watch;
    seen = revents;
}

static void input_that_is_put_off_holds_up_no_output_and_comes_when_due(void **state)
{
    (void)state;
    struct loop loop = {.timers.fake = true};
    struct watch watch = {.prepare = prepare, .ready = note, .input_from = MILLISECOND};
    wanted = (struct pollfd){.fd = eventfd(1, 0), .events = POLLIN};
    loop_add(&loop, &watch);
    loop_run_once(&loop);
    assert_int_equal(seen, 0);

    wanted.events |= POLLOUT;
    loop_run_once(&loop);
    assert_int_equal(seen, POLLOUT);

    timers_advance(&loop.timers, MILLISECOND);
    loop_run_once(&loop);
    assert_int_equal(seen, POLLIN | POLLOUT);
    close(wanted.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(input_that_is_put_off_holds_up_no_output_and_comes_when_due),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
