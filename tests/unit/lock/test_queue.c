#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>

#include "lock/queue.h"

enum { UNFINISHED = -1 };

struct attempt {
    struct lock_change change;
    int error;
    bool abandoned;
};

static struct timers timers;
static struct lock_queue queue;
static struct file_locks file;
static struct backend_events *events;
static struct open_state open_state;
static struct call *sent;
static int pauses;
static int losses;

static void submit(struct backend *backend, struct call *call)
{
    (void)backend;
    assert_null(sent);
    sent = call;
}

static void set_listener(struct backend *backend, struct backend_events *listener)
{
    (void)backend;
    events = listener;
}

static bool abandoned(struct lock_change *change)
{
    return ((struct attempt *)change)->abandoned;
}

static void done(struct lock_change *change, int error)
{
    ((struct attempt *)change)->error = error;
}

static void pause_io(struct file_locks *locks)
{
    (void)locks;
    pauses++;
}

static void resume_io(struct file_locks *locks)
{
    (void)locks;
    pauses--;
}

static void lost(struct file_locks *locks, const struct lock *lock)
{
    (void)locks;
    (void)lock;
    losses++;
}

static int set_up(void **state)
{
    (void)state;
    static struct backend backend = {.submit = submit, .listen = set_listener};
    static const struct lock_hooks hooks = {
        lock_change_continue, lock_change_continue, abandoned, done, pause_io, resume_io, lost};
    static const struct handle handle = {1, {1}};
    timers = (struct timers){.fake = true};
    open_state.references = 1;
    losses = 0;
    lock_queue_init(&queue, &backend, &timers, &hooks, LOCKING_SERVER, "server:/export");
    file_locks_init(&file, &queue, &handle);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    lock_table_empty(&file.held);
    file_locks_destroy(&file);
    lock_queue_destroy(&queue);
    return sent || pauses || file.busy || open_state.references != 1;
}

static void start(struct attempt *attempt, enum lock_action action, uint64_t owner, uint64_t byte)
{
    struct lock lock = {
        .owner = owner, .range = {byte, byte + 1}, .exclusive = true, .state = &open_state};
    *attempt = (struct attempt){.change = {.action = action, .lock = lock, .blocking = true},
                                .error = UNFINISHED};
    lock_change_start(&attempt->change, &file);
}

static void answer(enum backend_op op, int error)
{
    struct call *call = sent;
    assert_non_null(call);
    assert_int_equal(call->op, op);
    sent = NULL;
    call->error = error;
    call->done(call);
    timers_run(&timers);
}

static void take(uint64_t owner, uint64_t byte)
{
    struct attempt attempt;
    start(&attempt, LOCK_TAKE, owner, byte);
    answer(OP_LOCK, 0);
    assert_int_equal(attempt.error, 0);
}

static void the_wait_that_closes_a_circle_is_refused(void **state)
{
    (void)state;
    struct attempt first;
    struct attempt second;
    take(1, 1);
    take(2, 2);
    start(&first, LOCK_TAKE, 1, 2);
    start(&second, LOCK_TAKE, 2, 1);
    assert_int_equal(second.error, EDEADLK);
    assert_int_equal(first.error, UNFINISHED);
    start(&second, LOCK_RELEASE, 2, 2);
    answer(OP_UNLOCK, 0);
    answer(OP_LOCK, 0);
    assert_int_equal(first.error, 0);
}

static void a_dead_callers_lock_is_given_back_unless_it_had_one(void **state)
{
    (void)state;
    struct attempt attempt;
    take(1, 1);
    for (uint64_t byte = 1; byte <= 2; byte++) {
        start(&attempt, LOCK_TAKE, 1, 2 * byte - 1);
        attempt.abandoned = true;
        answer(OP_LOCK, 0);
    }
    assert_int_equal(sent->lock.range.start, 3);
    answer(OP_UNLOCK, 0);
    assert_true(lock_table_holds(&file.held, 1, (struct range){1, 2}));
    assert_false(lock_table_holds(&file.held, 1, (struct range){3, 4}));
}

static void a_recovery_holds_changes_back_and_marks_only_what_it_lost(void **state)
{
    (void)state;
    struct attempt attempt;
    take(1, 1);
    take(2, 2);
    events->recovery_began(events);
    assert_int_equal(pauses, 1);
    start(&attempt, LOCK_RELEASE, 1, 1);
    assert_null(sent);
    events->state_lost(events, &open_state, &(struct lock_request){.owner = 1, .range = {1, 2}});
    events->recovery_ended(events);
    assert_int_equal(losses, 1);
    assert_true(file_locks_lost(&file, NULL));
    timers_run(&timers);
    answer(OP_UNLOCK, 0);
    assert_false(file_locks_lost(&file, NULL));
}

static void a_loss_can_overtake_its_grant(void **state)
{
    (void)state;
    struct attempt attempt;
    start(&attempt, LOCK_TAKE, 1, 1);
    events->recovery_began(events);
    events->state_lost(events, &open_state, &sent->lock);
    events->recovery_ended(events);
    answer(OP_LOCK, 0);
    assert_int_equal(losses, 1);
    assert_true(file_locks_lost(&file, NULL));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_wait_that_closes_a_circle_is_refused),
        TEST(a_dead_callers_lock_is_given_back_unless_it_had_one),
        TEST(a_recovery_holds_changes_back_and_marks_only_what_it_lost),
        TEST(a_loss_can_overtake_its_grant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
