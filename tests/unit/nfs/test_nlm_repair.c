#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "nfs/nlm/file.h"

enum { OWNERS = 2, BYTES = 16 };
enum kind { FREE, SHARED, EXCLUSIVE };

static void execute(enum kind locks[OWNERS][BYTES], const struct call *call)
{
    enum kind kind = call->op == OP_UNLOCK ? FREE : call->lock.exclusive ? EXCLUSIVE : SHARED;
    for (uint64_t at = call->lock.range.start; at < call->lock.range.end; at++)
        locks[call->lock.owner][at] = kind;
}

/* Owners do not conflict here, as a repair looks at one at a time. */
static void repairs_bring_the_server_to_what_callers_were_told(void **state)
{
    (void)state;
    enum kind told[OWNERS][BYTES] = {{FREE}};
    enum kind server[OWNERS][BYTES] = {{FREE}};
    struct open_state open = {.references = 1};
    struct nlm_file *files = NULL;
    struct nlm_file *file = nlm_file_obtain(&files, &(struct handle){1, {1}});
    unsigned seed = 1;
    unsigned compared = 0;
    for (nanos now = 0; now < 20000 * SECOND; now += SECOND / 2) {
        uint64_t start = rand_r(&seed) % BYTES;
        struct call call = {.op = rand_r(&seed) % 3 ? OP_LOCK : OP_UNLOCK,
                            .state = &open,
                            .lock = {.owner = rand_r(&seed) % OWNERS,
                                     .range = {start, start + 1 + rand_r(&seed) % (BYTES - start)},
                                     .exclusive = rand_r(&seed) % 2}};
        bool answered = rand_r(&seed) % 4;
        assert_true(nlm_file_reserve(file));
        if (answered || rand_r(&seed) % 2)
            execute(server, &call);
        if (answered || call.op == OP_UNLOCK) {
            nlm_file_record(file, &call);
            execute(told, &call);
        }
        if (!answered)
            nlm_file_doubt(file, &call);

        const struct call *repair;
        while (rand_r(&seed) % 8 && (repair = nlm_file_begin_repair(file, now))) {
            execute(server, repair);
            nlm_file_repaired(file, now);
            nlm_file_end_call(file);
        }
        if (TAILQ_EMPTY(&file->unsure)) {
            assert_memory_equal(server, told, sizeof told);
            compared++;
        }
    }
    assert_true(compared > 1000);
    nlm_file_destroy(&files, file);
    assert_null(files);
    assert_int_equal(open.references, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repairs_bring_the_server_to_what_callers_were_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
